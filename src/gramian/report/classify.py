"""The report on a classifier: accuracy and confusion, on held-out rows where there are some."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.report.common import plot, settings, telling_pair, term_names
from gramian.report.content import Chart, Grid, Trial, counted
from gramian.tables import Dataset, TableModel


def describe(model: TableModel, data: Dataset, trial: Trial | None) -> dict[str, Any]:
    classes = model.class_names
    judge, tested = (trial.model, trial.data) if trial else (model, data)
    k = len(classes)

    def count_pairs(part: Dataset) -> Array:
        predicted = judge.estimator.predict(judge.scaled(part.X))
        pairs = _positions(model, part.y) * k + _positions(model, predicted)
        return np.bincount(pairs, part.weights, minlength=k * k).reshape(k, k)

    confusion = tested.total(count_pairs)
    accuracy = confusion.trace() / confusion.sum()
    baseline = confusion.sum(axis=1).max() / confusion.sum()
    chosen, remarks = settings(model)
    findings = {
        "classes": classes,
        "rows_fitted": trial.n_fitted if trial else data.n_rows,
        "rows_held_out": tested.n_rows if trial else 0,
        "accuracy": accuracy,
        "baseline_accuracy": baseline,
        "confusion_matrix": confusion,
        **chosen,
    }
    where = "the rows fitted, which flatters it"
    if trial:
        where = f"{counted(tested.n_rows, 'held-out row')}, after fitting {trial.n_fitted:,} others"
    rows = [(name, *counts) for name, counts in zip(classes, confusion, strict=True)]
    summary: list[str | Grid] = [
        f"Accuracy {accuracy:.1%} on {where}. "
        f"Always naming the largest class scores {baseline:.1%}.",
        Grid(["actual \\ predicted", *classes], rows),
    ]
    # One against one, a row of coef_ belongs to a pair of classes.
    if model.is_linear and (k == 2 or not hasattr(model.estimator, "support_")):
        findings["coefficients"], parts = _coefficients(model)
        summary += parts
    return {
        "findings": findings,
        "headline": {
            "held-out accuracy" if trial else "accuracy on the rows fitted": f"{accuracy:.1%}",
            "by naming the largest class": f"{baseline:.1%}",
            "classes": str(k),
        },
        "summary": [*summary, *remarks],
        "charts": lambda: _charts(model, data, confusion, "held out" if trial else "fitted"),
    }


def _positions(model: TableModel, labels: Any) -> Array:
    if not np.isin(labels, model.estimator.classes_).all():
        raise ValueError("y has a class that the model was not fitted to.")
    return np.searchsorted(model.estimator.classes_, labels)


def _coefficients(model: TableModel) -> tuple[dict[str, Any], list[str | Grid]]:
    """With two classes, an estimate is for the second. With more, there is one for each."""
    scored = model.class_names[-len(model.estimator.coef_) :]
    columns = [model.coefficients(output)["estimate"] for output in range(len(scored))]
    rows = list(zip(term_names(model), *columns, strict=True))
    found = {
        name: {
            "estimate": dict(zip(scored, values, strict=True)) if len(scored) > 1 else values[0],
            "std_error": None,
        }
        for name, *values in rows
    }
    remark = "Coefficients are in the table's own units. A positive one favours the class."
    return found, [Grid(["coefficient for", *scored], rows), remark]


def _charts(model: TableModel, data: Dataset, confusion: Array, rows: str) -> Iterator[Chart]:
    yield Chart(
        "Confusion",
        f"The rows {rows}. The diagonal is right; the rest shows what is taken for what.",
        plot("confusion", confusion, model.class_names),
    )
    data = data.sample()
    labels = _positions(model, data.y)
    if data.X.shape[1] == 2:
        caption = "Each shade is a predicted class. Any dashed lines are the margins."
        yield Chart("Decision boundary", caption, plot("boundary", model, data.X, data.y))
    elif pair := telling_pair(data, labels):
        names = [model.encoding.names[j] for j in pair]
        yield Chart(
            "The classes",
            "The actual classes, in two columns that tell them apart. The model uses all columns.",
            plot("groups", data.X[:, pair], labels, names=names, classes=model.class_names),
        )
    if len(getattr(model.estimator, "coef_", ())) == 1:
        yield Chart(
            "What matters most",
            f"The change in the score for {model.class_names[1]}, for one standard deviation of a "
            "number or for being in a category.",
            plot("coefficients", model, data.X),
        )
