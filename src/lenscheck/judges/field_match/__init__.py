"""Compares a JSON response with a JSON reference, field by field, with no model and no image."""

from lenscheck.judges.field_match.judge import match_fields

__all__ = ["match_fields"]
