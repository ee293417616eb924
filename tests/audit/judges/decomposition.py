"""Principal axes against exact eigenpairs, and factor models against their exact gradients."""

import mpmath as mp
import numpy as np
from scipy import sparse

from gramian import PCA, FactorAnalysis, KernelPCA, ProbabilisticPCA, TruncatedSVD
from tests.audit.tables import hard_table, hard_weights

EPS = np.finfo(float).eps
AXES, STATIONARY = 1e-7, 1e-5  # ten times the tolerances, which hold entry by entry
exact = np.frompyfunc(lambda x: mp.mpf(float(x)), 1, 1)


def _array(matrix):
    return np.array(matrix.tolist(), object)


def _inverse(A):
    return _array(mp.inverse(mp.matrix(A.tolist())))


def _eigenpairs(S):
    values, U = mp.eigsy(mp.matrix(S.tolist()))
    return _array(values)[::-1, 0], _array(U).T[::-1]


def _worst(*pairs):
    """The largest |error| / allowed; infinite if any is NaN."""
    ratios = [np.ravel(abs(error) / (allowed + 1e-300)).astype(float) for error, allowed in pairs]
    return np.nan_to_num(np.concatenate(ratios), nan=np.inf).max(initial=0)


def _table(rng, large=0.0, **shape):
    """A table in either precision and order, and its weights. Some are large enough for Lanczos."""
    if rng.random() < large:
        shape = {"rows": (256, 330), "columns": (256, 330), "groups": 6}
    elif not shape:
        shape = {"rows": (3, 7), "columns": (4, 7)} if rng.random() < 0.25 else {}
    X = hard_table(rng, **shape)[0]
    X = X.astype(np.float32 if rng.random() < 0.2 else float, order=rng.choice(["C", "F"]))
    return X, hard_weights(rng, len(X))


def _kept(X, weights):
    return (X, np.ones(len(X))) if weights is None else (X[weights > 0], weights[weights > 0])


