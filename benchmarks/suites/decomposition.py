"""PCA: fits of tall, wide and square tables, small inputs, and scores."""

from functools import partial

import numpy as np
from sklearn import datasets, decomposition

from benchmarks.harness import Contest, Suite
from benchmarks.inputs import peer, table
from gramian import PCA

INTELEX_COLUMNS = 2500  # it forms the d × d covariance whatever the number of rows


def generated(n, d, decay=0.5, dtype=np.float64):
    """Noise plus 50 factors whose strengths fall as a power; with no `decay`, noise alone."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d)) + rng.uniform(-3, 3, d)
    if decay:
        strengths = np.arange(1.0, 51) ** -decay
        X += rng.standard_normal((n, 50)) * strengths @ rng.standard_normal((50, d))
    return X.astype(dtype)


def real(name):
    return table(name)[0]


def libraries(n_columns):
    intelex = peer("sklearnex.decomposition.PCA") if n_columns <= INTELEX_COLUMNS else None
    return {"gramian": PCA, "scikit-learn": decomposition.PCA, "intelex": intelex}


def centred(X):
    return X - X.mean(axis=0, dtype=np.float64)


def fitting(build, k):
    X = build()

    def residual(model):
        """The largest ‖Cv − λv‖ / λ, over the axes whose variance float64 can check this way."""
        variances = model.explained_variance_.astype(np.float64)
        checked = variances > 1e-8 * variances[0]
        A, V, variances = centred(X), model.components_[checked].T, variances[checked]
        errors = A.T @ (A @ V) / (len(X) - 1) - V * variances
        return np.max(np.linalg.norm(errors, axis=0) / variances)

    contenders = {
        name: kind and (lambda kind=kind: kind(k, random_state=0).fit(X))
        for name, kind in libraries(X.shape[1]).items()
    }
    return Contest(contenders, residual)


def transforming(build, k, rows=None):
    X = build()
    new = X[:rows]

    def contender(kind):
        model = kind(k, random_state=0).fit(X[:5000])
        return lambda: (model, model.transform(new))

    def error(result):
        model, T = result
        exact = (new - model.mean_.astype(np.float64)) @ model.components_.T
        return np.abs(T - exact).max() / np.abs(exact).max()

    kinds = libraries(X.shape[1])
    return Contest({name: kind and contender(kind) for name, kind in kinds.items()}, error)


def cases(contest, inputs):
    return {name: partial(contest, *arguments) for name, arguments in inputs.items()}


TOP_K = {
    "tall 1,000,000 × 20, k = 5": (partial(generated, 1_000_000, 20), 5),
    "tall 200,000 × 100, k = 10": (partial(generated, 200_000, 100), 10),
    "tall 200,000 × 100, float32, k = 10": (partial(generated, 200_000, 100, 0.5, np.float32), 10),
    "tall 20,000 × 500, k = 10": (partial(generated, 20_000, 500), 10),
    "tall a9a, k = 10": (partial(real, "a9a"), 10),
    "tall casp_protein, k = 5": (partial(real, "casp_protein"), 5),
    "tall mnist_5k, k = 50": (partial(real, "mnist_5k"), 50),
    "square 1,000 × 1,000, k = 20": (partial(generated, 1000, 1000), 20),
    "square 2,000 × 2,000, noise alone, k = 10": (partial(generated, 2000, 2000, 0), 10),
    "square 3,000 × 3,000, k = 10": (partial(generated, 3000, 3000), 10),
    "wide 500 × 20,000, k = 10": (partial(generated, 500, 20_000), 10),
    "wide 2,000 × 6,000, k = 5": (partial(generated, 2000, 6000), 5),
    "wide leukemia, k = 5": (partial(real, "leukemia"), 5),
}
OTHER_FITS = {
    "iris, k = 2": (lambda: datasets.load_iris().data, 2),
    "wine, all": (lambda: datasets.load_wine().data, None),
    "breast cancer, all": (lambda: datasets.load_breast_cancer().data, None),
    "digits, all": (lambda: datasets.load_digits().data, None),
    "a9a, all": (partial(real, "a9a"), None),
    "mnist_5k, 95%": (partial(real, "mnist_5k"), 0.95),
    "mnist_5k, all": (partial(real, "mnist_5k"), None),
    "leukemia, all": (partial(real, "leukemia"), None),
    "300 × 5,000, all": (partial(generated, 300, 5000), None),
    "600 × 600, all": (partial(generated, 600, 600), None),
}
TRANSFORMS = {
    "one row of 20, k = 5": (partial(generated, 1000, 20), 5, 1),
    "one row of 784, k = 50": (partial(real, "mnist_5k"), 50, 1),
    "1,000,000 × 20, k = 5": (partial(generated, 1_000_000, 20), 5),
    "200,000 × 100, k = 10": (partial(generated, 200_000, 100), 10),
    "200,000 × 100, float32, k = 10": (partial(generated, 200_000, 100, 0.5, np.float32), 10),
    "20,000 × 500, all": (partial(generated, 20_000, 500), None),
    "mnist_5k, k = 50": (partial(real, "mnist_5k"), 50),
    "500 × 20,000, k = 10": (partial(generated, 500, 20_000), 10),
}
FIRST_CALL = (
    "import numpy as np; from gramian import PCA",
    "X = np.random.default_rng(0).normal(size=(3000, 300))\n"
    "for table in (X[:, :20], X, X.T): PCA(5).fit_transform(table)",
)

SUITES = [
    Suite("PCA, top k", cases(fitting, TOP_K), "eigen-residual", 2, first_call=FIRST_CALL),
    Suite(
        "PCA, small tables and whole spectra",
        cases(fitting, OTHER_FITS),
        "eigen-residual",
        1,
        against=("scikit-learn",),
    ),
    Suite(
        "PCA.transform",
        cases(transforming, TRANSFORMS),
        "relative error",
        1,
        against=("scikit-learn",),
    ),
]
