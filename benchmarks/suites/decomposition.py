"""PCA and its relatives: dense, sparse, incomplete and streamed tables."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn import datasets, decomposition

from benchmarks.harness import Contest, Suite
from benchmarks.inputs import data_folder, peer, table
from gramian import PCA, FactorAnalysis, KernelPCA, ProbabilisticPCA, TruncatedSVD

INTELEX_COLUMNS = 2500  # it forms the d × d covariance whatever the number of rows


def generated(n, d, decay=0.5, dtype=np.float64):
    """Noise plus 50 factors whose strengths fall as a power; with no `decay`, noise alone."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d)) + rng.uniform(-3, 3, d)
    if decay:
        strengths = np.arange(1.0, 51) ** -decay
        X += rng.standard_normal((n, 50)) * strengths @ rng.standard_normal((50, d))
    return X.astype(dtype)


def ill_conditioned(n, decades):
    """A square table whose singular values fall evenly over so many powers of ten."""
    U, V = np.linalg.qr(np.random.default_rng(0).standard_normal((2, n, n)))[0]
    return U * np.logspace(0, -decades, n) @ V


def real(name):
    return table(name)[0]


def words(n, d, per_row):
    """Counts of words with Zipf's frequencies, in documents on 30 topics."""
    rng = np.random.default_rng(0)
    ranks = (d ** rng.random((n, per_row))).astype(int)
    topics = (30 ** rng.random((n, 1))).astype(int) * (rng.random((n, per_row)) < 0.5)
    places = np.repeat(np.arange(n), per_row), ((ranks + 397 * topics) % d).ravel()
    return sparse.csr_array((np.ones(n * per_row), places), shape=(n, d))


def messages():
    return datasets.load_svmlight_file(data_folder() / "tables" / "sms_spam.svmlight")[0]


def libraries(n_columns):
    intelex = peer("sklearnex.decomposition.PCA") if n_columns <= INTELEX_COLUMNS else None
    return {"gramian": PCA, "scikit-learn": decomposition.PCA, "intelex": intelex}


def residual(X, mean, V, squares):
    """The largest ‖Sv − λv‖ / λ, over the axes whose variance float64 can check this way."""
    checked = squares > 1e-8 * squares[0]
    V, squares = V[checked].T.astype(np.float64), squares[checked]
    T = X @ V - mean @ V
    errors = X.T @ T - np.outer(mean, T.sum(axis=0)) - V * squares
    return np.max(np.linalg.norm(errors, axis=0) / squares)


def pca_residual(X, model):
    mean = np.asarray(X.mean(axis=0, dtype=np.float64)).ravel()
    squares = model.explained_variance_.astype(np.float64) * (X.shape[0] - 1)
    return residual(X, mean, model.components_, squares)


def fitting(build, k, exact_solver="auto"):
    """Where the peers' default is the randomised solver, which stops at 1 to 4 digits, they are
    given their fastest exact one. That default is shown too, but is not the rival."""
    X = build()
    contenders = {
        name: kind and partial(kind(k, svd_solver=exact_solver, random_state=0).fit, X)
        for name, kind in libraries(X.shape[1]).items()
    }
    contenders["gramian"] = partial(PCA(k).fit, X)
    if exact_solver != "auto":
        contenders["scikit-learn, rough"] = partial(decomposition.PCA(k, random_state=0).fit, X)
    if (
        exact_solver == "arpack" or sparse.issparse(X) or not isinstance(k, int)
    ):  # not intelex's own
        contenders["intelex"] = None
    return Contest(contenders, partial(pca_residual, X))


def truncating(build, k):
    X = build()
    contenders = {
        "gramian": partial(TruncatedSVD(k).fit, X),
        "scikit-learn": partial(decomposition.TruncatedSVD(k, algorithm="arpack").fit, X),
        "scikit-learn, rough": partial(decomposition.TruncatedSVD(k, random_state=0).fit, X),
    }
    origin = np.zeros(X.shape[1])
    return Contest(contenders, lambda m: residual(X, origin, m.components_, m.singular_values_**2))


def streaming(n, d, batch, k):
    """IncrementalPCA is exact only if it keeps every axis."""
    X = generated(n, d)

    def feed(kind, count):
        model = kind(count)
        for start in range(0, n, batch):
            model.partial_fit(X[start : start + batch])
        return model

    contenders = {
        "gramian": partial(feed, PCA, k),
        "scikit-learn": partial(feed, decomposition.IncrementalPCA, None),
    }
    return Contest(contenders, partial(pca_residual, X))


