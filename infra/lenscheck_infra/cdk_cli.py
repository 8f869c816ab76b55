"""AWS's CDK command line, fetched and run by npx."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from lenscheck.errors import SetupError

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


def run_cdk(command: str, *arguments: str, region: str, assembly: Path) -> None:
    """Runs one command on the user's terminal, beside `assembly` so that their own project's cdk.json is not read."""
    # A newer CDK library may write an assembly that an older command line refuses.
    version = json.loads((assembly / "manifest.json").read_bytes())["minimumCliVersion"]
    environment = {
        **os.environ,
        # boto3 and the CDK prefer different variables, and the other commands must find the stack.
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
        "CDK_DISABLE_CLI_TELEMETRY": "true",
    }
    cdk = [require_program("npx"), "--yes", f"aws-cdk@{version}", command, "--no-notices", *arguments]
    if subprocess.run(cdk, cwd=assembly.parent, env=environment).returncode:
        raise SetupError(f"cdk {command} did not finish; fix what it reports above and deploy again")
