"""When two pieces of text are the same word, and which words stand for a missing value."""

from collections.abc import Sequence
from difflib import get_close_matches

import polars as pl

from gramian.tables.errors import TableError, quoted

MISSING = (
    *("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "\\n"),
    *("?", ".", "..", "-", "--", "–", "—"),
)
# Among numbers or dates these can only be gaps. Among words they are answers.
MISSING_QUANTITY = (*MISSING, "none", "nil", "missing")


def tidy(cells: pl.Series) -> pl.Series:
    """`cells` with one Unicode form for each letter, and no stray or invisible spacing."""
    spaced = cells.str.replace_all(r"[\x00\u200b\ufeff]", "").str.replace_all(r"\s+", " ")
    return spaced.str.strip_chars().str.normalize("NFC")


def fold(words: pl.Series) -> pl.Series:
    """A key that is the same for spellings differing only in case, width or a final stop."""
    return words.str.normalize("NFKC").str.to_lowercase().str.replace(r"(\pL)\.$", "${1}")


def is_missing_quantity(words: pl.Series) -> pl.Series:
    return words.str.to_lowercase().is_in(MISSING_QUANTITY)


def is_missing_category(words: pl.Series) -> pl.Series:
    """Which of a column's distinct `words` are gaps, given the company they keep."""
    missing = words.str.to_lowercase().is_in(MISSING)
    others = words.filter(~missing)
    if len(others) > 1 and others.str.contains("^[A-Z]{2}$").all():
        missing &= words != "NA"  # North America, or Namibia
    if "+" in others:
        missing &= words != "-"
    return missing


def find_name(asked: str, names: Sequence[str], noun: str = "column") -> str:
    """The one of `names` that `asked` means, in any letter case and with _ for a space."""
    if asked in names:
        return asked
    key, *keys = fold(tidy(pl.Series([asked, *names]))).str.replace_all(" ", "_")
    found = [name for name, other in zip(names, keys, strict=True) if other == key]
    if len(found) == 1:
        return found[0]
    if found:
        raise TableError(f"{quoted(asked)} could be {noun} {' or '.join(map(quoted, found))}.")
    near = get_close_matches(key, keys, n=1) or [other for other in keys if key and key in other]
    if near:
        hint = f"Did you mean {quoted(names[keys.index(near[0])])}?"
    else:
        hint = f"The {noun}s are {', '.join(map(quoted, names[:12]))}"
        hint += f" and {len(names) - 12} more." if len(names) > 12 else "."
    raise TableError(f"There is no {noun} {quoted(asked)}. {hint}")
