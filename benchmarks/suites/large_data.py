"""Dask arrays beside dask-ml, and batches beside IncrementalPCA.

Run as a program, this prints each estimator's passes over the rows and the bytes of one pass.
"""

import statistics
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from timeit import timeit
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import gramian
from benchmarks.harness import Contest, Suite

CHUNK = 100_000


def peer(module, name):
    return getattr(import_module(f"dask_ml.{module}"), name)


def contest(ours, theirs, error):
    return Contest({"gramian": ours, "dask-ml": theirs if find_spec("dask_ml") else None}, error)


def table(n, d, groups=1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) * np.geomspace(2, 0.5, d) @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    X += 4 * rng.normal(size=(groups, d))[rng.integers(groups, size=n)] * (groups > 1)
    return X, X @ rng.normal(size=d) / np.sqrt(d) + rng.logistic(size=n)


def lazy(*arrays):
    import dask.array as da

    return [da.from_array(a, (CHUNK, *a.shape[1:]), name=False).persist() for a in arrays]


def least_squares(n, d):
    X, y = table(n, d)
    rows, exact = lazy(X, y), np.linalg.lstsq(np.c_[X, np.ones(n)], y)[0][:d]
    theirs = peer("linear_model", "LinearRegression") if find_spec("dask_ml") else None
    return contest(
        lambda: gramian.LinearRegression().fit(*rows).coef_,
        lambda: theirs(solver="newton", tol=1e-8).fit(*rows).coef_,  # quicker than lbfgs
        lambda w: abs(w - exact).max(),
    )


def logistic(n, d):
    from sklearn.linear_model import LogisticRegression

    X, y = table(n, d)
    rows = lazy(X, y > 0)
    exact = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y > 0).coef_[0]
    theirs = peer("linear_model", "LogisticRegression") if find_spec("dask_ml") else None
    return contest(
        lambda: gramian.LogisticRegression().fit(*rows).coef_[0],
        lambda: theirs(solver="newton", tol=1e-8).fit(*rows).coef_,
        lambda w: abs(w - exact).max(),
    )


def variance_error(X, k):
    exact = np.linalg.eigvalsh(np.cov(X.T))[::-1][:k]
    return lambda model: abs(np.asarray(model.explained_variance_) / exact - 1).max()


def pca(n, d):
    X, _ = table(n, d)
    (rows,) = lazy(X)
    theirs = peer("decomposition", "PCA") if find_spec("dask_ml") else None
    return contest(
        lambda: gramian.PCA(5).fit(rows),
        lambda: theirs(5, svd_solver="full").fit(rows),
        variance_error(X, 5),
    )


def kmeans(n, d):
    from sklearn.cluster import KMeans

    X, _ = table(n, d, groups=8)
    (rows,), best = lazy(X), KMeans(8, n_init=3, random_state=0).fit(X).inertia_
    theirs = peer("cluster", "KMeans") if find_spec("dask_ml") else None

    def excess(centres):
        distances = (centres**2).sum(axis=1) - 2 * X @ centres.T
        return abs((distances.min(axis=1).sum() + (X**2).sum()) / best - 1)

    def peer_centres():
        with threadpool_limits():  # dask-ml can leave BLAS on one thread, for all later contests
            return theirs(8, random_state=0).fit(rows).cluster_centers_

    return contest(
        lambda: gramian.KMeans(8, random_state=0).fit(rows).cluster_centers_, peer_centres, excess
    )


def incremental(n, d, size):
    from sklearn.decomposition import IncrementalPCA

    X, _ = table(n, d)

    def fed(model):
        for start in range(0, n, size):
            model.partial_fit(X[start : start + size])
        return model

    # All components are kept, since IncrementalPCA is not exact with fewer.
    contenders = {
        "gramian": lambda: fed(gramian.PCA()),
        "IncrementalPCA": lambda: fed(IncrementalPCA()),
    }
    return Contest(contenders, variance_error(X, d))


SUITES = [
    Suite(
        "Dask arrays, on the threaded scheduler",
        {
            "least squares, 1,000,000 × 20": partial(least_squares, 1_000_000, 20),
            "logistic, 1,000,000 × 20": partial(logistic, 1_000_000, 20),
            "PCA, 500,000 × 50": partial(pca, 500_000, 50),
            "k-means, 500,000 × 10": partial(kmeans, 500_000, 10),
        },
        error="error",
        target=5,
    ),
    Suite(
        "PCA by partial_fit",
        {
            f"{n:,} × {d}, {size:,} at a time": partial(incremental, n, d, size)
            for n, d, size in ((10**6, 20, 10_000), (200_000, 100, 5_000), (40_000, 400, 4_000))
        },
        error="error of a variance",
        target=5,
    ),
]


def traffic(n=1_000_000, d=20):
    """Pickled sizes are those of the function sent to a partition, and of the summary sent back."""
    from cloudpickle import dumps

    from gramian.core.parts import Stream

    summarise, sent, back = Stream.summarise, [], []

    def watched(parts, work, *merge, **options):
        sent.append(len(dumps(work)))
        back.append(len(dumps(work(next(iter(parts.read()))))))
        return summarise(parts, work, *merge, **options)

    (X, y), groups = table(n, d), table(n, d, groups=8)[0]
    fits = [
        *((model(), X, y) for model in (gramian.LinearRegression, gramian.Ridge, gramian.RidgeCV)),
        *((model(), X, y) for model in (gramian.BayesianRidge, gramian.LassoCV, gramian.PCA)),
        *((model(), X, y > 0) for model in (gramian.LogisticRegression, gramian.LinearSVC)),
        *(
            (model(8, random_state=0), groups, y)
            for model in (gramian.KMeans, gramian.GaussianMixture)
        ),
    ]
    print("| estimator | passes | kB out | kB back | most kB back | seconds for a million rows |")
    print("|---|--:|--:|--:|--:|--:|")
    for model, *arrays in fits:
        batches = gramian.Batches(partial(zip, *(np.split(a, n // CHUNK) for a in arrays)))
        sent.clear(), back.clear()
        with mock.patch.object(Stream, "summarise", watched):
            model.fit(batches)
        with threadpool_limits(1):
            seconds = timeit(partial(model.fit, batches), number=1) * 1e6 / n
        sizes = (statistics.median_low(sent), statistics.median_low(back), max(back))
        figures = " | ".join(f"{size / 1000:.1f}" for size in sizes)
        print(f"| `{type(model).__name__}` | {len(sent)} | {figures} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    traffic()
