"""What a user asks of `predict_interval`, checked, and the intervals that answer it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from gramian.core.arrays import Array
from gramian.estimator import check_choice, check_number, check_weights
from gramian.regression.inference.results import Intervals


def check_level(level: Any) -> float:
    return check_number("level", level, above=0, at_most=1)


def row_labels(X: Any) -> Any:
    return X.index if hasattr(X, "iloc") else None


@dataclass(frozen=True, eq=False)
class Request:
    """`noise` is 0 for the mean at a row, and 1 / precision for a new value there."""

    index: Any
    noise: Any
    level: float

    @classmethod
    def of(cls, X: Any, n_rows: int, kind: str, level: float, precision: Any) -> Self:
        noise: Any = float(check_choice("kind", kind, ("prediction", "confidence")) == "prediction")
        if noise and (precision := check_weights(precision, n_rows)) is not None:
            with np.errstate(divide="ignore"):
                noise = 1 / precision
        return cls(row_labels(X), noise, check_level(level))

    def answer(self, mean: Array, variance: Array, noise_variance: float, df: float) -> Intervals:
        """mean ± t·√(variance + noise), given the variance of the mean."""
        error = np.sqrt(variance + noise_variance * self.noise)
        margin = stdtrit(df, (1 + self.level) / 2) * error
        return Intervals(self.index, mean, error, mean - margin, mean + margin)
