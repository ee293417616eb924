"""The report on a regression: coefficients in the user's units, and errors on held-out rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import gramian
from gramian.report.common import plot, settings, term_names
from gramian.report.content import Chart, Grid, Trial, counted, figure, some
from gramian.tables import Dataset, LargeDataset, TableModel
from gramian.tables.spread import Spread

_COLUMNS = {
    "estimate": "estimate",
    "std_error": "std. error",
    "t": "t",
    "p": "p",
    "lower": "95% from",
    "upper": "to",
}
_STATISTICS = (
    *("r_squared", "adjusted_r_squared", "residual_sd", "residual_df"),
    *("f", "f_p", "aic", "bic", "collinear"),
)
_NO_ERRORS = {"std_error": None}


def describe(model: TableModel, data: Dataset, trial: Trial | None) -> dict[str, Any]:
    findings, summary = _coefficients(model) if model.is_linear else ({}, [])
    if model.has_summary and model.target_scaling.is_identity:
        statistics, remarks = _least_squares(model)
    else:
        statistics, remarks = settings(model)
        statistics["r_squared"] = _errors(model, data)["r_squared"]
        remarks.append(f"R² {figure(statistics['r_squared'])} on the rows fitted.")
    findings |= statistics
    headline = {"R² on the rows fitted": f"{findings['r_squared']:z.3f}"}
    if trial:
        findings["held_out"] = found = _errors(trial.model, trial.data)
        headline["R² on held-out rows"] = f"{found['r_squared']:z.3f}"
        headline["held-out error (RMS)"] = figure(found["rms_error"])
        remarks.append(
            f"On {counted(found['rows'], 'held-out row')}, after fitting {trial.n_fitted:,} "
            f"others: R² {figure(found['r_squared'])}, root mean square error "
            f"{figure(found['rms_error'])}, mean absolute error "
            f"{figure(found['mean_absolute_error'])}."
        )
        if "quantile" in findings:
            remarks.append(f"{found['share_below']:.1%} of those rows lie below the prediction.")
    return {
        "findings": findings,
        "headline": headline,
        "summary": [*summary, *remarks],
        "charts": lambda: _charts(model, data, trial),
    }


def _errors(model: TableModel, data: Dataset) -> dict[str, Any]:
    def spreads(part: Dataset) -> Any:
        y = np.asarray(part.y, dtype=np.float64)
        errors = y - model.predict(part.X)
        return np.array(
            [Spread.of(x, part.weights) for x in (y, errors, 1.0 * (errors < 0), abs(errors))]
        )

    y, errors, below, sizes = data.total(spreads)
    rms = np.hypot(errors.mean, errors.deviation)
    return {
        "rows": data.n_rows,
        "r_squared": 1 - (rms / y.deviation) ** 2 if y.deviation else np.nan,
        "rms_error": rms,
        "share_below": below.mean,
        "mean_absolute_error": sizes.mean,
    }


def _coefficients(model: TableModel) -> tuple[dict[str, Any], list[str | Grid]]:
    columns = model.coefficients()
    rows = list(zip(term_names(model), *columns.values(), strict=True))
    summary: list[str | Grid] = [Grid(["", *map(_COLUMNS.__getitem__, columns)], rows)]
    baselines = {each.name: each.baseline for each in model.encoding.features if each.baseline}
    if baselines:
        against = some([f"{name}={label}" for name, label in baselines.items()], 30)
        summary.append(f"Categories are measured against {against}.")
    if "std_error" not in columns:
        summary.append("Estimates are in the table's own units. This model has no standard errors.")
    coefficients = {
        name: dict(zip(columns, values, strict=True))
        | ({} if "std_error" in columns else _NO_ERRORS)
        for name, *values in rows
    }
    return {"coefficients": coefficients, "baselines": baselines}, summary


def _least_squares(model: TableModel) -> tuple[dict[str, Any], list[str]]:
    summary = model.estimator.summary(names=model.encoding.names)
    remarks = [
        f"R² {figure(summary.r_squared)}, adjusted {figure(summary.adjusted_r_squared)}. "
        f"Residual standard deviation {figure(summary.residual_sd)} "
        f"on {figure(summary.residual_df)} degrees of freedom."
    ]
    if summary.residual_df <= 0:
        remarks.append(
            "There are no standard errors: the rows (or the sum of their weights) are too few "
            "for this many columns."
        )
    elif summary.collinear:
        remarks.append(
            "These columns follow from one another, so their separate effects are unknown and "
            f"have no standard error: {some(summary.collinear, 30)}."
        )
    return {name: getattr(summary, name) for name in _STATISTICS}, remarks


def _charts(model: TableModel, data: Dataset, trial: Trial | None) -> Iterator[Chart]:
    estimator, linear = model.estimator, model.is_linear
    whole, data = not isinstance(data, LargeDataset), data.in_memory()
    shown = data if linear else data.sample()
    rows = (model, shown.X, shown.y)
    if trial:
        tested = trial.data.in_memory()
        yield Chart(
            "Held-out predictions",
            "Rows that the model had not seen. The nearer the diagonal, the better.",
            plot("predictions", trial.model, tested.X, tested.y),
        )
    if data.X.shape[1] == 1:
        caption = "Any shaded band is a 95% interval."
        yield Chart("The fitted curve", caption, plot("band", *rows))
    elif linear:
        yield Chart(
            "What matters most",
            "The change in the prediction for one standard deviation of a number, or for being in "
            "a category. Any bars are 95% intervals.",
            plot("coefficients", model, data.X),
        )
    yield Chart(
        "Residuals",
        "A level cloud is good. A curve is a pattern missed, and a funnel is unequal noise.",
        plot("residuals", *rows),
    )
    yield Chart(
        "Shape of the noise",
        "Normal noise follows the line. Ends that bend away from it are outliers or heavy tails.",
        plot("quantiles", *rows),
    )
    if whole and hasattr(estimator, "influence") and model.has_intervals:
        yield Chart(
            "Influential rows",
            "The numbered rows move the fit most, by Cook's distance. Check them for mistakes.",
            plot("influence", *rows, data.weights, labels=data.rows),
        )
    tuned = type(estimator).__name__.endswith("CV")
    if whole and tuned and linear and isinstance(data.X, np.ndarray):
        yield Chart(
            "Regularisation path",
            "How the coefficients, in the units fitted, shrink as the penalty grows. The dashed "
            "line is the penalty chosen.",
            plot("path", *_path(model, data), names=model.encoding.names, chosen=estimator.alpha_),
        )


def _path(model: TableModel, data: Dataset) -> tuple[Any, Any]:
    """The penalties that a cross-validated model tried, and the coefficients at each."""
    estimator, weights = model.estimator, data.weights
    Z, y = model.scaled(data.X), model.target_scaling.apply(np.asarray(data.y, dtype=np.float64))
    if estimator.fit_intercept:
        Z, y = (values - np.average(values, axis=0, weights=weights) for values in (Z, y))
    alphas = np.geomspace(np.max(estimator.alphas_), np.min(estimator.alphas_), 60)
    if not hasattr(estimator, "mse_path_"):
        found = gramian.ridge_path(Z, y, alphas, fit_intercept=False, sample_weight=weights)
        return found.alphas, found.coef.T
    shape = {name: getattr(estimator, name) for name in ("positive", "penalty_weights")}
    ratio = getattr(estimator, "l1_ratio_", 1.0)
    return gramian.enet_path(Z, y, l1_ratio=ratio, alphas=alphas, sample_weight=weights, **shape)[
        :2
    ]
