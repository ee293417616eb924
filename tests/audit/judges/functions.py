"""Kernel ridge, Gaussian processes and penalised bases, solved again in 80 digits."""

import math
from functools import cache
from itertools import pairwise
from unittest.mock import patch

import mpmath
import numpy as np
from scipy import sparse
from sklearn.gaussian_process import kernels as sk

from gramian import BasisRidge, GaussianProcessRegressor, KernelRidge, hilbert, kernels
from gramian.regression.functions import system
from tests.audit.tables import hard_table, hard_target, hard_weights

mp = mpmath.mp.clone()
mp.dps = 80
EPS = 2.0**-52
exp, sqrt, log, tanh = (np.frompyfunc(f, 1, 1) for f in (mp.exp, mp.sqrt, mp.log, mp.tanh))


def exact(A):
    return np.frompyfunc(mp.mpf, 1, 1)(np.asarray(A, float))


def eliminate(A, B):
    """A⁻¹B and the pivots, for an A that needs no exchange of rows."""
    n, M = len(A), np.column_stack([A, B])
    for k in range(n - 1):
        M[k + 1 :, k + 1 :] -= np.outer(M[k + 1 :, k] / M[k, k], M[k, k + 1 :])
    for k in reversed(range(n)):
        M[k, n:] = (M[k, n:] - M[k, k + 1 : n] @ M[k + 1 :, n:]) / M[k, k]
    return M[:, n:].reshape(np.shape(B)), M.diagonal()


def size(v, w):
    return float(mp.sqrt(w @ (v * v)))


def problem(rng, rows, columns):
    """X, y, the weights to give, and the weights as numbers."""
    X, signal = hard_table(rng, rows, columns)
    y = hard_target(rng, np.sin(signal) if rng.random() < 0.5 else signal)
    w = hard_weights(rng, len(X))
    X = X.astype(np.float32) if rng.random() < 0.15 else X
    return X, y, w, np.ones(len(X)) if w is None else w


def pick(rng, *options):
    return options[rng.integers(len(options))]


def spread(X):
    return float(np.linalg.norm(X.std(0, np.float64))) or 1.0


def radial(X, Z, scales, nu):
    s = (((X[:, None] - Z) / exact(np.ravel(scales))) ** 2).sum(2)
    if nu == np.inf:
        return exp(-s / 2)
    z = sqrt(2 * nu * s)
    return {0.5: 1, 1.5: 1 + z, 2.5: 1 + z + z * z / 3}[nu] * exp(-z)


def kernel_ridge(rng):
    """Right: the fitted values are within 3·tol of the exact ones, relative to y.

    With an intercept y is centred, but counts as no less than 10⁻⁸ of itself. For the sigmoid,
    which is indefinite, the exact residual is held to that instead. Least squares solves nearly the
    same data, so it may also err by 100 times what a change of X in its last bit does.
    """
    X, y, given, w = problem(rng, (3, 12), pick(rng, *5 * [(1, 4)], (15, 30), (15, 30), (64, 66)))
    name, degree = pick(rng, "rbf", "rbf", "poly", "poly", "linear", "sigmoid", "matern"), 3
    gamma = pick(rng, 1 / X.shape[1], 10 ** rng.uniform(-3, 2) / spread(X) ** 2)
    options = {"kernel": name, "gamma": gamma, "fit_intercept": rng.random() < 0.5}
    if name == "matern":
        options["kernel"] = kernels.Matern(length_scale=gamma**-0.5, nu=2.5)
    if name == "poly":
        options["degree"] = degree = int(rng.integers(2, 5))
    alpha = pick(rng, 1, 10 ** rng.uniform(-9, 3), 1 if name == "sigmoid" else "loo")
    route = pick(rng, {"SINGLE_FROM": 0}, {"LARGEST_FACTOR": 0}, *3 * [{"MARGIN": system.MARGIN}])
    form = pick(rng, np.asarray, np.asfortranarray, sparse.csr_array)
    with patch.multiple(system, **route):
        model = KernelRidge(alpha, **options).fit(form(X), y, given)
    X, y, w = X[w > 0], exact(y[w > 0]), exact(w[w > 0])

    def matrix(Z):
        if name in ("rbf", "matern"):
            scale, nu = ((2 * gamma) ** -0.5, np.inf) if name == "rbf" else (gamma**-0.5, 2.5)
            return radial(Z, Z, scale, nu)
        z = Z @ Z.T
        return (
            z
            if name == "linear"
            else (gamma * z + 1) ** degree
            if name == "poly"
            else tanh(gamma * z + 1)
        )

    def fitted(Z):
        noise = model.alpha_ / w
        a, u = eliminate(matrix(Z) + np.diag(noise), np.column_stack([y, 0 * y + 1]))[0].T
        return y - noise * (a - u * a.sum() / u.sum() if model.fit_intercept else a)

    def error():
        centred = y - w @ y / w.sum() if model.fit_intercept else y
        allowed = 3 * model.tol * max(size(centred, w), 1e-8 * size(y, w), 1e-300)
        with mp.workdps(200):
            if name == "sigmoid":
                a = exact(model.dual_coef_[slice(None) if given is None else given > 0])
                left = y - model.intercept_ - matrix(exact(X)) @ a - model.alpha_ * a / w
                return size(left, w) / allowed
            want = fitted(exact(X))
            miss = size(model.predict(form(X)) - want, w)
            if miss > allowed and model.solver_ == "least squares":
                nudged = exact(X) * (1 + EPS * exact(rng.uniform(-1, 1, X.shape)))
                allowed += 100 * size(fitted(nudged) - want, w)
        return miss / allowed

    return model, error


