"""Dates in their usual spellings, as days since 1970-01-01 UTC."""

from itertools import product

import polars as pl

ORDERS = ("day-first", "month-first")

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
_YEAR, _PART = r"(?:1[5-9]|2[0-2])[0-9]{2}", r"[0-9]{1,2}"
_ANY_YEAR = rf"(?:{_YEAR}|[0-9]{{2}})"
_DAYS = (
    rf"{_YEAR}[-/.](?:{_PART}|{_MONTH})[-/.]{_PART}",
    rf"{_PART}[-/]{_PART}[-/]{_ANY_YEAR}",
    rf"{_PART}\.{_PART}\.{_YEAR}|[0-9]{{2}}\.[0-9]{{2}}\.[0-9]{{2}}",
    rf"{_PART}[-/. ]+{_MONTH}[-/., ]+{_ANY_YEAR}",
    rf"{_MONTH}[-/. ]+{_PART}[-/., ]+{_ANY_YEAR}",
)
_MONTH_ONLY = rf"^(?:({_YEAR})-(0[1-9]|1[0-2])|({_MONTH})[- ]({_YEAR}))$"
_DATE = rf"^(?:{'|'.join(_DAYS)})(?:(?:T|,? ){_PART}:.*)?$|{_MONTH_ONLY}"

# Formats of the text once its date is three fields with a space after each.
_PLAIN = ("%Y %m %d", "%Y %B %d", "%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y")
_ORDERED = {"day-first": ("%d %m %y", "%d %m %Y"), "month-first": ("%m %d %y", "%m %d %Y")}
_TIMES = ("", "%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f%#z", "%H:%M%#z", "%I:%M:%S %p", "%I:%M %p")
MICROSECONDS_A_DAY = 86_400e6


def is_date(words: pl.Series) -> pl.Series:
    """Which `words` have the shape of a date, be it a real one or not."""
    return words.str.contains(_DATE)


def parse_dates(words: pl.Series, order: str) -> pl.Series:
    """The days that `words` name, or null from the first that names none."""
    fields = (
        words.str.replace(_MONTH_ONLY, "${1}${4}-${2}${3}-1")
        .str.replace(r"^(\w+)[-/. ]+(\w+)[-/., ]+([0-9]+)(?:T|,? |$)", "${1} ${2} ${3} ")
        .str.replace(r"(?i)\bsept\b", "Sep")
        .str.replace(r" ?(?:UTC|GMT)$", "Z")
        .str.strip_chars_end()
    )
    formats = [" ".join(pair).strip() for pair in product((*_PLAIN, *_ORDERED[order]), _TIMES)]
    days = pl.repeat(None, len(words), dtype=pl.Float64, eager=True)
    # One pass for each format in use, found by trying them all on the first date still unread.
    while len(unread := fields.filter(days.is_null())):
        form = next((form for form in formats if _days(unread[:1], form)[0] is not None), None)
        if form is None:
            break
        days = days.fill_null(_days(fields, form))
    return days


def _days(fields: pl.Series, form: str) -> pl.Series:
    moments = fields.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    # %Y would take the 1 of "1 2 24" for a year.
    return (moments.dt.epoch("us") / MICROSECONDS_A_DAY).set(moments.dt.year() < 1000, None)
