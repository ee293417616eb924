"""Kernel ridge, Gaussian processes and penalised splines."""

import os
from functools import partial

import numpy as np
from scipy.interpolate import make_smoothing_spline
from scipy.spatial.distance import cdist
from sklearn import gaussian_process, kernel_ridge, linear_model, pipeline, preprocessing
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel

from benchmarks.harness import Contest, Suite, UnavailableError
from benchmarks.inputs import table
from gramian import BasisRidge, GaussianProcessRegressor, KernelRidge, hilbert

RIDGES = {"gramian": KernelRidge, "scikit-learn": kernel_ridge.KernelRidge}
PROCESSES = {
    "gramian": GaussianProcessRegressor,
    "scikit-learn": gaussian_process.GaussianProcessRegressor,
}
SAMPLE = 500  # rows on which a residual is checked


def real(name, n):
    X, y = table(name, standardise=True)
    return X[:n], (y[:n] - y.mean()) / y.std()


def generated(d, n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, 1 % d] * X[:, -1] / 2 + rng.normal(0, 0.2, n)


def ridge(load, n, alpha, libraries=tuple(RIDGES)):
    X, y = load(n)

    def residual(model):
        K, a = np.exp(-cdist(X[:SAMPLE], X, "sqeuclidean") / X.shape[1]), model.dual_coef_
        return np.linalg.norm(y[:SAMPLE] - K @ a - alpha * a[:SAMPLE]) / np.linalg.norm(y[:SAMPLE])

    fits = {name: partial(RIDGES[name](alpha, kernel="rbf").fit, X, y) for name in libraries}
    return Contest(fits, residual, memory_limit=1.5e9)


def all_of_casp():
    if "GRAMIAN_LONG" not in os.environ:
        raise UnavailableError("it takes minutes; set GRAMIAN_LONG=1")
    return ridge(CASP, None, 0.1, ["gramian"])


def process(load, n, shape):
    X, y = load(n)
    kernel = 1.0 * shape + WhiteKernel(0.1)
    fits = {name: partial(make(kernel).fit, X, y) for name, make in PROCESSES.items()}
    values = []

    def shortfall(model):
        values.append(model.log_marginal_likelihood_value_)
        return values[0] - values[-1]

    return Contest(fits, shortfall)


def by_default(name, n):
    """scikit-learn's default has no noise, so both are given some."""
    X, y = real(name, n + 1000)
    fits = {lib: partial(make(alpha=0.1).fit, X[:n], y[:n]) for lib, make in PROCESSES.items()}
    return Contest(fits, lambda model: np.mean((model.predict(X[n:]) - y[n:]) ** 2))


def many_targets(n, t, alpha=1.0, kernel="rbf"):
    X, y = generated(6, n + 500)
    Y = y[:, None] + np.random.default_rng(1).normal(0, 0.2, (len(y), t))
    fits = {
        lib: partial(make(alpha, kernel=kernel).fit, X[:n], Y[:n]) for lib, make in RIDGES.items()
    }
    return Contest(fits, lambda model: np.mean((model.predict(X[n:]) - Y[n:]) ** 2))


def predict(n_rows, spread="return_std"):
    (X, y), kernel = generated(5, 11_000), 1.0 * RBF(np.full(5, 2.0)) + WhiteKernel(0.1)
    models = {
        name: make(kernel, optimizer=None).fit(X[-1000:], y[-1000:])
        for name, make in PROCESSES.items()
    }
    calls = {
        name: partial(model.predict, X[:n_rows], **{spread: True}) for name, model in models.items()
    }
    return Contest(calls, lambda found: np.mean((found[0] - y[:n_rows]) ** 2))


def held_out(d, n, **models):
    X, y = generated(d, n + 2000)
    fits = {name.replace("_", "-"): partial(m.fit, X[:n], y[:n]) for name, m in models.items()}
    return Contest(fits, lambda model: np.mean((model.predict(X[n:]) - y[n:]) ** 2))


def additive(d, n):
    splines = preprocessing.SplineTransformer(41, knots="quantile", extrapolation="linear")
    rival = pipeline.make_pipeline(splines, linear_model.RidgeCV(np.geomspace(1e-4, 1e4, 50)))
    return held_out(d, n, gramian=BasisRidge(), scikit_learn=rival)


