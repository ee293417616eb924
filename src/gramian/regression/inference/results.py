"""What inference returns: arrays by name, which also read as text, HTML or a data frame."""

from dataclasses import dataclass, fields
from html import escape
from typing import Any

import numpy as np

from gramian.core.arrays import Array


@dataclass(frozen=True, eq=False)
class _Columns:
    """`index` labels the rows of a pandas frame."""

    index: Any

    def columns(self) -> dict[str, Array]:
        values = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.columns(), index=self.index)

    def to_polars(self) -> Any:
        import polars as pl

        return pl.DataFrame(self.columns())


@dataclass(frozen=True, eq=False)
class Intervals(_Columns):
    """One entry for each row given, in order. NaN where the data do not determine the value."""

    prediction: Array
    std_error: Array
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class Influence(_Columns):
    """One entry for each row given, in order.

    `standardized` divides a residual by its estimated deviation, and `studentized` estimates that
    deviation without the row itself.
    """

    residual: Array
    leverage: Array
    standardized: Array
    studentized: Array
    cooks_distance: Array


@dataclass(frozen=True, eq=False, repr=False)
class Summary(_Columns):
    """One entry for each term, the intercept first. What is not identifiable has NaN for errors."""

    estimate: Array
    std_error: Array
    t: Array
    p: Array
    lower: Array
    upper: Array
    variance_inflation: Array
    collinear: tuple[str, ...]
    level: float
    covariance: str
    weights: str | None
    n_observations: float
    residual_df: float
    residual_sd: float
    r_squared: float
    adjusted_r_squared: float
    f: float
    f_p: float
    log_likelihood: float
    aic: float
    bic: float

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.index)

    def to_polars(self) -> Any:
        import polars as pl

        return pl.DataFrame({"term": self.names, **self.columns()})

    def _cells(self) -> list[list[str]]:
        tail = 50 * (1 - self.level)
        head = ["", "estimate", "std error", "t", "p", f"{tail:g}%", f"{100 - tail:g}%", "VIF"]
        digits = (6, 4, 4, 3, 5, 5, 3)
        columns = [
            ["–" if np.isnan(value) else f"{value:.{kept}g}" for value in column]
            for column, kept in zip(self.columns().values(), digits, strict=True)
        ]
        return [head, *map(list, zip(self.names, *columns, strict=True))]

    def _notes(self) -> list[str]:
        notes = [
            f"{self.n_observations:,.0f} observations; residual deviation {self.residual_sd:.5g} "
            f"on {self.residual_df:,.0f} degrees of freedom",
            f"R² {self.r_squared:.4f}, adjusted {self.adjusted_r_squared:.4f}; "
            f"F {self.f:.4g} (p {self.f_p:.3g}); AIC {self.aic:.1f}, BIC {self.bic:.1f}",
            f"Standard errors: {self.covariance}"
            + (f"; weights read as {self.weights}" if self.weights else ""),
        ]
        if self.collinear:
            notes.append(f"Collinear, so not identifiable: {', '.join(self.collinear)}")
        return notes

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in cells
        ]
        return "\n".join([*lines, "", *self._notes()])

    def _repr_html_(self) -> str:
        head, *body = self._cells()

        def row(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        # The classes stop a notebook from typesetting a name such as $x$.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table>'
            f"<thead>{row(head, 'th')}</thead><tbody>{''.join(row(r, 'td') for r in body)}</tbody>"
            f"</table><p>{'<br>'.join(map(escape, self._notes()))}</p></div>"
        )