def gaussian_process(rng):
    """Right: for the fitted kernel, with noise of at least 4nε·k(x, x), the means at the rows are
    within 3·10⁻⁵ of the exact ones relative to y, and the variances likewise to the prior's.

    If it was tuned, no change of one hyperparameter by a factor e^0.2, within its bounds, raises
    the exact log-likelihood by over twice the tolerance. The default's are 10⁴ of the data's own.
    """
    X, y, given, w = problem(rng, (3, 10), pick(rng, (1, 1), (1, 3), (1, 3), (12, 20)))
    d, nu, normalize = X.shape[1], pick(rng, np.inf, np.inf, 0.5, 1.5, 2.5), rng.random() < 0.5
    power = 1.0 if normalize else float(np.mean(y**2)) or 1.0
    scales = spread(X) * 10 ** rng.uniform(-1, 1, pick(rng, 1, d if d < 4 else 1))
    kernel = sk.ConstantKernel(power, (power / 1e4, power * 1e4)) * sk.Matern(
        scales, (scales.min() / 1e3, scales.max() * 1e3), nu
    ) + sk.WhiteKernel(power * 10 ** rng.uniform(-8, 0), (power / 1e9, power * 10))
    kernel, tuned = (None, True) if rng.random() < 0.4 else (kernel, rng.random() < 0.7)
    alpha = pick(rng, 0, 0, 1e-10, 0.1) * power
    model = GaussianProcessRegressor(kernel, alpha=alpha, normalize_y=normalize)
    model.set_params(**{} if tuned else {"optimizer": None}).fit(X, y, given)

    X, y, w = X[w > 0], exact((y[w > 0] - model.y_mean_) / model.y_scale_), exact(w[w > 0])
    X, group = np.unique(X.astype(float), axis=0, return_inverse=True)
    member = np.equal.outer(range(len(X)), group)
    counts, Z = member @ w, exact(X)
    means = member @ (w * y) / counts
    scatter = w @ (y - means[group]) ** 2

    def covariances(found, nu):
        """K, the noise of each distinct row's mean, and that of one draw."""
        K, draw = float(found[0]) * radial(Z, Z, found[1:-1], nu), mp.mpf(found[-1]) + alpha
        return K, np.maximum(draw / counts, 4 * len(Z) * EPS * K.diagonal()), draw

    def likelihood(found, nu):
        K, noise, draw = covariances(found, nu)
        a, pivots = eliminate(K + np.diag(noise), means)
        repeats = (counts - 1).sum() * mp.log(draw) + scatter / draw
        return -(means @ a + log(pivots).sum() + repeats) / 2

    def error():
        found, order = np.exp(model.kernel_.theta), np.inf if kernel is None else nu
        if kernel is None:
            signal, white = model.kernel_.parts
            lengths = np.ravel(signal.parts[1].length_scale)
            found = np.r_[signal.parts[0].variance, lengths, white.variance]
        K, noise, _ = covariances(found, order)
        gain = eliminate(K + np.diag(noise), K)[0].T
        mean, std = model.predict(X, return_std=True)
        mean, variance = (exact(mean) - model.y_mean_) / model.y_scale_, (std / model.y_scale_) ** 2
        blur = 4 * EPS * abs(model.y_mean_ / model.y_scale_).item() * math.sqrt(counts.sum())
        wanted = K.diagonal() - (gain * K).sum(1) + found[-1]
        errors = [
            size(mean - gain @ means, counts) / (3e-5 * size(y, w) + blur + 1e-300),
            abs(variance - wanted).max() / (3e-5 * (found[0] + found[-1])),
        ]
        if not tuned:
            return np.max(np.array(errors, float))
        moves = np.eye(len(found))
        if kernel is None:
            own = float((counts @ means**2 + scatter) / counts.sum()) or 1.0
            reach = np.where(X.std(0) > 0, X.std(0), 1) * math.sqrt(d)
            bounds = np.log(np.r_[own, reach, own])[:, None] + np.log(1e4) * np.array([-1, 1])
            bounds[[0, -1]] += np.log(1e4) * np.array([-1, 1])
            moves = np.array([moves[0], moves[1:-1].sum(0), moves[-1]])  # too few rows for more
        else:
            bounds = kernel.bounds
        top = likelihood(found, order)
        for move in 0.2 * np.vstack([moves, -moves]):
            theta = np.log(found) + move
            if not (
                (theta < bounds[:, 0]) & (move < 0) | (theta > bounds[:, 1]) & (move > 0)
            ).any():
                rise = likelihood(np.exp(theta), order) - top
                errors.append(rise / (2 * model.certificate_.tolerance))
        return np.max(np.array(errors, float))  # unlike `max`, it cannot hide a NaN

    return model, error


