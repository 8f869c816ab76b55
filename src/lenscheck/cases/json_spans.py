"""Where each value of a JSON response stands in the response's text."""

import json
import re

from lenscheck.cases.json_paths import Keys, json_in

_OPENING = re.compile(r"(?:\A|```[\w-]*+)\s*+(?=[\[{])")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}"]+', re.DOTALL)


def value_spans(text: str) -> dict[Keys, tuple[int, int]]:
    """The start and end of every value, lists and objects included. Empty if the text holds no JSON."""
    if json_in(text) is None:
        return {}
    for opening in _OPENING.finditer(text):
        try:
            _, end = json.JSONDecoder(strict=False).raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            continue
        # Prose can begin with something like "[1]".
        if opening[0].startswith("`") or not text[end:].strip():
            return _spans(text, opening.end(), end)
    return {}


def _spans(text: str, start: int, end: int) -> dict[Keys, tuple[int, int]]:
    spans: dict[Keys, tuple[int, int]] = {}
    tokens = _TOKEN.finditer(text, start, end)

    def read(first: re.Match[str], keys: Keys) -> None:
        last, index = first, 0
        while first[0] in "[{" and (last := next(tokens))[0] not in "]}":
            if first[0] == "[":
                read(last, (*keys, index))
            else:
                read(next(tokens), (*keys, json.loads(last[0], strict=False)))
            index += 1
        spans[keys] = first.start(), last.end()

    read(next(tokens), ())
    return spans
