"""Reads a field's value, so that two spellings of one number, amount, date or text compare equal."""

import json
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from lenscheck.judges.spelling import COMMA_DECIMAL, DATES, POINT_DECIMAL, calendar_days

LONGEST_FIGURE = 64  # characters; anything longer is text
FIRST_SHORT_YEAR = 1969  # two-digit years are read as POSIX reads them

# Listed, because any three letters before a number may as well be a code, such as INV 12.
_CODES = (
    "aed ars aud bdt bgn brl cad chf clp cny cop czk dkk egp eur gbp hkd huf idr ils inr isk jpy kes krw mxn myr ngn "
    "nok nzd pen php pkr pln qar ron rub sar sek sgd thb try twd uah usd vnd zar"
)
UNITS = {code: code for code in _CODES.split()} | {
    "$": "usd",
    "us$": "usd",
    "a$": "aud",
    "c$": "cad",
    "hk$": "hkd",
    "nz$": "nzd",
    "r$": "brl",
    "s$": "sgd",
    "€": "eur",
    "£": "gbp",
    "¥": "jpy",
    "円": "jpy",
    "₹": "inr",
    "₩": "krw",
    "₽": "rub",
    "₺": "try",
    "₪": "ils",
    "₫": "vnd",
    "฿": "thb",
    "₱": "php",
    "zł": "pln",
    "kč": "czk",
    "rm": "myr",
    "rp": "idr",
    "kr": "kr",
    "%": "%",
}
_UNIT = "|".join(map(re.escape, UNITS))
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>{_UNIT})?(?P<inner>-?)(?P<digits>[\d.,]*\d)(?P<after>{_UNIT})?(?P<last>-?)"
)
_MARKS = str.maketrans({"\u2212": "-", "\u2019": "'"})


@dataclass(frozen=True)
class Value:
    """`meaning` is a number, or text in one standard spelling. `unit` is a currency or "%", if one is written."""

    meaning: Fraction | str
    unit: str = ""

    def equals(self, other: "Value", tolerance: Fraction) -> bool:
        if self.unit and other.unit and self.unit != other.unit:
            return False
        if tolerance and isinstance(self.meaning, Fraction) and isinstance(other.meaning, Fraction):
            return abs(self.meaning - other.meaning) <= tolerance
        return self.meaning == other.meaning


def written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def read_value(value: Any) -> Value | None:
    """Returns None for null and for blank text, which say the same as a field that is left out."""
    if value is None:
        return None
    if isinstance(value, int | float) and not isinstance(value, bool) and Decimal(str(value)).is_finite():
        return Value(Fraction(str(value)))
    words = unicodedata.normalize("NFC", written(value)).casefold().translate(_MARKS).split()
    if not (text := "".join(words)):
        return None
    if len(text) > LONGEST_FIGURE:
        return Value(text)
    return _date(" ".join(words)) or _amount(text) or Value(text)


def _date(text: str) -> Value | None:
    """03/04/2026 could be two days, so it equals only a date that is written in the same order and style."""
    text = re.sub(r" ?([-/]) ?", r"\1", text)
    match = next(filter(None, (pattern.fullmatch(text) for pattern in DATES)), None)
    if not match or "year" not in match.groupdict():
        return None
    year = int(match["year"])
    if len(match["year"]) == 2:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    days = dict.fromkeys((month, day) for _, month, day in calendar_days(match))
    style = match["mark"] if len(days) > 1 else ""
    # Text has no spaces left, so this cannot be mistaken for it.
    return Value(f"date {year} {list(days)} {style}") if days else None


def _amount(text: str) -> Value | None:
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = f"-{text[1:-1]}"
    match = _AMOUNT.fullmatch(re.sub(r"(?<=\d)'(?=\d{3})", "", text))
    if not match or re.match(r"0\d", digits := match["digits"]):
        return None
    signs = match["sign"] + match["inner"] + match["last"]
    units = {UNITS[unit] for unit in (match["before"], match["after"]) if unit}
    if len(signs) > 1 or len(units) > 1:
        return None
    # Each spelling gets one reading, so 1,234 never equals 1.234.
    if POINT_DECIMAL.fullmatch(digits):
        number = Fraction(digits.replace(",", ""))
    elif COMMA_DECIMAL.fullmatch(digits):
        number = Fraction(digits.replace(".", "").replace(",", "."))
    else:
        return None
    return Value(-number if signs == "-" else number, "".join(units))
