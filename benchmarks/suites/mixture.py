"""Gaussian mixtures and k-means: single EM steps, whole default fits, and prediction."""

import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import cluster, datasets, mixture

from benchmarks.harness import Contest, Suite
from benchmarks.inputs import data_folder, peer, table
from gramian import BayesianGaussianMixture, CertificateWarning, GaussianMixture, KMeans

STEPS = 20
SEEDS = range(3)
MIXTURES = {"gramian": GaussianMixture, "scikit-learn": mixture.GaussianMixture}


def blobs(n, d, n_groups, separation=3.0):
    """Correlated Gaussian groups, whose centres are about `separation` deviations apart."""
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(n, d)), rng.integers(n_groups, size=n)
    for k in range(n_groups):
        shape = np.eye(d) + rng.normal(size=(d, d)) * 0.3 / np.sqrt(d)
        X[group == k] = X[group == k] @ shape + rng.normal(size=d) * separation / np.sqrt(2 * d)
    return X


def real(name, standardise=True):
    return table(name, standardise=standardise)[0]


def census():
    return sparse.csr_matrix(real("a9a", standardise=False)[:10_000])


def single_precision():
    """A narrow table, made taller by jittered copies of its rows."""
    X = np.tile(real("power_plant"), (5, 1))
    return np.float32(X + np.random.default_rng(0).normal(0, 0.05, X.shape))


def messages():
    X, _ = datasets.load_svmlight_file(data_folder() / "tables" / "sms_spam.svmlight")
    return sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)))


def mixture_contenders(fit, ours=GaussianMixture):
    theirs = getattr(mixture, ours.__name__)
    return {"gramian": partial(fit, ours), "scikit-learn": partial(fit, theirs)}


def stopped_early(model, X):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CertificateWarning)
        return model.fit(X)


def em_steps(load, n_components, kind="full"):
    """The same start and number of steps for both. Ours also pays for its certificate."""
    X = load()
    d, precision = X.shape[1], 1 / X.var(axis=0).mean()
    precisions = {
        "full": np.tile(np.eye(d), (n_components, 1, 1)),
        "tied": np.eye(d),
        "diag": np.ones((n_components, d)),
        "spherical": np.ones(n_components),
    }
    options = {
        "covariance_type": kind,
        "weights_init": np.full(n_components, 1 / n_components),
        "means_init": X[:n_components],
        "precisions_init": precisions[kind] * precision,
        "init_params": "random_from_data",
        "reg_covar": 1e-6,
        "max_iter": STEPS,
        "tol": 0,
    }

    contenders = mixture_contenders(lambda model: stopped_early(model(n_components, **options), X))
    return Contest(contenders, lambda fitted: -fitted.score(X))


def variational_steps(load, n_components):
    X = load()
    options = {"init_params": "k-means++", "reg_covar": 1e-6, "max_iter": STEPS, "tol": 0}

    def fit(model):
        return stopped_early(model(n_components=n_components, random_state=0, **options), X)

    return Contest(mixture_contenders(fit, BayesianGaussianMixture), lambda found: -found.score(X))


def missing_cells(load, n_components):
    """Steps with a fifth of the cells missing, beside as many on the complete table.

    The error is that of imputing those cells, over the error of the column means.
    """
    X = load()
    gaps = np.random.default_rng(1).random(X.shape) < 0.2
    holed = np.where(gaps, np.nan, X)
    start = GaussianMixture(n_components, random_state=0).fit(holed[:5000])

    def fit(table):
        model = start
        for _ in range(3):
            model = model.em_step(table)
        return model

    def error(model):
        ours, plain = model.impute(holed) - X, np.nanmean(holed, axis=0) - X
        return np.linalg.norm(ours[gaps]) / np.linalg.norm(plain[gaps])

    return Contest({"gramian": partial(fit, holed), "complete table": partial(fit, X)}, error)


def fit_each_seed(model, X, size):
    """Each library draws its own starts, so time and quality are taken over several."""
    return [model(size, random_state=seed).fit(X) for seed in SEEDS]


def mixture_fits(load, n_components):
    X = load()
    return Contest(
        mixture_contenders(lambda model: fit_each_seed(model, X, n_components)),
        lambda fits: -np.mean([fit.score(X) for fit in fits]),
    )


def kmeans_fits(load, n_clusters):
    X = load()
    whole = KMeans(1).fit(X).inertia_
    models = {
        "gramian": KMeans,
        "scikit-learn": cluster.KMeans,
        "intelex": peer("sklearnex.cluster.KMeans"),
    }
    return Contest(
        {name: m and partial(fit_each_seed, m, X, n_clusters) for name, m in models.items()},
        lambda fits: 100 * np.mean([fit.inertia_ for fit in fits]) / whole,
    )


