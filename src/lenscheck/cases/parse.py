"""Parses JSON that users wrote, and explains what is wrong with it."""

import json
from typing import Any

from lenscheck import limits
from lenscheck.errors import CaseError


def parse_json(text: str) -> Any:
    """Returns the value. For invalid JSON it returns a CaseError, and does not raise it."""
    try:
        return json.loads(text.lstrip("\ufeff"), strict=False)
    except RecursionError:
        return CaseError(f"it is nested over {limits.MAX_NESTING} levels deep; flatten it")
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if "\n" in text.rstrip() else f"column {error.colno}"
        remedy = "check its commas and its straight double quotes"
        if error.msg == "Extra data":
            remedy = "put several cases in a list, or one per line in a .jsonl file"
        return CaseError(f"it is not valid JSON ({error.msg.removesuffix(' at')} at {place}); {remedy}")
    except ValueError:
        return CaseError("it holds a number with thousands of digits; put that in quotes")
