"""`gramian classify`: fit to three quarters of each class, and test on the rest."""

import numpy as np

from gramian.cli.jobs.steps import Array, Scaling, fit, load, weights_of
from gramian.cli.request import Request
from gramian.cli.result import Grid, Result, counted
from gramian.tables import Column

HELD_OUT = 0.25
MAX_CLASSES = 200


def run(request: Request) -> Result:
    data = load(request)
    assert data.target is not None
    classes, y = _classes(data.target)
    test = _held_out(y)
    scaling = Scaling.of(request.chosen, data, ~test)
    Z = scaling.apply(data.X)
    estimator = request.chosen.build(**request.options)
    model = fit(estimator, Z[~test], y[~test], weights_of(data, ~test))

    k = len(classes)
    pairs = y[test] * k + model.predict(Z[test])
    confusion = np.bincount(pairs, weights_of(data, test), minlength=k * k).reshape(k, k)
    accuracy = confusion.trace() / confusion.sum()
    baseline = confusion.sum(axis=1).max() / confusion.sum()
    n_fitted, n_tested = int((~test).sum()), int(test.sum())
    findings = {
        "classes": classes,
        "rows_fitted": n_fitted,
        "rows_held_out": n_tested,
        "accuracy": accuracy,
        "baseline_accuracy": baseline,
        "confusion_matrix": confusion,
    }
    verdict = (
        f"Accuracy {accuracy:.1%} on {counted(n_tested, 'held-out row')}, after fitting the other "
        f"{n_fitted:,}. Always naming the largest class scores {baseline:.1%}."
    )
    rows = [(name, *counts) for name, counts in zip(classes, confusion, strict=True)]
    grid = Grid(["actual \\ predicted", *classes], rows)
    return Result(data, model.certificate_, findings, [verdict, grid])


def _classes(target: Column) -> tuple[list[str], Array]:
    """The classes' names, and each row's place among them."""
    values, y = np.unique(target.values, return_inverse=True)
    if len(values) > min(MAX_CLASSES, len(y) / 2) and len(values) > 1:
        advice = "" if target.categories else " To predict a number, use gramian regress."
        raise ValueError(
            f"The target {target.name!r} has {len(values):,} classes in {len(y):,} rows; the "
            f"limits are {MAX_CLASSES} classes and one for every two rows.{advice}"
        )
    names = list(target.categories) or [str(value).removesuffix(".0") for value in values]
    if len(names) == 1:
        raise ValueError(
            f"The target {target.name!r} has only one class, {names[0][:60]!r}, in the usable rows."
        )
    return names, y


def _held_out(y: Array) -> Array:
    """A seeded draw of `HELD_OUT` of each class. Every class keeps a row to be fitted."""
    rng, test = np.random.default_rng(0), np.zeros(len(y), dtype=bool)
    order = rng.permutation(len(y))
    for label in range(y.max() + 1):
        members = order[y[order] == label]
        test[members[: int(HELD_OUT * len(members) + 0.5)]] = True
    return test
