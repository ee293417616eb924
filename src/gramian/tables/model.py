"""An estimator with all that stands between it and a table: the encoding and the units."""

from copy import copy
from dataclasses import dataclass
from inspect import signature
from statistics import NormalDist
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.tables.dataset import Dataset
from gramian.tables.encoding import Encoding
from gramian.tables.errors import check_size
from gramian.tables.opening import open_table
from gramian.tables.spread import Spread
from gramian.tables.table import Table

LEVEL = 0.95
_REACH = NormalDist().inv_cdf((1 + LEVEL) / 2)
_INFERENCE = ("estimate", "std_error", "t", "p", "lower", "upper")


@dataclass(frozen=True, eq=False)
class Scaling:
    """The change from the user's units x to the model's, (x − centre) / scale."""

    centre: Any = 0.0
    scale: Any = 1.0

    @classmethod
    def of_target(cls, data: Dataset) -> "Scaling":
        """To mean 0 and variance 1."""
        spread = data.total(lambda part: Spread.of(part.y, part.weights))
        return cls(spread.mean, spread.deviation or 1.0)

    @classmethod
    def of(cls, data: Dataset) -> "Scaling":
        """Numbers go to mean 0 and variance 1, over the values that are there.

        A category's 0/1 columns stay as they are, or a rare one would outweigh all else.
        Sparse columns are divided by their largest size, which keeps their zeros.
        """
        if not isinstance(data.X, np.ndarray):
            largest = abs(data.X).max(axis=0).toarray().ravel()
            return cls(scale=np.where(largest > 0, largest, 1.0))
        numeric = np.flatnonzero(~data.encoding.is_indicator)
        each = data.total(
            lambda part: np.array([Spread.of(part.X[:, j], part.weights) for j in numeric])
        )
        centre, scale = np.zeros(data.X.shape[1]), np.ones(data.X.shape[1])
        centre[numeric], scale[numeric] = [s.mean for s in each], [s.deviation or 1 for s in each]
        return cls(centre, scale)

    @property
    def is_identity(self) -> bool:
        return bool(not np.any(self.centre) and np.all(self.scale == 1))

    def apply(self, X: Any) -> Any:
        if self.is_identity:
            return X
        if not isinstance(X, np.ndarray):
            if not np.any(self.centre):
                return X.multiply(1 / self.scale).tocsr()
            X = _dense(X)
        Z = np.subtract(X, self.centre, order="C")
        return np.divide(Z, self.scale, out=Z)

    def undo(self, Z: Array) -> Array:
        return Z * self.scale + self.centre


def _dense(X: Any) -> Array:
    check_size(*X.shape)
    return X.toarray()


