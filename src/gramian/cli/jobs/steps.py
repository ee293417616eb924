"""The steps that all jobs share: load the table, standardise it, fit."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gramian
from gramian import tables
from gramian.cli.models import Model
from gramian.cli.request import Request

Array = NDArray[Any]


def load(request: Request, **choices: Any) -> tables.Dataset:
    """The table of `request`, prepared with the job's own `choices`."""
    table = tables.open_table(
        request.table,
        encoding=request.encoding,
        header=request.header,
        decimal=request.decimal,
        dates=request.dates,
    )

    def names(given: Sequence[str] | None) -> list[str]:
        """Names are separated by commas, unless the whole is a column's name."""
        split = ([each] if each in table.names else each.split(",") for each in given or ())
        return [name for parts in split for name in parts if name.strip()]

    return tables.prepare(
        table,
        target=request.target,
        weights=request.weights,
        columns=names(request.columns),
        ignore=names(request.ignore),
        categorical=names(request.categorical),
        **choices,
    )


def load_without_target(request: Request) -> tables.Dataset:
    """The table for a job that predicts nothing, to which a target is only a column to skip."""
    screen: Callable[[tables.Column], str | None] = (
        tables.why_not_continuous if request.chosen.continuous else tables.why_not_numeric
    )
    ignore = [*(request.ignore or ()), *([request.target] if request.target else ())]
    return load(replace(request, target=None, ignore=ignore), screen=screen)


@dataclass(frozen=True, eq=False)
class Scaling:
    """The change from the user's units x to the model's, (x − centre) / scale."""

    centre: Array
    scale: Array

    @classmethod
    def of(cls, model: Model, data: tables.Dataset, rows: Array | slice = slice(None)) -> "Scaling":
        """To mean 0 and variance 1 in `rows`, if `model` needs it.

        A category's 0/1 columns stay as they are, or a rare one would outweigh all else.
        """
        centre, scale = np.zeros(data.X.shape[1]), np.ones(data.X.shape[1])
        weights = weights_of(data, rows)
        for j in np.flatnonzero(~data.encoding.is_indicator & model.standardised):
            x = data.X[rows, j]
            centre[j] = np.average(x, weights=weights)
            if span := np.ptp(x):  # Dividing by it first keeps the squares in range.
                scale[j] = span * np.sqrt(
                    np.average(((x - centre[j]) / span) ** 2, weights=weights)
                )
        return cls(centre, scale)

    def apply(self, X: Array) -> Array:
        if not self.centre.any() and (self.scale == 1).all():
            return X
        Z = np.subtract(X, self.centre, order="C")
        return np.divide(Z, self.scale, out=Z)

    def undo(self, Z: Array) -> Array:
        return Z * self.scale + self.centre


def weights_of(data: tables.Dataset, rows: Array | slice) -> Array | None:
    return None if data.weights is None else data.weights[rows]


def fit(estimator: Any, X: Array, y: Array | None, weights: Array | None) -> Any:
    """Fit without the warning for a failed certificate, which the command reports itself."""
    with warnings.catch_warnings(action="ignore", category=gramian.CertificateWarning):
        return estimator.fit(X, y, sample_weight=weights)
