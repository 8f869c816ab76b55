"""Turns an SDK's messages into parts."""

from collections.abc import Iterator
from typing import Any

from lenscheck.cases.conversation.parts import Part, Role
from lenscheck.cases.sources import clean_source
from lenscheck.cases.values import as_text, image_source, plain


def read_messages(messages: Any, system: Any = None) -> Iterator[Part]:
    """Raises ValueError, naming the message and the block, for anything that cannot be shown."""
    tools: dict[str, str] = {}
    listed: list[Any] = [{"role": "system", "content": system or []}, *messages]
    for message in listed:
        content = message["content"]
        for block in [{"text": content}] if isinstance(content, str) else content:
            yield from _parts_of(block, message["role"], tools)


def _parts_of(block: Any, role: Role, tools: dict[str, str]) -> Iterator[Part]:
    match block:
        case {"text": str(text)}:
            yield Part(role, "text", plain(text))
        case {"image": {"source": source}}:
            yield Part(role, "media", image_source(clean_source(source)))
        case {"toolUse": {"toolUseId": call, "name": name, "input": arguments}}:
            tools[call] = name
            yield Part("assistant", "call", plain(arguments), name)
        case {"toolResult": {"toolUseId": call, "content": content} as result}:
            text = "\n".join(as_text(one.get("text", one.get("json"))) for one in content if "image" not in one)
            yield Part("tool", "result", text, tools.get(call, ""), result.get("status") == "error")
            for one in content:
                if "image" in one:
                    yield from _parts_of(one, "user", tools)
        case _:
            raise ValueError('"messages" has a block that is not known; remove it')