@dataclass(frozen=True, eq=False)
class TableModel:
    """A fitted estimator that takes tables, and answers in their units. `gramian.save` saves it.

    Attributes:
        estimator: Fitted to the scaled columns, and to the scaled target or the classes' positions.
        encoding: How a table's columns become the matrix X.
        target: The name of the column that it predicts.
        classes: The name of the class at each position.
        scaling, target_scaling: From the table's units to the estimator's.
    """

    estimator: Any
    encoding: Encoding
    target: str | None = None
    classes: tuple[str, ...] = ()
    scaling: Scaling = Scaling()
    target_scaling: Scaling = Scaling()

    @classmethod
    def of(cls, model: Any) -> "TableModel":
        """`model` itself, or a fitted estimator as one whose columns are all plain numbers."""
        if isinstance(model, cls):
            return model
        if not hasattr(model, "n_features_in_"):
            raise ValueError(f"This {type(model).__name__} is not fitted yet.")
        names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)])
        estimator = copy(model)
        vars(estimator).pop("feature_names_in_", None)  # the encoding keeps them from here on
        return cls(estimator, Encoding.of_numbers(names))

    @classmethod
    def fit(
        cls,
        estimator: Any,
        data: Dataset,
        *,
        standardise: bool = False,
        standardise_target: bool = False,
    ) -> "TableModel":
        """Fit `estimator` to `data`, if asked in units of mean 0 and variance 1."""
        target = data.target
        model = cls(
            estimator,
            data.encoding,
            target.name if target else None,
            target.categories if target else (),
            Scaling.of(data) if standardise else Scaling(),
            Scaling.of_target(data) if standardise_target and target else Scaling(),
        )
        return model.refit(data)

    def refit(self, data: Dataset) -> "TableModel":
        """Fit the estimator to `data`, in the units that it has already."""

        def arrays(part: Dataset) -> tuple[Any, Any, Any]:
            if (y := part.y) is not None:
                y = y.astype(np.intp) if self.classes else self.target_scaling.apply(y)
            return self.scaled(part.X), y, part.weights

        X, y, weights = data.for_fit(arrays)
        self.estimator.fit(X, y, sample_weight=weights)
        return self

    @property
    def task(self) -> str:
        """Which command fits such a model: regress, classify, reduce or cluster."""
        kind = self.estimator.__sklearn_tags__().estimator_type
        tasks = {"regressor": "regress", "classifier": "classify"}
        return tasks.get(kind, "cluster" if hasattr(self.estimator, "predict") else "reduce")

    @property
    def takes_gaps(self) -> bool:
        return bool(self.estimator.__sklearn_tags__().input_tags.allow_nan)

    @property
    def is_linear(self) -> bool:
        """Whether `coef_` has a slope for each column. With a basis it weighs functions instead."""
        return hasattr(self.estimator, "coef_") and not hasattr(self.estimator, "basis_")

    @property
    def has_summary(self) -> bool:
        """Least squares has one, unless it was fitted without factoring the data: `rank_` tells."""
        return hasattr(self.estimator, "influence") and hasattr(self.estimator, "rank_")

    @property
    def has_intervals(self) -> bool:
        """Whether `predict_interval` works. Least squares on too few rows shows no noise."""
        try:
            self.estimator.predict_interval(np.zeros((1, len(self.encoding.names))))
        except (AttributeError, ValueError):
            return False
        return True

    @property
    def class_names(self) -> list[str]:
        """In the order of the estimator's `classes_`."""
        return [self.classes[c] if self.classes else str(c) for c in self.estimator.classes_]

    def matrix(self, X: Any) -> Any:
        """The encoded rows of a `Table` or a frame, matched by name. A matrix stays as it is."""
        if isinstance(X, Table):
            return self.encoding.apply(X)
        if hasattr(X, "columns"):
            names = self.encoding.names
            if list(map(str, X.columns)) != names and names != [f"x{j}" for j in range(X.shape[1])]:
                return self.encoding.apply(open_table(X))
        return X.tocsr() if hasattr(X, "tocsr") else np.asarray(X, dtype=np.float64)

    def scaled(self, X: Any) -> Any:
        """The rows X as the estimator takes them."""
        Z = self.scaling.apply(self.matrix(X))
        if (
            not isinstance(Z, np.ndarray)
            and not self.estimator.__sklearn_tags__().input_tags.sparse
        ):
            return _dense(Z)
        return Z

    def predict(self, X: Any) -> Array:
        """For each row, a value in the target's units or a label."""
        found = self.estimator.predict(self.scaled(X))
        if self.task == "regress":
            return self.target_scaling.undo(found)
        return np.array(self.classes)[found] if self.classes else found

    def outputs(self, X: Any) -> dict[str, Array]:
        """All that the model can say of the rows X, as named columns."""
        model, Z = self.estimator, self.scaled(X)
        if self.task == "regress":
            return {name: self.target_scaling.undo(v) for name, v in self._with_band(Z).items()}
        if self.task == "reduce":
            return {f"PC{k}": scores for k, scores in enumerate(model.transform(Z).T, start=1)}
        if self.task == "cluster":
            shares = model.predict_proba(Z).T if hasattr(model, "predict_proba") else ()
            each = {f"responsibility {k}": share for k, share in enumerate(shares, start=1)}
            return {"cluster": model.predict(Z) + 1, **each}
        if hasattr(model, "predict_proba"):
            noun, values = "probability", model.predict_proba(Z)
        else:
            noun, values = "score", model.decision_function(Z)
        values = values.reshape(Z.shape[0], -1).T  # With two classes, one score is for the second.
        each = dict(
            zip((f"{noun} {n}" for n in self.class_names[-len(values) :]), values, strict=False)
        )
        return {"prediction": self.predict(X), **each}

    def coefficients(self, output: int = 0) -> dict[str, Array]:
        """The "estimate" of a linear model's intercept and slopes, in the table's units.

        Where the model has them, also "std_error", "lower" and "upper" at 95%, "t" and "p".
        A classifier has an `output` for each row of its `coef_`.
        """
        model, (x, y) = self.estimator, (self.scaling, self.target_scaling)
        if not self.is_linear:
            raise ValueError(f"This {type(model).__name__} is not linear, so it has no slopes.")
        if self.has_summary and x.is_identity and y.is_identity:
            summary = model.summary(level=LEVEL)
            lacking = (int(not model.fit_intercept), 0)
            return {
                name: np.pad(getattr(summary, name), lacking, constant_values=np.nan)
                for name in _INFERENCE
            }
        slopes = np.atleast_2d(model.coef_)[output] * y.scale / x.scale
        intercept = y.undo(
            np.broadcast_to(model.intercept_, len(np.atleast_2d(model.coef_)))[output]
        )
        estimate = np.r_[intercept - np.sum(slopes * x.centre), slopes]
        if not hasattr(model, "sigma_"):
            return {"estimate": estimate}
        error = np.r_[np.nan, np.sqrt(np.diag(model.sigma_)) * y.scale / x.scale]
        lower, upper = estimate - _REACH * error, estimate + _REACH * error
        return {"estimate": estimate, "std_error": error, "lower": lower, "upper": upper}

    def _with_band(self, X: Any) -> dict[str, Array]:
        """A regressor's "prediction", with "lower" and "upper" at 95% where it has intervals."""
        model = self.estimator
        if self.has_intervals:
            band = model.predict_interval(X, level=LEVEL)
            return {"prediction": band.prediction, "lower": band.lower, "upper": band.upper}
        if "return_std" in signature(model.predict).parameters:
            mean, deviation = model.predict(X, return_std=True)
            reach = _REACH * deviation
            return {"prediction": mean, "lower": mean - reach, "upper": mean + reach}
        return {"prediction": model.predict(X)}
