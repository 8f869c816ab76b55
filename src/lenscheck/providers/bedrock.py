"""Asks a model on Bedrock, through Converse."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError, ClientError

from lenscheck.cases import Case, as_text
from lenscheck.judges.prompt import Prompt, picture_blocks
from lenscheck.judges.reply import UnusableReplyError, read_answers
from lenscheck.judges.verdict import Answer, Failure, Question, Usage
from lenscheck.media import Picture
from lenscheck.providers.bedrock_errors import classify
from lenscheck.providers.catalog import ModelEntry
from lenscheck.rubrics import Rubric

if TYPE_CHECKING:
    from types_boto3_bedrock_runtime import BedrockRuntimeClient

Reply = dict[str, Any]
# Makes a call when it sees fit: it may wait, repeat the call, or raise instead.
Pace = Callable[[Callable[[], Reply]], Reply]

TOOL = "record_verdict"
CACHE_POINT = {"cachePoint": {"type": "default"}}
MORE_ROOM = 4
MOST_ROOM = 64_000  # Claude refuses a request for more
# What a model may refuse: the words in its error, and the way to ask it instead.
REFUSALS: list[tuple[str, dict[str, Any]]] = [
    (r"temperature|sampling", {"temperature": False}),
    (r"tool", {"forced_tool": False}),
    (r"cach(e|ing)", {"cache_minimum": None}),
]


class BedrockJudge:
    def __init__(self, client: "BedrockRuntimeClient", model: str, entry: ModelEntry, prompt: Prompt, pace: Pace):
        self.model = model
        self.image_limits = entry.image_limits
        self._client = client
        self._entry = entry
        self._prompt = prompt
        self._pace = pace

    def sees_reference(self, case: Case, rubric: Rubric) -> bool:
        return self._prompt.sees_reference(case, rubric)

    def cost(self, usage: Usage) -> float | None:
        return self._entry.price.of(usage) if self._entry.price else None

    def ask(self, question: Question, meter: Callable[[Usage], None]) -> list[Answer]:
        room = self._entry.max_tokens * len(question.rubrics)
        case = question.case
        evidence = "\n".join(map(as_text, (case.instruction, case.context, case.response, case.reference)))
        reminder = ""
        for _ in range(2):
            reply = self._converse(partial(self._request, question, min(room, MOST_ROOM), reminder), meter)
            stop = reply.get("stopReason")
            if stop == "max_tokens":
                room, fault = room * MORE_ROOM, "it ran out of room"
                continue
            try:
                return read_answers(
                    _content(reply), question.rubrics, evidence, needs_reason=self._prompt.asks_for_reason
                )
            except UnusableReplyError as error:
                fault = str(error) if stop in ("tool_use", "end_turn") else f"{error} and stopped with {stop}"
                reminder = f"\nYour last reply could not be used: {error}."
        failure = Failure(
            f"{self.model} was asked twice and gave no usable reply ({fault}); retry, or change the model"
        )
        return [failure] * len(question.rubrics)

    def describe(self, pictures: Sequence[Picture], task: str, tokens: int, meter: Callable[[Usage], None]) -> str:
        messages = [{"role": "user", "content": [*picture_blocks(pictures), {"text": task}]}]
        reply = self._converse(
            lambda entry: self._envelope(entry, entry.max_tokens + tokens) | {"messages": messages}, meter
        )
        return "\n".join(block.get("text", "") for block in _content(reply))

    def _converse(self, request: Callable[[ModelEntry], dict[str, Any]], meter: Callable[[Usage], None]) -> Reply:
        def call(entry: ModelEntry) -> Reply:
            try:
                reply = dict(self._client.converse(**request(entry)))
            except (BotoCoreError, ClientError) as error:
                if plainer := _without_what_was_refused(entry, error):
                    return call(plainer)
                raise classify(error, self.model) from None
            # Kept only now that it has worked: an unrelated error may happen to hold one of the words.
            self._entry = entry
            meter(usage_of(reply))
            return reply

        return self._pace(lambda: call(self._entry))

    def _envelope(self, entry: ModelEntry, room: int) -> dict[str, Any]:
        sampling = {"temperature": 0} if entry.temperature else {}
        return {"modelId": self.model, "inferenceConfig": {"maxTokens": room, **sampling}}

    def _request(self, question: Question, room: int, reminder: str, entry: ModelEntry) -> dict[str, Any]:
        schema = self._prompt.schema
        system: list[dict[str, Any]] = [{"text": self._prompt.system}]
        content = self._prompt.case_blocks(question.case, question.pictures)
        request = self._envelope(entry, room) | {"system": system}
        if entry.forced_tool:
            tool = {"name": TOOL, "description": "Records the verdict.", "inputSchema": {"json": schema}}
            request["toolConfig"] = {"tools": [{"toolSpec": tool}], "toolChoice": {"tool": {"name": TOOL}}}
        else:
            system.append({"text": f"Reply with one JSON object only, fields in this order: {json.dumps(schema)}"})
        # A prefix under the model's minimum goes uncached at no charge, so there is no need to count it.
        if entry.cache_minimum:
            system.append(CACHE_POINT)
            if question.shares_case:
                content.append(CACHE_POINT)
        content.append({"text": self._prompt.request(question.case, question.rubrics) + reminder})
        return {**request, "messages": [{"role": "user", "content": content}]}


def _content(reply: Reply) -> list[dict[str, Any]]:
    return list(reply.get("output", {}).get("message", {}).get("content", []))


def _without_what_was_refused(entry: ModelEntry, error: Exception) -> ModelEntry | None:
    if not isinstance(error, ClientError) or error.response["ResponseMetadata"]["HTTPStatusCode"] not in (400, 403):
        return None
    message = error.response.get("Error", {}).get("Message", "")
    for words, change in REFUSALS:
        if re.search(words, message, re.IGNORECASE) and (plainer := entry.model_copy(update=change)) != entry:
            return plainer
    return None


def usage_of(reply: Reply) -> Usage:
    counts = reply.get("usage", {})
    return Usage(
        input_tokens=counts.get("inputTokens", 0),
        output_tokens=counts.get("outputTokens", 0),
        cache_read_tokens=counts.get("cacheReadInputTokens", 0),
        cache_write_tokens=counts.get("cacheWriteInputTokens", 0),
    )