def prediction(kind, method, n, d):
    """Both libraries hold the same parameters. The error is the distance from the peer's answer."""
    X = blobs(max(n, 2000), d, 8, separation=12)
    if kind == "KMeans":
        ours, theirs = KMeans(8, random_state=0), cluster.KMeans(8, random_state=0)
        shared = ["cluster_centers_"]
    else:
        ours, theirs = (model(8, random_state=0) for model in MIXTURES.values())
        shared = ["weights_", "means_", "covariances_", "precisions_cholesky_"]
    ours.fit(X[:2000])
    theirs.fit(X[:2000])
    for name in shared:
        setattr(theirs, name, getattr(ours, name))
    calls = [partial(getattr(model, method), X[:n]) for model in (ours, theirs)]
    expected = calls[1]()
    return Contest(
        dict(zip(MIXTURES, calls, strict=True)),
        lambda found: np.abs(found - expected).max() / max(np.abs(expected).max(), 1),
    )


def generated(contest, n, d, size, *options, separation=3.0):
    name = ", ".join([f"{n:,} × {d}", f"K = {size}", *options])
    name += ", well apart" if separation > 10 else ""
    return {name: partial(contest, partial(blobs, n, d, size, separation), size, *options)}


def measured(contest, name, size, standardise=True):
    return {f"{name}, K = {size}": partial(contest, partial(real, name, standardise), size)}


def predictions(kind, *methods, shapes=((1, 8), (100_000, 32))):
    return {
        f"{method}, {n:,} × {d}": partial(prediction, kind, method, n, d)
        for method in methods
        for n, d in shapes
    }


def first_call(model):
    imports = f"import numpy as np\nfrom gramian import {model}"
    data = "X = np.random.default_rng(0).normal(size=(500, 4))"
    return imports, f"{data}\n{model}(3, random_state=0).fit(X).predict(X)"


SUITES = [
    Suite(
        f"GaussianMixture, {STEPS} EM steps",
        generated(em_steps, 100_000, 2, 8)
        | generated(em_steps, 50_000, 5, 4)
        | generated(em_steps, 30_000, 16, 16, separation=12)
        | generated(em_steps, 20_000, 32, 6)
        | generated(em_steps, 10_000, 64, 10)
        | generated(em_steps, 30_000, 16, 8, "tied")
        | generated(em_steps, 50_000, 32, 10, "diag")
        | generated(em_steps, 50_000, 8, 10, "spherical")
        | measured(em_steps, "magic", 8)
        | measured(em_steps, "satimage", 6),
        error="−log-likelihood",
        target=25,
        first_call=first_call("GaussianMixture"),
    ),
    Suite(
        f"GaussianMixture, default fits from {len(SEEDS)} seeds",
        measured(mixture_fits, "old_faithful", 2, standardise=False)
        | measured(mixture_fits, "power_plant", 5, standardise=False)
        | measured(mixture_fits, "abalone", 4, standardise=False)
        | measured(mixture_fits, "satimage", 4, standardise=False)
        | generated(mixture_fits, 500, 4, 3)
        | generated(mixture_fits, 50_000, 8, 5, separation=12),
        error="−log-likelihood",
        target=3,
    ),
    Suite(
        f"BayesianGaussianMixture, {STEPS} steps",
        generated(variational_steps, 50_000, 3, 10)
        | generated(variational_steps, 20_000, 16, 10, separation=12)
        | measured(variational_steps, "magic", 8),
        error="−score",
        target=10,
    ),
    Suite(
        "GaussianMixture, EM steps with 20% of cells missing",
        generated(missing_cells, 100_000, 20, 5, separation=30)
        | generated(missing_cells, 100_000, 20, 8)
        | measured(missing_cells, "satimage", 6),
        error="imputation error",
        target=0.1,
    ),
    Suite(
        f"KMeans, default fits from {len(SEEDS)} seeds",
        generated(kmeans_fits, 300, 4, 3)
        | generated(kmeans_fits, 500_000, 2, 8)
        | generated(kmeans_fits, 200_000, 16, 16, separation=12)
        | generated(kmeans_fits, 30_000, 64, 10)
        | generated(kmeans_fits, 300, 300, 8, separation=12)
        | {"sms_spam, sparse, K = 10": partial(kmeans_fits, messages, 10)}
        | measured(kmeans_fits, "letter", 26)
        | measured(kmeans_fits, "casp_protein", 50)
        | measured(kmeans_fits, "shuttle", 7)
        | measured(kmeans_fits, "mnist_5k", 10, standardise=False),
        error="% of variance left",
        target=2,
        first_call=first_call("KMeans"),
    ),
    Suite(
        "KMeans, float32 and sparse rows",
        {
            "power_plant, float32, K = 5": partial(kmeans_fits, single_precision, 5),
            "a9a, sparse, K = 5": partial(kmeans_fits, census, 5),
        },
        error="% of variance left",
        target=1,
    ),
    Suite(
        "GaussianMixture, prediction",
        predictions("GaussianMixture", "predict_proba", "score")
        | predictions("GaussianMixture", "predict", "score_samples", shapes=[(100_000, 4)]),
        error="difference",
        target=10,
    ),
    Suite(
        "KMeans, prediction",
        predictions("KMeans", "predict", "transform", shapes=[(1, 8), (100_000, 4), (100_000, 32)]),
        error="difference",
        target=1,
    ),
]
