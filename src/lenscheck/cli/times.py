"""The values of --since and --until."""

import re
from datetime import UTC, datetime, timedelta

from lenscheck.errors import SetupError

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_since(text: str | None, option: str = "--since") -> datetime | None:
    """A time with no zone is UTC, as `judged_at` is."""
    if text is None:
        return None
    try:
        if span := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smhdw])", text.strip().lower()):
            return datetime.now(UTC) - timedelta(**{UNITS[span[2]]: float(span[1])})
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise SetupError(
            f'{option} "{text}" is not a span or a time; write 30m, 24h, 7d or 2026-12-01T09:00Z'
        ) from None
