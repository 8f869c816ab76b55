"""Forwards the judge's Converse calls to Bedrock with the user's own credentials and Region.

The emulator gives each function made-up keys and a fixed Region. Signing here, outside it, keeps the real keys out of
its memory and snapshots, and lets those that expire be refreshed.
"""

import json
import os
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import boto3
from botocore import UNSIGNED
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies

from lenscheck.errors import SetupError
from lenscheck_infra.local.emulator import HOST, REGION

_CONNECTIONS = 256
_TIMEOUT_SECONDS = 300
_ANSWER_HEADERS = ("Content-Type", "x-amzn-ErrorType", "x-amzn-RequestId", "Retry-After")


@dataclass(frozen=True)
class BedrockAccess:
    endpoint: str
    region: str
    credentials: Credentials | None
    api_key: str | None

    def authorize(self, request: AWSRequest) -> None:
        if self.api_key:
            request.headers["Authorization"] = f"Bearer {self.api_key}"
        elif self.credentials:
            SigV4Auth(self.credentials.get_frozen_credentials(), "bedrock", self.region).add_auth(request)


def find_bedrock_access() -> BedrockAccess:
    """Read the standard AWS environment. AWS_ENDPOINT_URL is left out, since it may well name the emulator."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
    api_key = os.environ.get("AWS_BEARER_TOKEN_BEDROCK")
    try:
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        credentials = None if api_key else session.get_credentials()
    except (BotoCoreError, ClientError) as error:
        raise SetupError(f"AWS credentials could not be loaded ({error}); fix them, or leave out --model") from error
    if endpoint:
        # A gateway or a stand-in may ask for neither real credentials nor a Region.
        credentials = credentials or Credentials("local", "local")
        return BedrockAccess(endpoint.rstrip("/"), session.region_name or REGION, credentials, api_key)
    if not (credentials or api_key):
        raise SetupError("a Bedrock judge needs AWS credentials and none were found; sign in, or leave out --model")
    if not session.region_name:
        raise SetupError("a Bedrock judge needs a Region and none is set; set AWS_REGION, or leave out --model")
    config = Config(ignore_configured_endpoint_urls=True, signature_version=UNSIGNED)  # type: ignore[call-arg]
    endpoint = session.client("bedrock-runtime", config=config).meta.endpoint_url
    return BedrockAccess(endpoint, session.region_name, credentials, api_key)


@contextmanager
def relaying(access: BedrockAccess) -> Iterator[str]:
    """Serve on loopback, and yield the URL to use as Bedrock's endpoint."""
    with _Relay(access) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield f"http://{HOST}:{relay.server_port}/{relay.secret}"
        finally:
            relay.shutdown()


class _Relay(ThreadingHTTPServer):
    request_queue_size = _CONNECTIONS

    def __init__(self, access: BedrockAccess) -> None:
        super().__init__((HOST, 0), _Call)
        self.access = access
        # Calls cost money, so the port alone must not be enough to make one.
        self.secret = secrets.token_hex(16)
        self.upstream = URLLib3Session(
            verify=os.environ.get("AWS_CA_BUNDLE", True),  # type: ignore[arg-type]
            proxies=get_environ_proxies(access.endpoint),
            timeout=_TIMEOUT_SECONDS,
            max_pool_connections=_CONNECTIONS,
        )


class _Call(BaseHTTPRequestHandler):
    server: _Relay

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = re.fullmatch(r"/([0-9a-f]+)(/model/[^/?]+/converse)", self.path)
        if not route or not secrets.compare_digest(route[1], self.server.secret):
            return self._refuse(404, "UnknownOperationException", "the local stack relays only its judge's calls")
        access = self.server.access
        request = AWSRequest("POST", access.endpoint + route[2], {"Content-Type": "application/json"}, body)
        try:
            access.authorize(request)
        except (BotoCoreError, ClientError, RuntimeError) as error:  # botocore raises the last for stale credentials
            return self._refuse(403, "ExpiredTokenException", f"AWS credentials could not be refreshed: {error}")
        try:
            response = self.server.upstream.send(request.prepare())
        except BotoCoreError as error:
            return self._refuse(503, "ServiceUnavailableException", str(error))
        headers = {name: response.headers[name] for name in _ANSWER_HEADERS if name in response.headers}
        return self._answer(response.status_code, headers, response.content)

    def log_message(self, format: str, *args: Any) -> None:
        """The default prints each path, and so the secret."""

    def _refuse(self, status: int, code: str, message: str) -> None:
        self._answer(status, {"x-amzn-ErrorType": code}, json.dumps({"message": message}).encode())

    def _answer(self, status: int, headers: dict[str, str], body: bytes) -> None:
        with suppress(ConnectionError):  # the judge may have timed out or been stopped
            self.send_response(status)
            for name, value in {**headers, "Content-Length": str(len(body)), "Connection": "close"}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
