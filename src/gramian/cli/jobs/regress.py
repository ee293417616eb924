"""`gramian regress`: coefficients in the user's units, with standard errors where there are any."""

from typing import Any

import numpy as np

from gramian.cli.jobs.steps import Array, Scaling, fit, load
from gramian.cli.request import Request
from gramian.cli.result import Grid, Result, figure
from gramian.tables import Dataset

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
    *("f", "f_p", "aic", "bic"),
)


def run(request: Request) -> Result:
    # Under a penalty, the choice of a baseline would change the fit.
    data = load(request, baselines=not request.chosen.penalised)
    y = _response(data)
    scaling = Scaling.of(request.chosen, data)
    Z = scaling.apply(data.X)
    model = fit(request.chosen.build(**request.options), Z, y, data.weights)
    if request.chosen.penalised:
        columns, statistics, remarks = _penalised(model, scaling, model.score(Z, y, data.weights))
    else:
        columns, statistics, remarks = _least_squares(model, data.encoding.names)

    intercept = "intercept"
    while intercept in data.encoding.names:
        intercept = f"({intercept})"
    rows = list(zip([intercept, *data.encoding.names], *columns.values(), strict=True))
    baselines = {each.name: each.baseline for each in data.encoding.features if each.baseline}
    if baselines:
        against = ", ".join(f"{name}={label}" for name, label in baselines.items())
        remarks.insert(0, f"Categories are measured against {against}.")
    coefficients = {
        name: {"estimate": None, "std_error": None} | dict(zip(columns, values, strict=True))
        for name, *values in rows
    }
    return Result(
        data,
        model.certificate_,
        {"coefficients": coefficients, "baselines": baselines, **statistics},
        [Grid(["", *map(_COLUMNS.__getitem__, columns)], rows), *remarks],
    )


def _response(data: Dataset) -> Array:
    target = data.target
    assert target is not None
    if target.categories:
        raise ValueError(
            f"The target {target.name!r} holds text, such as {target.categories[0][:60]!r}. "
            "To predict a class, use gramian classify."
        )
    if np.ptp(target.values) == 0:
        raise ValueError(f"The target {target.name!r} is constant, so there is nothing to explain.")
    return target.values


Described = tuple[dict[str, Array], dict[str, Any], list[str]]


def _least_squares(model: Any, names: list[str]) -> Described:
    summary = model.summary(names=names)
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
            f"have no standard error: {', '.join(summary.collinear)}."
        )
    statistics = {name: getattr(summary, name) for name in (*_STATISTICS, "collinear")}
    return {name: getattr(summary, name) for name in _COLUMNS}, statistics, remarks


def _penalised(model: Any, scaling: Scaling, r_squared: float) -> Described:
    slopes = model.coef_ / scaling.scale
    estimate = np.r_[model.intercept_ - slopes @ scaling.centre, slopes]
    remark = (
        f"R² {figure(r_squared)} with alpha {figure(model.alpha)}. Estimates are in the table's "
        "own units. The penalty biases them, so they have no standard errors."
    )
    return {"estimate": estimate}, {"r_squared": r_squared, "alpha": model.alpha}, [remark]
