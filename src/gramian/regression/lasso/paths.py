"""lasso_path and enet_path."""

import warnings
from typing import Any

import numpy as np

from gramian.core import progress
from gramian.core.blas import serial_blas
from gramian.estimator import CertificateWarning
from gramian.regression.lasso.estimators import ElasticNet
from gramian.regression.lasso.parameters import check_alphas, check_effort, check_penalty
from gramian.regression.lasso.solve import Regression


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int = 100,
    alphas: Any = None,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    sample_weight: Any = None,
    penalty_weights: Any = None,
    max_iter: int = 1000,
    tol: float = 1e-4,
    selection: str = "cyclic",
    random_state: Any = None,
) -> tuple[Any, ...]:
    """`ElasticNet` without an intercept, for a decreasing sequence of alphas.

    Args:
        alphas: A list, or how many to space in equal ratios from the least alpha that keeps all
            penalised columns out down to `eps` times that. By default, `n_alphas` of them.
        coef_init: Coefficients to start from.
        return_n_iter: Whether to return the rounds taken for each alpha too.
        l1_ratio, positive, penalty_weights, max_iter: As for `ElasticNet`.
        precompute, Xy, copy_X, verbose, check_input, tol, selection, random_state: Accepted for
            scikit-learn's sake.

    Returns:
        The alphas, the coefficients (columns × alphas) and the duality gaps. A solution that
        cannot be certified raises a `CertificateWarning`.
    """
    X, y, weights = ElasticNet()._check_data(X, y, sample_weight, fitting=True, finite=False)
    if y[0].size > 1:
        raise ValueError(f"y has {y[0].size} targets, but a path is for one. Pass each in turn.")
    penalty = check_penalty(penalty_weights, X.shape[1], l1_ratio, positive)
    max_iter = check_effort(max_iter, tol, selection)
    count, listed = check_alphas(n_alphas if alphas is None else alphas, eps)
    start = None if coef_init is None else np.asarray(coef_init, dtype=np.float64).ravel()
    if start is not None and (len(start) != X.shape[1] or not np.isfinite(start).all()):
        raise ValueError(f"coef_init must be {X.shape[1]} finite numbers, one for each column.")

    with serial_blas(), progress.showing("path"):
        regression = Regression(X, y.ravel(), weights, False, count)
        alphas = regression.grid(penalty, count, eps) if listed is None else listed
        path = regression.solve(alphas, penalty, max_iter, start)
    if not path.certificate.ok:
        warnings.warn(f"The path is {path.certificate}", CertificateWarning, stacklevel=2)
    found = alphas, path.coefs.T.reshape(*y.shape[1:], -1, count), path.evidence.gap
    return (*found, path.n_iter.tolist()) if return_n_iter else found


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """`enet_path` with l1_ratio=1, and all its other options."""
    return enet_path(X, y, l1_ratio=1.0, **options)
