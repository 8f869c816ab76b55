"""Warns when an option that takes one value is given several, in any command."""

from collections.abc import Iterator
from typing import Any

from typer.core import TyperGroup, TyperOption

from lenscheck.cli.terminal import say


class WarningGroup(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: dict[str, list[str]] = {}
        for option, value in _single_values(self, iter(args)):
            given.setdefault(option, []).append(value)
        for option, values in given.items():
            if len(set(values)) > 1:
                problem = f"{option} is given {len(values)} times but takes one value"
                say(f'warning: {problem}; the last wins: "{values[-1]}"')
        return super().parse_args(ctx, args)


def _single_values(command: Any, words: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Each value given to an option that is not repeatable. The parser itself keeps only the last."""
    options = {name: one for one in command.params if isinstance(one, TyperOption) for name in one.opts}
    for word in words:
        name, equals, attached = word.partition("=")
        if word == "--":
            return
        if isinstance(command, TyperGroup) and word in command.commands:
            yield from _single_values(command.commands[word], words)
        elif (option := options.get(name)) and not option.is_flag:
            value = attached if equals else next(words, None)
            if value is not None and not option.multiple:
                yield option.opts[0], value
