"""Reads the number that a target or an answer gives."""

import re
from fractions import Fraction

from .rows import BadRow

_UNSIGNED = (
    r"(?:\d{1,3}(?:[,\u00a0\u202f'’]\d{3}){1,30}(?!\d)(?:\.\d{1,100})?"  # noqa: RUF001
    r"|\d{1,100}(?:\.\d{1,100})?|\.\d{1,100})(?:[eE][-+]?\d{1,3}(?!\d))?"
)
_NUMBER = rf"((?<![\w)])-)?[$€£¥]?(?<![A-Za-z\d])({_UNSIGNED})(?: ?/ ?({_UNSIGNED}))?"
_ANY = re.compile(_NUMBER)
_ALONE = re.compile(rf"(?:\+|[$€£¥] ?)?{_NUMBER} ?[%$€£¥]?\.?")
_TYPESET = (
    (re.compile(r"[−–](?=[$€£¥]?\.?\d)"), "-"),
    (re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}"), r"\1/\2"),
    (re.compile(r"\{,\}|,\\!|\\,"), ","),
    (re.compile(r"\\(?=[$%])"), ""),
    # The power of a unit, as in cm^2.
    (re.compile(r"(?<=[A-Za-z}])\^\{?\d\}?"), ""),
)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(0,\d+|\d+,(?:\d{1,2}|\d{4,}))(?![\d]|[,.]\d)")
_EITHER_WAY = re.compile(r"(?<![\d,.])[1-9]\d{0,2}[.,]\d{3}(?![\d]|[,.]\d)")
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"-?\d[.,]\d{1,9}E\+(?:1[1-9]|[2-9]\d)")
"""As it shows a number of twelve digits or more."""
_TOLERANCE = Fraction(1, 10**9)


def _final(text: str) -> str:
    """The part that is marked as the result, or else all."""
    text = text.rpartition("####")[2].strip()
    text = boxed[-1] if (boxed := _BOXED.findall(text)) else text
    for pattern, plain in _TYPESET:
        text = pattern.sub(plain, text)
    return _DECIMAL_COMMA.sub(lambda found: found[0].replace(",", "."), text)


def _value(sign: str | None, above: str, below: str | None) -> Fraction | None:
    top, bottom = (Fraction(re.sub(r"[^\d.eE+-]", "", part)) for part in (above, below or "1"))
    return (-top if sign else top) / bottom if bottom else None


def last_number(answer: str) -> Fraction | None:
    found = _ANY.findall(_final(answer))
    return _value(*found[-1]) if found else None


def target_number(target: str) -> Fraction | None:
    """None unless the result is one number and nothing else."""
    found = _ALONE.fullmatch(_final(target))
    return _value(*found.groups()) if found else None


def check_target(target: str, may_have_decimal_commas: bool) -> None:
    if (result := target.rpartition("####")[2].strip()).isdecimal() and len(result) <= 100:
        return
    if target_number(target) is None:
        raise BadRow(
            f"the target ends in {result[-60:]!r}, which is not one number. Give the number "
            "alone or after ####, or choose another scorer."
        )
    if may_have_decimal_commas and _EITHER_WAY.search(result):
        raise BadRow(
            f"in a file with semicolons, {result} may hold thousands or decimals. Write it with "
            "no separator, or with a fourth decimal."
        )
    if _ROUNDED_BY_A_SPREADSHEET.fullmatch(result):
        raise BadRow(f"a spreadsheet may have rounded {result}. Write all of its digits.")


def is_equal(given: Fraction, wanted: Fraction) -> bool:
    """A whole number must be exact. Any other may differ as floating point does."""
    return abs(given - wanted) <= abs(wanted) * _TOLERANCE * (wanted.denominator > 1)
