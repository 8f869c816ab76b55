"""A result, and what is done with many of them: selecting, counting and saving."""

from lenscheck.results.result import SCHEMA_VERSION, WHOLE_CASE, Result, bad_row_result, clipped, timestamp

__all__ = ["SCHEMA_VERSION", "WHOLE_CASE", "Result", "bad_row_result", "clipped", "timestamp"]
