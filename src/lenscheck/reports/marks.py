"""Finds in a response the claims that a judge quoted from it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

Span = tuple[int, int]

MAX_MARKS_PER_CLAIM = 20
# What a judge adds, drops or respells when it quotes: spaces, quotation marks, Markdown and JSON's escapes.
_LOOSE = r"""\s"'“”„«»\u2018\u2019「」`*\\"""
_TOKEN = re.compile(rf"\w+|[^\w{_LOOSE}]")
_QUOTED = re.compile(r"""["“„«「`]([^"“”»」`]+)["“”»」`]|(?<!\w)['\u2018](.+?)['\u2019](?!\w)""")
_REMARK = re.compile(r"\s[-\u2013]+\s|—|\s[(\[]|;\s|,\s(?:but|which|whereas)\s|\s(?:is|are|does|do)\snot\s")


def find_claim(issue: str, response: str) -> list[Span]:
    """Every place where the response makes the claim; none if the issue is not a quotation."""
    for quote in _possible_quotes(issue):
        pieces = [_places(piece, response) for piece in re.split(r"…|\.{3}", quote) if _TOKEN.search(piece)]
        if pieces and all(pieces):
            return [span for spans in pieces for span in spans]
    return []


def merged(spans: Iterable[Span]) -> list[Span]:
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start <= apart[-1][1]:
            apart[-1] = (apart[-1][0], max(end, apart[-1][1]))
        else:
            apart.append((start, end))
    return apart


def _possible_quotes(issue: str) -> Iterator[str]:
    """What the quotation could be, the likeliest first."""
    yield issue
    yield from reversed([issue[: remark.start()] for remark in _REMARK.finditer(issue)])
    # Only the first, since a later one is often what the image really says.
    if quoted := _QUOTED.search(issue):
        yield quoted[1] or quoted[2]
    else:
        yield issue.rpartition(": ")[0]


def _places(quote: str, response: str) -> list[Span]:
    tokens = _TOKEN.findall(quote)
    if tokens[-1] in ".,":
        tokens.pop()
    if not any(map(_is_word, tokens)):
        return []
    pattern = re.escape(tokens[0])
    for before, token in pairwise(tokens):
        pattern += f"[{_LOOSE}]{'+' if _is_word(before) and _is_word(token) else '*'}{re.escape(token)}"
    # Not the "4" of "24.50", nor the "cat" of "category". Scripts without spaces have no such edges.
    first, last = tokens[0][0], tokens[-1][-1]
    opening = r"(?<!\d)(?<!\d[.,])" if first.isdigit() else "(?<![a-z])" if _is_latin(first) else ""
    closing = r"(?![.,]?\d)" if last.isdigit() else "(?![a-z])" if _is_latin(last) else ""
    found = re.finditer(opening + pattern + closing, response, re.IGNORECASE)
    return [match.span() for match in islice(found, MAX_MARKS_PER_CLAIM)]


def _is_word(token: str) -> bool:
    return token[0].isalnum()


def _is_latin(character: str) -> bool:
    return character.isascii() and character.isalpha()
