"""Starts ministack on loopback, cut off from the user's AWS account and from Docker."""

import os
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

from lenscheck.errors import SetupError
from lenscheck_infra.local.processes import process_group
from lenscheck_infra.local.state import StateDirectory

HOST = "127.0.0.1"
REGION = "us-east-1"
ACCOUNT = "000000000000"
_START_SECONDS = 120
_SAVE_SECONDS = 120
# The emulator and the functions read many variables with names as common as AUTH, so they get only these.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "PYTHONPATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_NO_BEDROCK = f"http://{HOST}:1"


@dataclass(frozen=True)
class Emulator:
    port: int
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def endpoint(self) -> str:
        return f"http://{HOST}:{self.port}"

    @cached_property
    def _session(self) -> boto3.Session:
        return boto3.Session(aws_access_key_id="local", aws_secret_access_key="local", region_name=REGION)

    def client(self, service: Any) -> Any:
        config = Config(proxies={}, retries={"total_max_attempts": 2}, s3={"addressing_style": "path"})
        return self._session.client(service, endpoint_url=self.endpoint, config=config)

    def require_running(self) -> None:
        if self.process.poll() is not None:
            log_tail = self.log.read_text(errors="replace")[-1000:].strip()
            raise SetupError(f"the emulator stopped; start the stack again. See {self.log}\n{log_tail}".strip())

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self.require_running()
            with suppress(OSError), socket.create_connection((HOST, self.port), timeout=1):
                return
            time.sleep(0.1)
        raise SetupError(f"the emulator did not listen within {_START_SECONDS} s; see {self.log}")

    @contextmanager
    def saved_on_exit(self) -> Iterator[None]:
        assert self.process.stdin is not None
        self.process.stdin.write(b"save")
        try:
            yield
        finally:
            self.process.stdin.close()
            try:
                self.process.wait(_SAVE_SECONDS)
            except subprocess.TimeoutExpired:
                raise SetupError(
                    f"the emulator did not save within {_SAVE_SECONDS} s, so new data may be lost; see {self.log}"
                ) from None


def available_port(port: int) -> int:
    """The port if it is free, or any free one for 0."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise SetupError(f"port {port} cannot be used ({error.strerror}); choose another with --port") from error
        return int(probe.getsockname()[1])


@contextmanager
def started_emulator(
    state: StateDirectory,
    *,
    port: int,
    lock: int,
    scratch: Path,
    bedrock_url: str | None,
    variables: Iterable[str] = (),
) -> Iterator[Emulator]:
    """`variables` names more of the environment to pass on to the functions."""
    state.move_queues_to(f"http://{HOST}:{port}")
    state.release_messages()
    environment = {name: os.environ[name] for name in (*_INHERITED, *variables) if name in os.environ} | {
        "BIND_HOST": HOST,
        "MINISTACK_HOST": HOST,
        "GATEWAY_PORT": str(port),
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        # Given a Docker socket, ministack removes the containers of other ministacks.
        "DOCKER_HOST": f"unix://{scratch}/no-docker",
        "PERSIST_STATE": "1",
        "STATE_DIR": str(state.snapshots.resolve()),
        "S3_PERSIST": "1",
        "S3_DATA_DIR": str(state.objects.resolve()),
        "LOG_LEVEL": "WARNING",
        "POWERTOOLS_LOG_LEVEL": "INFO",  # or the functions would follow the emulator's level
        "TMPDIR": str(scratch),
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        # Left unset, calls would go to ministack's imitation of Bedrock, which silently drops images.
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": bedrock_url or _NO_BEDROCK,
    }
    server = "lenscheck_infra.local.server"
    with process_group(server, environment=environment, log=state.log, descriptors=[lock]) as process:
        yield Emulator(port, process, state.log)
