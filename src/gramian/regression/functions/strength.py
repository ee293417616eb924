"""Choose the penalty by exact leave-one-out, for a basis or for a kernel."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.memory import require_memory
from gramian.core.moments import triangular_factor
from gramian.core.parts import Part
from gramian.core.products import project
from gramian.core.threads import interruptible
from gramian.kernels import Kernel, Landmarks
from gramian.linalg.scaling import lengths, nonzero
from gramian.regression.least_squares import Problem
from gramian.regression.least_squares.leave_one_out import Residuals
from gramian.regression.least_squares.spectral import spectrum_of
from gramian.regression.least_squares.spectrum import Spectrum

EXACT_UP_TO = 4000  # rows; beyond, a kernel is judged by its landmarks' features
LANDMARKS = 1500
WEAKEST = 1e-9  # of K's largest eigenvalue: with less, the fit could not be certified


@dataclass(frozen=True, eq=False)
class Choice:
    """The mean squared error on left-out rows for each of `alphas`, over all targets."""

    alphas: Array
    errors: Array

    @property
    def best(self) -> float:
        """Of those that tie, the strongest."""
        errors = np.nan_to_num(self.errors, nan=np.inf)
        return float(self.alphas[errors <= errors.min() * (1 + 1e-9)].max())


def _judge(problem: Problem, spectrum: Spectrum, alphas: Array) -> Choice:
    rows = Part(problem.X, problem.Y, problem.weights)
    with np.errstate(all="ignore"):  # a row that only it can explain has no prediction
        return Choice(alphas, Residuals(spectrum, alphas).left_out_mean_squares(rows).mean(0))


class _Directions(Spectrum):
    """Of a problem whose columns are U already. An infinite s is a direction with no penalty."""

    def coefficients(self, fitted: Array) -> Array:
        return fitted.T

    def scores(self, part: Part, rows: slice | Array) -> Array:
        return part.X[rows]

    def solver(self, problem: Problem) -> None:
        return None


def _spectrum(Z: Array, s: Array, Y: Array, weights: Array, fit_intercept: bool) -> Spectrum:
    """For fits that keep s² / (s² + α) of each of the weighted-orthonormal columns of Z."""
    problem = Problem(np.ascontiguousarray(Z), Y, weights, 0.0, fit_intercept)
    c = Z.T @ (weights[:, None] * (Y - problem.y_mean))
    rss = weights @ (Y - problem.y_mean - Z @ c) ** 2
    return _Directions(problem, np.zeros(Z.shape[1]), s, c, rss)


def choose_for_basis(
    Psi: Array, B: Array, Y: Array, weights: Array, alphas: Array | None
) -> Choice:
    """For the penalty ‖Bθ‖², by the generalised singular values of Ψ and B."""
    R = triangular_factor(Psi, None, weights)
    seen, penalised = lengths(R), lengths(B)
    both = (seen > 0) & (penalised > 0)
    balance = float(np.median(seen[both] / penalised[both])) if both.any() else 1.0
    units = nonzero(np.hypot(seen, balance * penalised))

    def decompose() -> tuple[Array, Array, Array]:
        Q, values, Vt = np.linalg.svd(np.vstack([R, balance * B]) / units, full_matrices=False)
        real = values > 8 * np.sqrt(len(Q)) * EPS * values[0]
        top, bottom = Q[: len(R), real], Q[len(R) :, real]
        turn = np.linalg.svd(bottom, full_matrices=len(bottom) < real.sum())[2].T
        basis = Vt[real].T / values[real] @ turn / units[:, None]
        return basis, lengths(top @ turn), lengths(bottom @ turn)

    basis, cosines, sines = interruptible(decompose, 50 * len(units) ** 3)
    seen = cosines > 1e-6
    with np.errstate(divide="ignore"):
        s = balance * cosines[seen] / np.where(sines[seen] > 1e-11, sines[seen], 0)
    spectrum = _spectrum(project(Psi, None, basis[:, seen] / cosines[seen]), s, Y, weights, False)
    if alphas is None:
        finite = s[np.isfinite(s)]
        alphas = replace(spectrum, s=finite).grid()
        if len(finite):  # further out nothing changes, but the conditioning
            alphas = alphas[(alphas > finite.min() ** 2 / 2e4) & (alphas < finite.max() ** 2 * 2e4)]
    return _judge(spectrum.problem, spectrum, alphas)


def choose_for_features(problem: Problem, alphas: Array | None, weakest: float = 0.0) -> Choice:
    return _choose(problem, spectrum_of(problem), alphas, weakest)


def _choose(problem: Problem, spectrum: Spectrum, alphas: Array | None, weakest: float) -> Choice:
    if alphas is None:
        alphas = spectrum.grid()
        alphas = alphas[alphas >= weakest * spectrum.s.max(initial=0) ** 2]
    return _judge(problem, spectrum, alphas)


def choose_for_kernel(
    kernel: Kernel, X: Any, Y: Array, weights: Array, fit_intercept: bool, alphas: Array | None
) -> Choice:
    n, way_out = len(Y), "Choose alpha on a sample of the rows, and then give it as a number."
    if n > EXACT_UP_TO:
        require_memory(20.0 * n * LANDMARKS, f"Leave-one-out on {n:,} rows", way_out)
        features = Landmarks.choose(kernel, X, LANDMARKS).features(X)
        problem = Problem(np.ascontiguousarray(features), Y, weights, 0.0, fit_intercept)
        del features
        return choose_for_features(problem, alphas, WEAKEST)
    require_memory(40.0 * n * n, f"Leave-one-out on {n:,} rows", way_out)
    K, root = kernel(X, X), np.sqrt(weights)[:, None]
    rounding = 4 * EPS * (weights @ np.abs(K.diagonal()))
    for _ in range(2 * fit_intercept):
        K = (K - weights / weights.sum() @ K).T
    values, U = interruptible(lambda: np.linalg.eigh(K * root * root.T), 9 * n**3)
    if values[0] < -1e6 * rounding:
        raise ValueError("alpha='loo' needs a positive definite kernel, and this one is not.")
    real = values > rounding
    spectrum = _spectrum(U[:, real] / root, np.sqrt(values[real]), Y, weights, fit_intercept)
    return _choose(spectrum.problem, spectrum, alphas, WEAKEST)
