"""Calls a model on an OpenAI-compatible server, through Chat Completions."""

import base64
import json
from collections.abc import Set
from dataclasses import dataclass, field
from importlib.util import find_spec
from threading import Lock
from typing import Any

from lenscheck.errors import SetupError
from lenscheck.media import Picture, Shown
from lenscheck.providers.catalog import OPENAI_PREFIX, ModelEntry
from lenscheck.providers.counting import assumed_usage, count_tokens
from lenscheck.providers.openai_access import address_of, find_key, key_remedy, without_key
from lenscheck.providers.openai_errors import ADDRESS_REMEDY, Refusal, classify, classify_silence, read_refusal
from lenscheck.providers.provider import CacheMark, CallOptions, Completion, Request, recording_refused, schema_in_words
from lenscheck.results.usage import Usage

CONNECT_SECONDS = 5


def require_sdk(model: str) -> None:
    if not find_spec("openai"):
        raise SetupError(f"{model} needs packages that are not installed; run pip install 'lenscheck[openai]'")


@dataclass(frozen=True)
class _Connection:
    client: Any
    key: str = field(repr=False)


class OpenAIProvider:
    def __init__(self, model: str, entry: ModelEntry, options: CallOptions) -> None:
        self._model = model
        self._entry = entry
        self._options = options
        self._address = address_of(entry)
        self._refused = {name for name in ("temperature", "json_schema", "system_prompt") if not getattr(entry, name)}
        self._connection: _Connection | None = None
        self._lock = Lock()

    def complete(self, request: Request) -> Completion:
        connection, refused = self._connect(), set(self._refused)
        while isinstance(reply := self._send(connection, request, refused), Refusal):
            if feature := next((name for name in reply.features if name not in refused), None):
                refused.add(feature)
            elif reply.status == 401 and (renewed := self._connect(stale=connection)).key != connection.key:
                connection = renewed  # the secret was rotated
            elif reply.is_invalid and (error := recording_refused(request, self._model, reply.words)):
                raise error
            else:
                raise classify(reply, self._model, self._address, key_remedy(self._model, self._entry))
        with self._lock:
            # Remembered only after it worked: an unrelated error may happen to contain one of the words.
            self._refused = self._refused | refused
        return reply

    def _connect(self, stale: _Connection | None = None) -> _Connection:
        """Made on the first call, so that rubrics which call no model need neither the SDK nor a key."""
        with self._lock:
            if self._connection is None or self._connection is stale:
                require_sdk(self._model)
                key = find_key(self._model, self._entry)
                self._connection = stale if stale and stale.key == key else _Connection(self._new_client(key), key)
            return self._connection

    def _new_client(self, key: str) -> Any:
        import openai

        return openai.OpenAI(
            base_url=self._address,
            api_key=key or "unused",  # or the SDK would look for one itself
            max_retries=0,  # a retry inside the SDK could be billed without being counted
            # A case goes to the address that the user gave, and to no other.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def _send(self, connection: _Connection, request: Request, refused: Set[str]) -> Completion | Refusal:
        import openai

        key = connection.key
        try:
            response = connection.client.chat.completions.with_raw_response.create(
                model=self._model.removeprefix(OPENAI_PREFIX),
                **_arguments(request, refused),
                extra_headers={} if key else {"Authorization": openai.omit},
                timeout=openai.Timeout(
                    request.timeout_seconds or self._options.timeout_seconds, connect=CONNECT_SECONDS
                ),
            )
        except openai.APIStatusError as error:
            return read_refusal(error.status_code, error.response.text, key)
        except openai.APIConnectionError as error:
            raise classify_silence(error, self._model, self._address, key) from None
        try:
            return _read_reply(response.text, request, key)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            words = read_refusal(200, response.text, key).words
        raise SetupError(f"{self._address} did not answer with a chat completion ({words}); {ADDRESS_REMEDY}")


def _arguments(request: Request, refused: Set[str]) -> dict[str, Any]:
    # The older name comes first: a server that does not know the newer one ignores it, and sets no limit.
    arguments: dict[str, Any] = {
        "max_completion_tokens" if "max_tokens" in refused else "max_tokens": request.max_tokens
    }
    if "temperature" not in refused:
        arguments["temperature"] = 0
    if request.schema and "json_schema" not in refused:
        # Not strict, which allows no optional field.
        schema = {"name": "verdict", "schema": request.schema}
        arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
    # In words too, because llama.cpp and vLLM enforce a schema without showing it to the model.
    system = "\n\n".join(filter(None, [request.system, schema_in_words(request.schema) if request.schema else ""]))
    content = [_block(part) for part in request.parts if not isinstance(part, CacheMark)]  # servers cache unasked
    if system and "system_prompt" in refused:
        system, content = "", [_block(system), *content]
    messages = [{"role": "system", "content": system}] if system else []
    return arguments | {"messages": [*messages, {"role": "user", "content": content}]}


def _block(part: str | Shown) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    data = base64.b64encode(part.data).decode()
    if isinstance(part, Picture):
        return {"type": "image_url", "image_url": {"url": f"data:image/{part.format};base64,{data}"}}
    if part.kind == "audio":
        return {"type": "input_audio", "input_audio": {"data": data, "format": part.format}}
    # OpenAI itself takes no video. This is the form that vLLM reads.
    return {"type": "video_url", "video_url": {"url": f"data:{part.media_type};base64,{data}"}}


def _read_reply(body: str, request: Request, key: str) -> Completion | Refusal:
    reply = json.loads(body)
    if reply.get("error") and not reply.get("choices"):  # a gateway that had already sent its status
        code = reply["error"].get("code") if isinstance(reply["error"], dict) else None
        return read_refusal(code if isinstance(code, int) else 504, body, key)
    choice = (reply["choices"] or [{}])[0]  # a content filter may leave none
    content = (choice.get("message") or {}).get("content") or ""
    if isinstance(content, list):
        content = "\n".join(block.get("text") or "" for block in content)
    stop = choice.get("finish_reason")
    return Completion(
        # A thinking model may draft other verdicts before its answer.
        text=without_key(content.partition("</think>")[2] if content.lstrip().startswith("<think>") else content, key),
        usage=_usage_of(reply.get("usage") or {}, request, content),
        stop="finished" if stop == "stop" else "max_tokens" if stop == "length" else "other",
        stop_detail=without_key(str(stop), key),
    )


def _usage_of(counts: dict[str, Any], request: Request, text: str) -> Usage:
    """A server that reports no usage is charged by our own count, so that a budget still holds."""
    prompt = counts.get("prompt_tokens") or assumed_usage(request).input_tokens
    details = counts.get("prompt_tokens_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    # Some servers count thinking in the total alone.
    output = max(counts.get("completion_tokens") or 0, (counts.get("total_tokens") or 0) - prompt)
    return Usage(
        input_tokens=max(0, prompt - read - written),
        output_tokens=output or count_tokens(text),
        cache_read_tokens=read,
        cache_write_tokens=written,
        audio_tokens=details.get("audio_tokens") or 0,
    )
