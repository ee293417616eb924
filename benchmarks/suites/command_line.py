"""The whole command in a fresh process, beside a script with pandas and a peer."""

import compileall
import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import gramian
from benchmarks.harness import Contest, Suite
from benchmarks.inputs import table

compileall.compile_dir(gramian.__path__[0], quiet=1)  # as pip has done for the peers

PEER = """
import sys, pandas, statsmodels.api
X = pandas.get_dummies(pandas.read_csv(sys.argv[1]).dropna(), drop_first=True, dtype=float)
fit = statsmodels.api.OLS(X.pop("y"), statsmodels.api.add_constant(X)).fit()
print(fit.summary(), file=sys.stderr)
print(fit.params["x0"])
"""
SCIKIT_LEARN = """
import sys, pandas, sklearn.preprocessing, sklearn.{module}
X = pandas.read_csv(sys.argv[1]).dropna()
y = X.pop("y")
X = sklearn.preprocessing.scale(pandas.get_dummies(X, dtype=float))
print(vars(sklearn.{module}.{model}.fit(X, y)))
"""
# A command also scores its model on held-out rows and describes it, which these scripts do not.
COMMANDS = {
    "regress --model ridge": "linear_model.RidgeCV()",
    "regress --model lasso": "linear_model.LassoCV()",
    "regress --model elastic-net": "linear_model.ElasticNetCV()",
    "regress --model bayes": "linear_model.BayesianRidge()",
    "regress --model quantile": "linear_model.QuantileRegressor(alpha=0)",
    "regress --model svr": "svm.SVR()",
    "classify --cost 1": "svm.SVC()",
    "classify --model logistic": "linear_model.LogisticRegression()",
    "classify --model linear-svm": "svm.LinearSVC()",
    "reduce --components 3": "decomposition.PCA(3)",
    "cluster -k 4": "mixture.GaussianMixture(4, n_init=5)",
    "cluster --model kmeans -k 4": "cluster.KMeans(4, n_init=5)",
}


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def regression(n_rows, decimals=None, n_text=0):
    """Twenty columns and a target, written with all digits unless `decimals` is given."""
    rng = np.random.default_rng(0)
    X = rng.normal(50, 10, size=(n_rows, 20 - n_text))
    y = X @ np.linspace(1, 2, X.shape[1]) + rng.normal(size=n_rows)
    frame = pl.DataFrame(X, schema=[f"x{j}" for j in range(X.shape[1])]).with_columns(
        *(
            pl.Series(f"t{j}", ["north", "south", "east"]).gather(rng.integers(3, size=n_rows))
            for j in range(n_text)
        ),
        y=y,
    )
    folder = TemporaryDirectory()  # It goes when the contenders do.
    frame.write_csv(Path(folder.name, "table.csv"), float_precision=decimals)

    def ours():
        arguments = ("regress", Path(folder.name, "table.csv"), "--target", "y", "--json")
        return json.loads(python("-m", "gramian", *arguments))["coefficients"]["x0"]["estimate"]

    def theirs():
        return float(python("-c", PEER, Path(folder.name, "table.csv")))

    return Contest({"gramian": ours, "pandas with statsmodels": theirs}, lambda w: abs(w - 1))


def one_model(command):
    X, y = table("power_plant")
    folder, (verb, *options) = TemporaryDirectory(), command.split()
    frame = pl.DataFrame(X).with_columns(y=y > y.mean() if verb == "classify" else y)
    frame.write_csv(Path(folder.name, "table.csv"))
    module, model = COMMANDS[command].split(".", 1)

    def run(*arguments):
        return python(*arguments, Path(folder.name, "table.csv"))

    contenders = {
        "gramian": partial(run, "-m", "gramian", verb, *options, "--target", "y"),
        "scikit-learn": partial(run, "-c", SCIKIT_LEARN.format(module=module, model=model)),
    }
    return Contest(contenders, lambda _: np.nan)


def within(seconds, contest):
    """Against a limit, which stands in as a peer that takes just that long."""
    ours = {"gramian": contest.contenders["gramian"]}
    return Contest(ours | {f"limit of {seconds} s": partial(time.sleep, seconds)}, lambda _: np.nan)


SUITES = [
    Suite(
        "A million rows of CSV to a summary",
        {
            "20 columns, all digits": partial(regression, 1_000_000),
            "20 columns, 3 decimals": partial(regression, 1_000_000, 3),
            "17 numbers and 3 of text": partial(regression, 1_000_000, 3, 3),
        },
        error="error of a slope",
        target=3,
    ),
    Suite(
        "Each model on 9,568 rows",
        {command: partial(one_model, command) for command in COMMANDS},
        error="no error",
        target=1,
        seconds=0.1,
    ),
    Suite(
        "Help",
        {
            "gramian --help": lambda: within(
                0.3, Contest({"gramian": partial(python, "-m", "gramian", "--help")}, None)
            )
        },
        error="no error",
        target=1,
    ),
    Suite("A small table", {"300 rows": lambda: within(2.5, regression(300))}, "no error", 1),
]
