"""Runs the command as a user with no endpoint setting does. Both the release and today's code import this."""

import json
from contextlib import chdir
from urllib.parse import urlsplit

import botocore.handlers
from typer.testing import CliRunner

from lenscheck.cli import app


def redirect_bedrock(patch, standin):
    """Clients are made for Bedrock's own address, which is what users' caches hold, and each request is rerouted."""

    def reroute(request, **_):
        request.url = standin.url + urlsplit(request.url).path

    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "no_proxy", "NO_PROXY"):
        patch.delenv(name, raising=False)
    patch.setenv("https_proxy", "http://127.0.0.1:1")  # a request that is not rerouted fails on loopback
    hooks = [*botocore.handlers.BUILTIN_HANDLERS, ("before-send.bedrock-runtime", reroute)]
    patch.setattr(botocore.handlers, "BUILTIN_HANDLERS", hooks)


def run_in(folder, command):
    """The JSON lines that `lenscheck COMMAND` prints."""
    with chdir(folder):
        ran = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert ran.exit_code in (0, 3), ran.output  # 3: some results are errors
    return [json.loads(line) for line in ran.stdout.splitlines()]
