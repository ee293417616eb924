import numpy as np
from scipy.optimize import minimize


def blobs(rng, n, d=3, k=2):
    """Overlapping classes, with rows in no order."""
    y = rng.permutation(n) % k
    return rng.normal(size=(n, d)) + 2 * rng.normal(size=(k, d))[y] / np.sqrt(d), y


def reference_dual(K, target, lower, upper):
    """The maximum of targetᵀa − ½aᵀKa in the box with Σa = 0, by SciPy's general solver."""
    return minimize(
        lambda a: (a @ K @ a / 2 - target @ a, K @ a - target),
        np.zeros(len(K)),
        jac=True,
        method="SLSQP",
        bounds=np.c_[lower, upper],
        constraints={"type": "eq", "fun": np.sum, "jac": np.ones_like},
        options={"ftol": 1e-15, "maxiter": 1000},
    ).x