def _count(rng, X, weights):
    most = min(_kept(X, weights)[0].shape)
    return int(rng.integers(1, most // 12 if most > 100 else most, endpoint=True))


def _divisor(w, ddof):
    return w.sum() - ddof * (w @ np.minimum(w, 1)) / w.sum()


def _spectrum(X, w, centred, ddof):
    """The mean, and all variances and axes. Those of a large table come from LAPACK's SVD of rows
    centred in extended precision, and the last value returned is its error in a deviation."""
    is_large = X.shape[1] > 100
    X, w = (np.longdouble(a) if is_large else exact(a) for a in (X, w))
    A = X - X[0] * centred
    offset = w @ A / w.sum() * centred
    A, share = A - offset, w / _divisor(w, ddof)
    if not is_large:
        values, U = _eigenpairs(A.T * share @ A)
        return X[0] * centred + offset, np.maximum(values, 0), U, 0.0
    _, deviations, U = np.linalg.svd((A * share[:, None] ** 0.5).astype(float), False)
    return X[0] * centred + offset, deviations**2, U, 16 * EPS * deviations[0]


@mp.workdps(120)
def axes_error(X, weights, stated, centred=True, ddof=1):
    """Right: the deviations are the leading ones to 10⁻⁷ of each, and the part of axis i along the
    true axis j, times their gap in variance, is under 10⁻⁷·σᵢ·max(σᵢ, σⱼ). Both may also be off by
    128 roundings of the columns that an axis draws on. An axis may be left out or called null if
    four roundings of the cells as given explain its spread. The axes are orthonormal, and the mean
    and the variance left out are right, to 10⁻⁷."""
    (X, w), (mean, V, variances, rest) = _kept(X, weights), stated
    true_mean, values, U, slack = _spectrum(X, w, centred, ddof)
    cosines = ((V if slack else exact(V)) @ U.T).astype(float)
    true, U, sigma = values.astype(float) ** 0.5, U.astype(float), variances**0.5
    spreads = np.sqrt(true**2 @ U**2)
    as_given = np.hypot(spreads, true_mean.astype(float) * (w.sum() / _divisor(w, ddof)) ** 0.5)
    as_given *= 4 * np.finfo(X.dtype).eps * (spreads > 0)

    def arithmetic(axes):
        return 128 * EPS * abs(axes) @ spreads + slack + 1e-50 * true[0]

    def null_level(axes):
        return arithmetic(axes) + np.sqrt(axes**2 @ as_given**2)

    noise, own_noise, null = arithmetic(U), arithmetic(V), null_level(U)
    found, left, errors = np.count_nonzero(sigma), [], []
    for j in range(len(true)):
        i = j - len(left)
        if i < found:
            error = sigma[i] - true[j], AXES * true[j] + max(noise[j], own_noise[i])
            if _worst(error) <= 1 or true[j] > null[j]:
                errors.append(error)
                continue
        left.append(j)
    if len(errors) < found:
        return np.inf
    if found < len(sigma):
        columns = U[left].T @ U[left]  # each column's part in the axes that are called null
        errors.append((true[left], null[left]))
        errors.append((np.sqrt(U[left].T ** 2 @ true[left] ** 2), null_level(columns)))
    s, own_noise = sigma[:found, None], own_noise[:found, None]
    allowed = AXES * s * np.maximum(s, true) + own_noise * (true + s) + noise * s
    errors.append(
        (cosines[:found] * (s**2 - true**2), allowed + (true <= null) * true * (true + s))
    )
    errors.append((V @ V.T - np.eye(len(V)), AXES))
    errors.append((mean - true_mean, AXES * spreads + 8 * EPS * abs(mean)))
    if rest is not None:
        omitted = np.linalg.norm(true[left])
        errors.append((rest**0.5 - omitted, AXES * omitted + np.linalg.norm(null[left])))
    return _worst(*errors)


def _principal_error(model, X, weights):
    ddof, (k, d) = int(isinstance(model, PCA)), model.components_.shape
    rows, w = _kept(X, weights)
    most = min(d, max(len(rows), round(w.sum() ** 2 / (w @ np.minimum(w, 1))))) if ddof else d
    rest = model.noise_variance_ * max(most - k, 1)
    stated = model.mean_, model.components_, model.explained_variance_, rest
    return axes_error(X, weights, stated, ddof=ddof)


def _wanted(rng, X, weights):
    count = _count(rng, X, weights)
    return count if X.shape[1] > 100 else (count, count, None, 0.99)[rng.integers(4)]


def _thinned(rng, X):
    X = np.where(rng.random(X.shape) < rng.uniform(0, 1.3, X.shape[1]), X, 0)
    return X, sparse.csr_array(X)


def complete(kind, form=lambda rng, X: (X, X)):
    def judge(rng):
        X, weights = _table(rng, large=0.15)
        X, given = form(rng, X)
        model = kind(_wanted(rng, X, weights)).fit(given, sample_weight=weights)
        return model, lambda: _principal_error(model, X, weights)

    return judge


def streamed(rng):
    X, weights = _table(rng, large=0.05)
    model = PCA(_wanted(rng, X, weights))
    for rows in np.split(np.arange(len(X)), np.unique(rng.integers(1, len(X), 4))):
        if weights is None or weights[rows].any():
            model.partial_fit(X[rows], sample_weight=None if weights is None else weights[rows])
    return model, lambda: _principal_error(model, X, weights)


def truncated(rng):
    X, weights = _table(rng, large=0.15)
    X, given = _thinned(rng, X) if rng.random() < 0.4 else (X, X)
    model = TruncatedSVD(_count(rng, X, weights)).fit(given, sample_weight=weights)

    def error():
        variances = model.singular_values_**2 / _kept(X, weights)[1].sum()
        stated = np.zeros(X.shape[1]), model.components_, variances, None
        return axes_error(X, weights, stated, centred=False, ddof=0)

    return model, error


def _supported_rank(seen, w):
    """The most factors that leave 1.5 cells a loading to spare; at least 1."""
    d, rank = seen.shape[1], 0
    while rank < d and w @ np.maximum(seen.sum(1) - rank, 0) >= 1.5 * (rank + 1) * (d - rank):
        rank += 1
    return min(max(rank - 1, 1), d - 1)


@mp.workdps(80)
def incomplete_error(model, X, weights):
    """Right: on the stated objective, the exact EM step moves the covariance and the mean by under
    10⁻⁵, relative to the variances concerned. As that step is short when there is little noise, the
    factors must also have the mean and covariance that a stationary point gives them, to 10⁻⁵."""
    X, w = _kept(X, weights)
    X, w = X[rows := ~np.isnan(X).all(axis=1)], w[rows]
    seen, d, n = ~np.isnan(X), X.shape[1], w.sum() ** 2 / (w @ np.minimum(w, 1))
    w, scale = w / w.sum() * n, 1 - isinstance(model, PCA) / n
    k, counts = min(model.n_components_, _supported_rank(seen, w)), exact(w) @ seen
    Y = (exact(np.nan_to_num(X)) - exact(model.mean_)) * seen
    spreads = w @ ((Y - w @ Y / counts) * seen) ** 2 / counts
    live = spreads[spreads > 1e-100 * spreads.max()]
    if not (k and len(live)):
        return 0.0 if k == 0 or model.explained_variance_.max() < 1e-7 else np.inf
    spreads, variances = np.where(spreads < live.min(), 0, spreads), model.explained_variance_
    rest = variances[k:].sum() + model.noise_variance_ * (d - len(variances))
    floor, noise = 1e-8 * live.min(), mp.mpf(rest * scale / (d - k))
    V, strong = exact(model.components_[:k]), exact(variances[:k] * scale)
    prior = 10 * k * (1 - counts / n) / np.maximum(spreads, live.mean())

    def folded(W, factor):
        pulls, U = _eigenpairs(W * prior @ W.T / n)
        return U.T * factor(np.maximum(pulls, 0)) ** 0.5 @ U @ W

    W = V * np.maximum(strong - noise, 0)[:, None] ** 0.5
    W, psi = folded(W, lambda p: 2 / (1 + (1 + 4 * p) ** 0.5)), noise + 1e-8 * spreads
    padded, moments, cross, squares = np.vstack([W, np.zeros(d)]), [], 0, 0
    for y, mask, weight in zip(Y, seen, w, strict=True):
        covariance = np.zeros((k + 1, k + 1), object)
        covariance[:k, :k] = _inverse(np.eye(k) + W * (mask / psi) @ W.T)
        z = np.append(covariance[:k, :k] @ (W @ (y / psi)), 1)
        moments.append((covariance + np.outer(z, z)) * weight)
        cross = cross + np.outer(z * weight, y)
        squares += ((y - z @ padded) ** 2 + (covariance @ padded * padded).sum(0)) * mask * weight
    moments, ridge = np.array(moments), np.diag(np.arange(k + 1) < k)
    systems = (moments[seen[:, j]].sum(0) + ridge * prior[j] * psi[j] for j in range(d))
    after = np.array([_inverse(A) @ b for A, b in zip(systems, cross.T, strict=True)]).T
    change = ((squares - counts * psi) / psi**2).sum() / (counts / psi**2).sum()

    before, moved = (folded(M, lambda p: 1 + p) for M in (W, after[:k]))
    image = V @ (moved.T @ moved - before.T @ before)
    sizes = (strong + floor + 1e-8 * V**2 @ spreads) ** 0.5
    factors, slack = moments.sum(0) / n, 8 * EPS * abs(model.mean_)
    mean_allowed = STATIONARY * (spreads + noise) ** 0.5 + slack
    return _worst(
        (image @ V.T, STATIONARY * np.outer(sizes, sizes)),
        (image - image @ V.T @ V, STATIONARY * sizes[:, None] ** 2),
        (max(noise + change, floor) - noise, STATIONARY * noise),
        (after[k], mean_allowed),
        (factors[k, :k] @ W, mean_allowed),
        (
            V @ W.T @ (factors[:k, :k] - np.eye(k) - W * prior @ W.T / n) @ W @ V.T,
            STATIONARY * np.outer(sizes, sizes),
        ),
    )


def incomplete(rng):
    X, weights = _table(rng, rows=(8, 24), columns=(2, 5))
    holes = rng.random(X.shape) < rng.choice([0.05, 0.2, 0.4])
    holes[:2], holes[1, 0] = False, True
    X[holes] = np.nan
    kind = (PCA, ProbabilisticPCA)[rng.integers(2)]
    model = kind(_count(rng, X[:2], None) if rng.random() < 0.6 else None)
    model.fit(X, sample_weight=weights)
    return model, lambda: incomplete_error(model, X, weights)


@mp.workdps(80)
def factor_error(model, X, weights):
    """Right: the exact gradient of the likelihood is under 10⁻⁵ in the model's own metric, by the
    loadings, the mean, and each ψ that it does not press against the floor."""
    X, w = _kept(X, weights)
    live = np.ptp(X, axis=0) > 0
    X, w = exact(X[:, live]), exact(w)
    mean = w @ X / w.sum()
    S = (X - mean).T * (w / w.sum()) @ (X - mean)
    W, psi = exact(model.components_[:, live]), exact(model.noise_variance_[live])
    C = W.T @ W + np.diag(psi)
    P = _inverse(C)
    gradient, pull = (P @ (C - S) @ P).diagonal(), W @ P @ (C - S)
    held = (psi < 1.0001e-8 * S.diagonal()) & (gradient > 0)
    return _worst(
        (gradient[~held], STATIONARY * P.diagonal()[~held]),
        ((pull @ P * pull).sum(axis=1), STATIONARY**2),
        (model.mean_[live] - mean, STATIONARY * S.diagonal() ** 0.5 + 8 * EPS * abs(mean)),
        (model.components_[:, ~live], 0),
    )


def factors(rng):
    X, weights = _table(rng)
    if not np.ptp(_kept(X, weights)[0], axis=0).any():
        return None
    rotation = (None, None, "varimax", "quartimax")[rng.integers(4)]
    model = FactorAnalysis((1, 2, 3, None)[rng.integers(4)], rotation=rotation)
    model.fit(X, sample_weight=weights)
    return model, lambda: factor_error(model, X, weights)


def _kernel_matrix(model, X, w):
    if model.kernel == "rbf":
        return np.exp(-model.gamma_ * ((X[:, None] - X) ** 2).sum(axis=2))
    if model.kernel == "poly":
        return (model.gamma_ * X @ X.T + model.coef0) ** model.degree
    if model.kernel == "sigmoid":
        return np.tanh(model.gamma_ * X @ X.T + model.coef0)
    if model.kernel == "cosine":
        lengths = np.sqrt((X * X).sum(axis=1, keepdims=True))
        X = X / np.where(lengths > 0, lengths, 1)
    else:
        X = X - X[0]
        X -= w @ X / w.sum()
    return X @ X.T


def kernel_error(model, X, weights):
    """Right: against the centred matrix in extended precision, the eigenvalues are the leading ones
    and the residuals are small, to 10⁻⁷ of each value plus 64 roundings of the largest entry in
    each row; and the vectors are orthonormal to 10⁻⁷. With a linear kernel, as for `PCA`, a value
    may be 0 if four roundings of the cells as given explain it."""
    X, w = _kept(X, weights)
    K, roots = _kernel_matrix(model, np.longdouble(X), w), np.sqrt(np.longdouble(w))
    rounding = 64 * EPS * abs(K).max() * w.sum()
    for _ in range(2):
        K = (K - w @ K / np.longdouble(w).sum()).T
    A, values = K * roots * roots[:, None], model.eigenvalues_
    true = np.maximum(np.linalg.eigvalsh(A.astype(float))[::-1], 0)[: model.n_components]
    stated, U = np.pad(values, (0, len(true) - len(values))), model.eigenvectors_.T * roots
    null = (model.kernel == "linear") * (4 * np.finfo(X.dtype).eps) ** 2 * w @ np.double(X) ** 2
    U, values = U[values > 0], values[values > 0]
    residuals = np.sqrt(((U @ A - values[:, None] * U) ** 2).sum(axis=1))
    return _worst(
        (stated - true, AXES * true + rounding + null.sum()),
        (residuals, AXES * values + rounding),
        (U @ U.T - np.eye(len(U)), AXES),
    )


def kernel(rng):
    X, weights = _table(rng, rows=(256, 330) if rng.random() < 0.15 else (4, 40))
    X, given = _thinned(rng, X) if rng.random() < 0.2 else (X, X)
    name = str(rng.choice(["rbf", "rbf", "rbf", "poly", "sigmoid", "linear", "cosine"]))
    typical = np.median(np.double(X - X[0] * (name == "rbf")) ** 2, axis=0).sum() or 1.0
    gamma = None if rng.random() < 0.2 else 10 ** rng.uniform(-3, 1) / typical
    model = KernelPCA((1, 2, 3, 8, None)[rng.integers(5)], kernel=name, gamma=gamma)
    model.fit(given, sample_weight=weights)
    return model, lambda: kernel_error(model, X, weights)


JUDGES = {
    "PCA": complete(PCA),
    "PCA, sparse": complete(PCA, _thinned),
    "PCA, partial_fit": streamed,
    "PCA, missing cells": incomplete,
    "ProbabilisticPCA": complete(ProbabilisticPCA),
    "TruncatedSVD": truncated,
    "FactorAnalysis": factors,
    "KernelPCA": kernel,
}
