"""A progress bar on stderr, shown only on a terminal."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from lenscheck.cli.terminal import err
from lenscheck.reports.terminal import progress_bar

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], total: int, doing: str) -> Iterator[Item]:
    with progress_bar(doing, err) as bar:
        yield from bar.track(items, total=total)
