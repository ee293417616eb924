"""Numbers as people write them: grouped, with either decimal mark, a currency or a unit."""

import re

import polars as pl

MARKS = (".", ",")
_CURRENCY = r"(?:[A-Z]{1,2}\$|\p{Sc}|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD))"
_UNIT = r"(?:[%‰\p{Sc}]|[\pL°][\pL°/]{0,11}[23]?)"


def _digits(mark: str) -> str:
    group = r"[, '’]" if mark == "." else r"[. '’]"
    # Groups of two before the last are the Indian way: 12,34,567.
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+)"
    point = re.escape(mark)
    return rf"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"


def _pattern(digits: str) -> str:
    amount = rf"(?:[-+]?(?:{_CURRENCY} ?)?|{_CURRENCY} ?[-+]){digits}(?: ?{_UNIT})?"
    in_brackets = rf"(?:{_CURRENCY} ?)?\((?:{_CURRENCY} ?)?{digits}(?: ?{_UNIT})?\)"
    return rf"^(?:{amount}|{in_brackets}|[-+]?(?i:inf|infinity))$"


_NUMBER = {mark: _pattern(_digits(mark)) for mark in MARKS}


def standard_symbols(words: pl.Series) -> pl.Series:
    """`words` with ASCII for wide digits, the true minus sign and the sign of infinity."""
    return words.str.normalize("NFKC").str.replace_many(["−", "∞"], ["-", "inf"])


def is_number(words: pl.Series, mark: str | None = None) -> pl.Series:
    """Which `words` are numbers with this decimal `mark`, or else with either."""
    if mark:
        return words.str.contains(_NUMBER[mark])
    return is_number(words, ".") | is_number(words, ",")


def evident_mark(words: pl.Series) -> str | None:
    """The decimal mark that `words` show, unless they show neither or both.

    12.5 and 1,234,567 show a point; 12 and 1,234 show nothing.
    """
    point, comma = (is_number(words, mark) for mark in MARKS)
    shown = (point & ~comma).any(), (comma & ~point).any()
    return MARKS[shown.index(True)] if sum(shown) == 1 else None


def is_currency(units: pl.Series) -> pl.Series:
    return units.str.contains(rf"^{_CURRENCY}$")


def units(numbers: pl.Series) -> pl.Series:
    """The currency or unit written with each of `numbers`, or "" where there is none."""
    figure = r"[0-9](?:[0-9., '’]*(?:[eE][-+]?[0-9]+)?)|[-+()., ]|^[-+]?(?i:inf|infinity)$"
    return numbers.str.replace_all(figure, "")


def parse_numbers(numbers: pl.Series, mark: str) -> pl.Series:
    """The values of `numbers`, all of which pass `is_number`. Brackets mean a negative."""
    figure = numbers.str.extract(rf"{_digits(mark)}|^[-+]?(?i:inf)(?:inity)?$", 0)
    other = "," if mark == "." else "."
    plain = figure.str.replace_many([other, " ", "'", "’", mark], ["", "", "", "", "."])
    negative = numbers.str.contains(r"^[^0-9]*[-(]")
    return plain.cast(pl.Float64, strict=False).abs() * (1 - 2 * negative.cast(pl.Float64))