def imputing(n, d, k):
    """The rival is the one-pass fit of the complete table, repeated for each pass of EM."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, k)) @ rng.normal(size=(k, d)) + rng.normal(0, 0.3, (n, d))
    holed = np.where(hidden := rng.random((n, d)) < 0.2, np.nan, X)
    passes = PCA(k).fit(holed).n_iter_

    def error(model):
        misses = (model.impute(holed) - X)[hidden], (np.nanmean(holed, axis=0) - X)[hidden]
        return np.linalg.norm(misses[0]) / np.linalg.norm(misses[1])

    contenders = {
        "gramian": partial(PCA(k).fit, holed),
        "as many complete fits": lambda: [PCA(k).fit(X) for _ in range(passes)].pop(),
    }
    return Contest(contenders, error)


def likelihood(ours, theirs, build, k):
    X = build()

    def contender(kind):
        return lambda: kind(k).fit(X).score(X)

    return Contest({"gramian": contender(ours), "scikit-learn": contender(theirs)}, np.negative)


def kernel_fitting(name, n, k, kernel, inverse=False):
    X = table(name, standardise=True)[0]
    X, new = X[:n], X[-1000:]
    options = {"kernel": kernel, "fit_inverse_transform": inverse, "random_state": 0}

    def run(kind, **more):
        model = kind(k, **options, **more).fit(X)
        T = model.transform(new)
        return model, model.inverse_transform(T) if inverse else T

    def error(result):
        """The scores of the fitted rows are √λ times the eigenvectors."""
        model = result[0]
        want = model.eigenvectors_[:200] * np.sqrt(model.eigenvalues_)
        return np.abs(model.transform(X[:200]) - want).max() / np.abs(want).max()

    contenders = {
        "gramian": partial(run, KernelPCA),
        "scikit-learn": partial(run, decomposition.KernelPCA, eigen_solver="arpack"),
    }
    return Contest(contenders, error)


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

    return Contest({"gramian": contender(PCA), "scikit-learn": contender(decomposition.PCA)}, error)


def cases(contest, inputs):
    return {name: partial(contest, *arguments) for name, arguments in inputs.items()}


TOP_K = {
    "tall 1,000,000 × 20, k = 5": (partial(generated, 1_000_000, 20), 5),
    "tall 200,000 × 100, k = 10": (partial(generated, 200_000, 100), 10),
    "tall 200,000 × 100, float32, k = 10": (partial(generated, 200_000, 100, 0.5, np.float32), 10),
    "tall 20,000 × 500, k = 10": (partial(generated, 20_000, 500), 10),
    "tall a9a, k = 10": (partial(real, "a9a"), 10),
    "tall casp_protein, k = 5": (partial(real, "casp_protein"), 5),
    "tall mnist_5k, k = 50": (partial(real, "mnist_5k"), 50, "covariance_eigh"),
    "square 1,000 × 1,000, k = 20": (partial(generated, 1000, 1000), 20, "arpack"),
    "square 2,000 × 2,000, noise alone, k = 10": (partial(generated, 2000, 2000, 0), 10, "arpack"),
    "square 3,000 × 3,000, k = 10": (partial(generated, 3000, 3000), 10, "arpack"),
    "wide 500 × 20,000, k = 10": (partial(generated, 500, 20_000), 10, "arpack"),
    "wide 2,000 × 6,000, k = 5": (partial(generated, 2000, 6000), 5, "arpack"),
    "wide 2,000 × 3,000 in column order, k = 10": (
        lambda: np.asfortranarray(generated(2000, 3000)),
        10,
        "arpack",
    ),
    "wide leukemia, k = 5": (partial(real, "leukemia"), 5, "arpack"),
}
OTHER_FITS = {
    "iris, k = 2": (lambda: datasets.load_iris().data, 2),
    "breast cancer, all": (lambda: datasets.load_breast_cancer().data, None),
    "a9a, all": (partial(real, "a9a"), None),
    "mnist_5k, 95%": (partial(real, "mnist_5k"), 0.95),
    "mnist_5k, all": (partial(real, "mnist_5k"), None),
    "300 × 5,000, all": (partial(generated, 300, 5000), None),
    "300 × 300 of condition 10⁴, all": (partial(ill_conditioned, 300, 4), None),
    "300 × 300 of condition 10⁸, all": (partial(ill_conditioned, 300, 8), None),
}
TRANSFORMS = {
    "one row of 20, k = 5": (partial(generated, 1000, 20), 5, 1),
    "1,000,000 × 20, k = 5": (partial(generated, 1_000_000, 20), 5),
    "200,000 × 100, float32, k = 10": (partial(generated, 200_000, 100, 0.5, np.float32), 10),
    "mnist_5k, k = 50": (partial(real, "mnist_5k"), 50),
    "500 × 20,000, k = 10": (partial(generated, 500, 20_000), 10),
}
SPARSE = {
    "sms_spam, k = 10": (messages, 10),
    "sms_spam, k = 100": (messages, 100),
    "50,000 × 20,000, 50 a row, k = 20": (partial(words, 50_000, 20_000, 50), 20),
    "5,000 × 50,000, 200 a row, k = 5": (partial(words, 5000, 50_000, 200), 5),
    "a9a, k = 10": (lambda: sparse.csr_array(real("a9a")), 10),
}
DENSE = {
    "dense 100,000 × 100, k = 10": (partial(generated, 100_000, 100), 10),
    "dense mnist_5k, k = 30": (partial(real, "mnist_5k"), 30),
}
STREAMS = {
    "5,000 × 20 by 100, k = 5": (5000, 20, 100, 5),
    "500,000 × 20 by 10,000, k = 5": (500_000, 20, 10_000, 5),
    "30,000 × 100 by 1,000, k = 10": (30_000, 100, 1000, 10),
    "100,000 × 100 by 20,000, all": (100_000, 100, 20_000, None),
    "15,000 × 500 by 2,500, k = 10": (15_000, 500, 2500, 10),
}
INCOMPLETE = {"100,000 × 20, k = 3": (100_000, 20, 3), "100,000 × 20, k = 5": (100_000, 20, 5)}
LIKELIHOODS = {
    "wine, k = 3": (lambda: datasets.load_wine().data, 3),
    "breast cancer, k = 5": (lambda: datasets.load_breast_cancer().data, 5),
    "satimage, k = 6": (partial(real, "satimage"), 6),
    "50,000 × 100, k = 10": (partial(generated, 50_000, 100), 10),
    "5,000 × 500, k = 10": (partial(generated, 5000, 500), 10),
    "200 × 2,000, k = 5": (partial(generated, 200, 2000), 5),
}
KERNELS = {
    "pendigits 500, rbf, k = 2": ("pendigits", 500, 2, "rbf"),
    "magic 5,000, rbf, k = 5": ("magic", 5000, 5, "rbf"),
    "letter 3,000, poly, k = 30": ("letter", 3000, 30, "poly"),
    "mnist_5k 3,000, rbf, k = 10": ("mnist_5k", 3000, 10, "rbf"),
    "satimage 3,000, linear, k = 5": ("satimage", 3000, 5, "linear"),
    "pendigits 2,000, rbf, k = 8, and back": ("pendigits", 2000, 8, "rbf", True),
}
FIRST_CALL = (
    "import numpy as np; from gramian import PCA",
    "X = np.random.default_rng(0).normal(size=(3000, 300))\n"
    "for table in (X[:, :20], X, X.T): PCA(5).fit_transform(table)\n"
    "PCA(2).fit_transform(np.where(X > 2, np.nan, X)[:200, :10])",
)


def against_scikit_learn(name, contest, inputs, error, target):
    return Suite(name, cases(contest, inputs), error, target, against=("scikit-learn",))


probabilistic = partial(likelihood, ProbabilisticPCA, decomposition.PCA)
factors = partial(likelihood, FactorAnalysis, decomposition.FactorAnalysis)
EXACT_PEERS = ("scikit-learn", "intelex")

SUITES = [
    Suite("PCA, top k", cases(fitting, TOP_K), "eigen-residual", 3, EXACT_PEERS, FIRST_CALL),
    against_scikit_learn(
        "PCA, small tables and whole spectra", fitting, OTHER_FITS, "eigen-residual", 1
    ),
    against_scikit_learn("PCA.transform", transforming, TRANSFORMS, "relative error", 1),
    against_scikit_learn("PCA, sparse", fitting, SPARSE, "eigen-residual", 2),
    against_scikit_learn("PCA.partial_fit", streaming, STREAMS, "eigen-residual", 5),
    Suite("PCA, 20% missing", cases(imputing, INCOMPLETE), "error / that of column means", 0.1),
    against_scikit_learn("TruncatedSVD", truncating, SPARSE | DENSE, "eigen-residual", 2),
    against_scikit_learn(
        "ProbabilisticPCA, fit and score", probabilistic, LIKELIHOODS, "−log-likelihood", 2
    ),
    against_scikit_learn(
        "FactorAnalysis, fit and score", factors, LIKELIHOODS, "−log-likelihood", 2
    ),
    against_scikit_learn(
        "KernelPCA, fit and transform", kernel_fitting, KERNELS, "relative error", 2
    ),
]