@cache
def gauss_legendre():
    """Four nodes and weights on [0, 1]."""
    inner, outer = (mp.sqrt((3 + sign * mp.sqrt(mp.mpf(24) / 5)) / 7) for sign in (-1, 1))
    heavy, light = ((18 + sign * mp.sqrt(30)) / 72 for sign in (1, -1))
    return [((1 + t) / 2, w) for u, w in ((inner, heavy), (outer, light)) for t in (u, -u)]


def cubic_splines(knots, t, derivative):
    """All the B-splines at t, by the recursion of Cox and de Boor."""
    piece = min(sum(knot <= t for knot in knots), len(knots) - 1) - 1
    u, row = np.pad(knots, 3, "edge"), np.zeros(len(knots) + 3, object)
    row[piece + 3] = 1
    for p in (1, 2, 3):
        lower, row = row, 0 * row
        for i in range(piece + 4 - p, piece + 4):
            share = lower[i] / (u[i + p] - u[i])
            up, down = (p, -p) if p > 3 - derivative else (t - u[i], u[i + p] - t)
            row[i], row[i - 1] = row[i] + up * share, row[i - 1] + down * share
    return row[:-1]


def spline_terms(x, knots, terms):
    knots = exact(knots)
    G = np.zeros((len(knots) + 2,) * 2, object)
    for i, (a, b) in enumerate(pairwise(knots)):
        for node, weight in gauss_legendre():
            for k, c in terms.items():
                row = cubic_splines(knots, a + (b - a) * node, k)[i : i + 4]
                G[i : i + 4, i : i + 4] += np.outer(row * (c * weight * (b - a)), row)
    return np.array([cubic_splines(knots, t, 0) for t in x]), G


def polynomial_terms(x, interval, degree, terms):
    (a, b), powers = exact(interval), range(degree + 1)
    G = np.zeros((degree + 1,) * 2, object)
    for k, c in terms.items():
        for i, j in np.ndindex(G.shape):
            if min(i, j) >= k:
                ways = math.perm(i, k) * math.perm(j, k)
                G[i, j] += c * ways * (b - a) ** (1 - 2 * k) / (i + j - 2 * k + 1)
    return np.array([[((t - a) / (b - a)) ** i for i in powers] for t in x]), G


def basis_ridge(rng):
    """Right: the fitted values are within 10⁻⁵ of the exact ones, relative to y: ten times what
    the certificate, which is an estimate, allows."""
    kind = pick(rng, None, None, hilbert.Monomials, hilbert.Legendre, hilbert.BSplines)
    X, y, given, w = problem(rng, (4, 9) if kind is None else (4, 20), (1, 1 if kind else 2))
    low, high = float(X.min()), float(X.max())
    interval, basis, space = (low, high if high > low else low + abs(low) + 1), None, None
    length, degree = interval[1] - low, int(rng.integers(1, 11))
    if kind:
        knots = np.r_[interval, rng.uniform(*interval, degree)]
        basis = kind(knots) if kind is hilbert.BSplines else kind(interval, degree)
        space, terms = pick(
            rng,
            (hilbert.L2(), {0: 1}),
            (hilbert.Sobolev(length=length / 4), {0: 1, 1: (length / 4) ** 2}),
            (hilbert.Roughness(), {2: 1}),
        )
    alpha = pick(rng, "loo", "loo", 1.0, 10 ** rng.uniform(-9, 3))
    model = BasisRidge(basis, space=space, alpha=alpha).fit(X, y, given)
    X, y, w = X[w > 0], exact(y[w > 0]), exact(w[w > 0])

    def default_terms(x, axis):
        knots = getattr(axis, "basis", axis).knots
        span = mp.mpf(knots[-1]) - knots[0]
        return spline_terms(x, knots, {2: span**3, 1: 30 * span})

    def error():
        if kind is None:
            axes = getattr(model.basis_, "axes", [model.basis_])
            parts = [default_terms(x, axis) for x, axis in zip(exact(X).T, axes, strict=True)]
        elif kind is hilbert.BSplines:
            parts = [spline_terms(exact(X[:, 0]), basis.knots, terms)]
        else:
            parts = [polynomial_terms(exact(X[:, 0]), interval, degree, terms)]
        Psi, start = np.hstack([values for values, _ in parts]), 0
        A = Psi.T * w @ Psi
        for _, G in parts:
            A[start : start + len(G), start : start + len(G)] += model.alpha_ * G
            start += len(G)
        A += np.diag(A.diagonal() * 1e-60 + 1e-200)  # settles functions that nothing determines
        want = Psi @ eliminate(A, Psi.T @ (w * y))[0]
        return size(model.predict(X) - want, w) / (1e-5 * size(y, w) + 1e-300)

    return model, error


JUDGES = {
    "KernelRidge": kernel_ridge,
    "GaussianProcessRegressor": gaussian_process,
    "BasisRidge": basis_ridge,
}