def smoothing_spline(n):
    x = np.linspace(0, 1, n)
    y = np.sin(9 * x) + np.random.default_rng(0).normal(0, 0.2, n)
    ours = BasisRidge(hilbert.BSplines(x), space=hilbert.Roughness())
    fits = {
        "gramian": lambda: ours.fit(x[:, None], y).function_,
        "SciPy": lambda: make_smoothing_spline(x, y),
    }
    return Contest(fits, lambda f: np.mean((f(x) - np.sin(9 * x)) ** 2))


CASP, PLANT = partial(real, "casp_protein"), partial(real, "power_plant")
LINE, FIVE, WIDE = (partial(generated, d) for d in (1, 5, 100))
FIRST_CALL = (
    "import numpy as np; from gramian import BasisRidge, GaussianProcessRegressor, KernelRidge",
    "X = np.random.default_rng(0).normal(size=(200, 3))\n"
    "for model in (KernelRidge(kernel='rbf'), GaussianProcessRegressor()):\n"
    "    model.fit(X[:, 1:], X[:, 0]).predict(X[:, 1:])",
)

SUITES = [
    Suite(
        "KernelRidge, RBF",
        {
            "casp_protein, 8,000 rows, alpha = 0.1": partial(ridge, CASP, 8000, 0.1),
            "power_plant, 8,000 rows, alpha = 0.001": partial(ridge, PLANT, 8000, 1e-3),
            "8,000 × 100, alpha = 1": partial(ridge, WIDE, 8000, 1.0),
            "2,000 × 5": partial(ridge, FIVE, 2000, 0.1),
            "100 × 5": partial(ridge, FIVE, 100, 0.1),
        },
        "relative residual",
        2,
        first_call=FIRST_CALL,
    ),
    Suite(
        "KernelRidge, other shapes",
        {
            "100 rows, 50 targets": partial(many_targets, 100, 50),
            "500 rows, 200 targets": partial(many_targets, 500, 200),
            "200 rows, 20 penalties": partial(many_targets, 200, 20, np.geomspace(0.1, 10, 20)),
            "700 rows, Laplacian": partial(many_targets, 700, 1, kernel="laplacian"),
        },
        "test error",
        1,
    ),
    Suite(
        "KernelRidge, beyond a direct solve",
        {"casp_protein, all 45,730 rows": all_of_casp},
        "relative residual",
        1,
    ),
    Suite(
        "GaussianProcessRegressor, tuned",
        {
            "casp_protein, 1,500 × 9": partial(process, CASP, 1500, RBF(np.ones(9))),
            "power_plant, 800 × 4, Matérn": partial(process, PLANT, 800, Matern(np.ones(4))),
            "600 × 5, a scale each": partial(process, FIVE, 600, RBF(np.ones(5))),
        },
        "log-likelihood below ours",
        8,
    ),
    Suite(
        "GaussianProcessRegressor, no kernel given",
        {
            f"{name}, {n:,} rows": partial(by_default, name, n)
            for name, n in (("california_housing", 60), ("abalone", 300), ("power_plant", 1200))
        },
        "test error",
        1,
    ),
    Suite(
        "GaussianProcessRegressor, small",
        {f"{n} × 1": partial(process, LINE, n, RBF()) for n in (30, 300)},
        "log-likelihood below ours",
        1,
    ),
    Suite(
        "GaussianProcessRegressor, prediction and inducing points",
        {
            "deviation, one row": partial(predict, 1),
            "deviation, 10,000 rows": partial(predict, 10_000),
            "covariance, 300 rows": partial(predict, 300, "return_cov"),
            "100,000 × 5, 1,000 inducing points": partial(
                held_out, 5, 100_000, gramian=GaussianProcessRegressor(n_inducing=1000)
            ),
        },
        "test error",
        1,
    ),
    Suite(
        "BasisRidge, leave-one-out",
        {
            "splines, 200 × 1": partial(additive, 1, 200),
            "splines, 30,000 × 5": partial(additive, 5, 30_000),
            "smoothing spline, 300 knots": partial(smoothing_spline, 300),
        },
        "test error",
        1,
    ),
]
