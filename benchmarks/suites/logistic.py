"""LogisticRegression, with every library given the same bound on the gradient.

Each input names the solvers of scikit-learn and of intelex that get there soonest.
"""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_svmlight_file

import gramian
from benchmarks.harness import Contest, Suite
from benchmarks.inputs import data_folder, peer, table


def labelled(X, n_classes):
    rng = np.random.default_rng(1)
    scores = X @ rng.normal(size=(X.shape[1], n_classes))
    scores = 1.5 * (scores - scores.mean(0)) / scores.std(0)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def dense(n, d, n_classes=2):
    X = np.random.default_rng(0).standard_normal((n, d))
    X[:, 1:] += 0.7 * X[:, :-1]
    return labelled(X, n_classes)


def scattered(n, d, fill):
    return labelled(sparse.random(n, d, fill, "csr", rng=0), 2)


def real(name, standardise=False, form=np.asarray):
    X, y = table(name, standardise=standardise)
    return form(X), np.unique(y, return_inverse=True)[1]


def messages():
    X, y = load_svmlight_file(data_folder() / "tables" / "sms_spam.svmlight")
    return sparse.csr_matrix((X.data, X.nonzero()), X.shape), y


def digits():
    X, y = real("mnist_5k")
    return X / 255, y


CHOLESKY, CG, LBFGS = "newton-cholesky", "newton-cg", "lbfgs"
INPUTS = {
    "1,000,000 × 20": (partial(dense, 1_000_000, 20), CHOLESKY, LBFGS),
    "200,000 × 100": (partial(dense, 200_000, 100), CHOLESKY, LBFGS),
    "10,000 × 1,000": (partial(dense, 10_000, 1000), CG, LBFGS),
    "400 × 20,000": (partial(dense, 400, 20_000), LBFGS, CG),
    "100,000 × 30, 5 classes": (partial(dense, 100_000, 30, 5), CG, LBFGS),
    "sparse 100,000 × 20,000": (partial(scattered, 100_000, 20_000, 0.001), CG, None),
    "magic, raw units": (partial(real, "magic"), CHOLESKY, None),
    "spambase, raw units": (partial(real, "spambase"), CHOLESKY, None),
    "a9a, sparse": (partial(real, "a9a", form=sparse.csr_matrix), CHOLESKY, None),
    "sms_spam, sparse": (messages, CG, None),
    "leukemia, 38 × 3,051": (partial(real, "leukemia"), CG, CG),
    "letter, 26 classes": (partial(real, "letter", standardise=True), CG, CG),
    "mnist_5k, 10 classes": (digits, CG, CG),
}
L1_INPUTS = {
    "100,000 × 50": partial(dense, 100_000, 50),
    "spambase": partial(real, "spambase", standardise=True),
    "sms_spam, sparse": messages,
    "leukemia, 38 × 3,051": partial(real, "leukemia"),
}


def gradient_norm(X, y, l1_ratio, model, C=1.0):
    """The largest entry of the least subgradient of the mean objective."""
    W = model.coef_
    residuals = (model.predict_proba(X) - (y[:, None] == model.classes_))[:, -len(W) :]
    slope = C * residuals.T @ X + (1 - l1_ratio) * W
    off = np.where(W == 0, np.abs(slope) - l1_ratio, np.abs(slope + l1_ratio * np.sign(W)))
    return max(off.max(), C * np.abs(residuals.sum(0)).max()) / (C * len(y))


def contest(make, solver, intelex_solver):
    X, y = make()
    intelex = intelex_solver and peer("sklearnex.linear_model.LogisticRegression")
    options = {"tol": 1e-8, "max_iter": 2000}
    models = {
        "gramian": gramian.LogisticRegression(),
        "scikit-learn": linear_model.LogisticRegression(solver=solver, **options),
        "intelex": intelex and intelex(solver=intelex_solver, **options),
    }
    fits = {name: model and partial(model.fit, X, y) for name, model in models.items()}
    return Contest(fits, partial(gradient_norm, X, y, 0.0))


def l1_contest(make, C=1.0):
    X, y = make()
    # liblinear penalises the intercept, less so the larger intercept_scaling is.
    options = {"solver": "liblinear", "tol": 1e-8, "intercept_scaling": 100, "random_state": 0}
    fits = {
        "gramian": partial(gramian.LogisticRegression(C=C, l1_ratio=1).fit, X, y),
        "scikit-learn": partial(
            linear_model.LogisticRegression(C=C, l1_ratio=1, **options).fit, X, y
        ),
    }
    return Contest(fits, partial(gradient_norm, X, y, 1.0, C=C))


def elastic_contest(make, C):
    """saga is the only peer, and stops at its default of 100 passes."""
    X, y = make()
    options = {"C": C, "l1_ratio": 0.5}
    models = {
        "gramian": gramian.LogisticRegression(**options),
        "scikit-learn": linear_model.LogisticRegression(solver="saga", random_state=0, **options),
    }
    fits = {name: partial(model.fit, X, y) for name, model in models.items()}
    return Contest(fits, partial(gradient_norm, X, y, 0.5, C=C))


def default_contest(make):
    """scikit-learn stops at its own, far looser, tolerance."""
    X, y = make()
    models = {"gramian": gramian, "scikit-learn": linear_model}
    fits = {name: partial(found.LogisticRegression().fit, X, y) for name, found in models.items()}
    return Contest(fits, partial(gradient_norm, X, y, 0.0))


FIRST_CALL = (
    "import numpy as np; from gramian import LogisticRegression",
    "X = np.random.rand(2000, 9); LogisticRegression().fit(X, X[:, 0] > 0.5).predict(X)",
)
SUITES = [
    Suite(
        "LogisticRegression",
        {case: partial(contest, *made) for case, made in INPUTS.items()},
        error="gradient norm",
        target=2,
        first_call=FIRST_CALL,
    ),
    Suite(
        "L1 penalty",
        {case: partial(l1_contest, make) for case, make in L1_INPUTS.items()},
        error="gradient norm",
        target=2,
    ),
    Suite(
        "Faint L1 penalty",
        {
            "300 × 3,000, C = 10,000": partial(l1_contest, partial(dense, 300, 3000), 1e4),
            "colon, raw units, C = 100": partial(l1_contest, partial(real, "colon"), 100),
            "sms_spam, sparse, C = 100": partial(l1_contest, messages, 100),
        },
        error="gradient norm",
        target=1,
    ),
    Suite(
        "Elastic net",
        {f"sms_spam, sparse, C = {C}": partial(elastic_contest, messages, C) for C in (1, 10)},
        error="gradient norm",
        target=2,
    ),
    Suite(
        "Square tables, default against default",
        {f"{n} × {n}": partial(default_contest, partial(dense, n, n)) for n in (100, 300)},
        error="gradient norm",
        target=1,
    ),
]
