"""AWS's CDK command line, fetched and run by npx."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from lenscheck.errors import SetupError

CDK_CLI = "aws-cdk@2.1149.0"
OLDEST_NODE = 20
INSTALL_NODE = f"install Node.js {OLDEST_NODE} or later, with npm, from https://nodejs.org"


def require_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise SetupError(f'the CDK needs "{name}", which is not on PATH; {INSTALL_NODE}')
    return path


def check_node() -> str:
    """Returns the version of Node.js, or raises SetupError if the CDK cannot run on it."""
    printed = subprocess.run([require_program("node"), "--version"], capture_output=True, text=True).stdout.strip()
    major = re.match(r"v(\d+)", printed)
    if not major or int(major[1]) < OLDEST_NODE:
        raise SetupError(f'the CDK cannot run on Node.js "{printed}"; {INSTALL_NODE}')
    require_program("npx")
    return printed


def run_cdk(command: str, *arguments: str, region: str, directory: Path) -> None:
    """Run one command on the user's terminal. `directory` keeps the cdk.json of their own project out of it."""
    environment = {
        **os.environ,
        # boto3 and the CDK prefer different variables, and the other commands must find the stack.
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
        "CDK_DISABLE_CLI_TELEMETRY": "true",
    }
    cdk = [require_program("npx"), "--yes", CDK_CLI, command, "--no-notices", *arguments]
    if subprocess.run(cdk, cwd=directory, env=environment).returncode:
        raise SetupError(f"cdk {command} did not finish; fix what it reports above and deploy again")
