"""Tokens, the prompt cache and the quota, counted by Bedrock's documented rules. The caller holds the lock."""

import base64
import bisect
import hashlib
import io
import json
import math
from dataclasses import dataclass

from PIL import Image

from tests.standin.limits import image_bytes, message_blocks, output_schema
from tests.standin.models import BedrockError
from tests.standin.recordings import recording_tokens

PATCH_PIXELS = 28
LOOKBACK_BLOCKS = 20
LIFETIME_SECONDS = {"5m": 300, "1h": 3600}


def text_tokens(text, model):
    return math.ceil(len(text) / model.characters_per_token)


def image_tokens(size, model):
    """Patches of the largest copy, in the same proportions, that fits the model's edge and token limits."""
    short, long = sorted(size)

    def patches(edge):
        return math.ceil(edge / PATCH_PIXELS) * math.ceil(max(1, round(edge * short / long)) / PATCH_PIXELS)

    edges = range(1, min(long, model.long_edge) + 1)
    return patches(bisect.bisect_right(edges, model.image_token_cap, key=patches))


def block_tokens(block, model):
    if "image" in block:
        return image_tokens(Image.open(io.BytesIO(image_bytes(block))).size, model)
    for kind in block.keys() & {"audio", "video"}:
        return recording_tokens(base64.b64decode(block[kind]["source"]["bytes"]), kind)
    return text_tokens(block["text"] if "text" in block else json.dumps(block), model)


@dataclass(frozen=True)
class Prefix:
    """The prompt up to the end of one block."""

    digest: bytes
    tokens: int


@dataclass(frozen=True)
class Prompt:
    prefixes: list[Prefix]
    cache_points: dict[int, int]  # position in `prefixes` to lifetime in seconds

    @property
    def tokens(self):
        return self.prefixes[-1].tokens


def measure(request, model_id, model):
    tools = request.get("toolConfig", {})
    schema = output_schema(request)
    head = tools.get("tools", []) + ([schema] if schema else []) + request.get("system", [])
    digest = hashlib.sha256(model_id.encode())
    prefixes, cache_points = [Prefix(digest.digest(), 0)], {}
    for position, block in enumerate(head + message_blocks(request)):
        if position == len(head):  # these settings void only the messages' part of the cache
            digest.update(json.dumps([tools.get("toolChoice"), request.get("additionalModelRequestFields")]).encode())
        if "cachePoint" not in block:
            digest.update(json.dumps(block).encode())
            prefixes.append(Prefix(digest.digest(), prefixes[-1].tokens + block_tokens(block, model)))
        elif prefixes[-1].tokens >= model.cache_minimum:
            cache_points[len(prefixes) - 1] = LIFETIME_SECONDS[block["cachePoint"].get("ttl", "5m")]
    return Prompt(prefixes, cache_points)


class PromptCache:
    def __init__(self):
        self._expiry = {}

    def input_usage(self, prompt, now):
        reachable = [
            prefix
            for point in prompt.cache_points
            for prefix in prompt.prefixes[max(0, point - LOOKBACK_BLOCKS) : point + 1]
        ]
        read = max((prefix.tokens for prefix in reachable if self._expiry.get(prefix.digest, now) > now), default=0)
        cached = prompt.prefixes[max(prompt.cache_points, default=0)].tokens
        return {
            "inputTokens": prompt.tokens - cached,
            "cacheReadInputTokens": read,
            "cacheWriteInputTokens": cached - read,
        }

    def store(self, prompt, now):
        for point, lifetime in prompt.cache_points.items():
            self._expiry[prompt.prefixes[point].digest] = now + lifetime


class Quota:
    """A bucket that holds a minute's tokens and refills evenly. AWS does not say how its own minute is measured."""

    def __init__(self, tokens_per_minute, now):
        self._capacity = self._left = tokens_per_minute
        self._filled_at = now

    def reserve(self, tokens, now):
        if self._capacity is None:
            return
        self._left = min(self._capacity, self._left + (now - self._filled_at) * self._capacity / 60)
        self._filled_at = now
        if tokens > self._left:
            raise BedrockError("Too many tokens, please wait before trying again.", "ThrottlingException")
        self._left -= tokens

    def settle(self, reserved, used):
        if self._capacity is not None:
            self._left += reserved - used


def quota_tokens(usage, model):
    return usage["inputTokens"] + usage["cacheWriteInputTokens"] + usage["outputTokens"] * model.burndown
