"""The function after the data: exactly, or through inducing points."""

import math
from dataclasses import dataclass

import numpy as np

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.cholesky import PARALLEL_FLOPS, Triangle, runs
from gramian.core.memory import require_memory
from gramian.core.threads import parallel_map
from gramian.kernels import Kernel, Landmarks
from gramian.linalg.scaling import lengths, nonzero
from gramian.regression.functions.factors import LowRank
from gramian.regression.functions.process.likelihood import Likelihood
from gramian.regression.functions.process.observations import Observations

TOLERANCE = 1e-5
ADVICE = (
    "The data are noisier than the model allows. Add a White term to the kernel, or raise alpha."
)
ROWS = 256  # predicted at once, on each thread


@dataclass(frozen=True, eq=False)
class Posterior:
    """Mean weightsᵀc and covariance k − φᵀφ + φᵀ(PPᵀ)⁻¹φ, for c = k(centres, ·) and φ = L⁻¹c.

    Exact: LLᵀ = K + noise, and there is no P. With inducing points, LLᵀ is their own K.
    """

    kernel: Kernel
    centres: Array
    weights: Array
    L: Array
    P: Array | None = None

    def mean(self, X: Array) -> Array:
        return self.kernel.times(X, self.centres, self.weights)

    def _parts(self, K: Array) -> tuple[Array, Array]:
        """Roots of what the centres explain and of what stays uncertain in that, from k(X, ·)."""
        explained = Triangle(self.L).whiten(K.T)
        return explained, explained[:0] if self.P is None else Triangle(self.P).whiten(explained)

    def _runs(self, n: int) -> list[slice]:
        """Of rows to predict: of one size, and an even number of them if threads would pay."""
        most = max(ROWS, 2**17 // max(1, len(self.L)))
        pairs = math.ceil(n / (2 * most)) if n * self.L.size > 4 * PARALLEL_FLOPS else 0
        return runs(0, n, math.ceil(n / (2 * pairs)) if pairs else most)

    def mean_and_variance(self, X: Array) -> tuple[Array, Array]:
        """Of a new observation: the variance takes in the kernel's `White` terms."""
        mean, variance = np.empty((len(X), self.weights.shape[1])), self.kernel.noise(X)

        def fill(rows: slice) -> None:
            K = self.kernel.block(X[rows], self.centres)
            lost, kept = (np.vecdot(A.T, A.T) for A in self._parts(K))
            mean[rows] = K @ self.weights
            variance[rows] += np.maximum(self.kernel.diagonal(X[rows]) - lost, 0) + kept

        parallel_map(fill, self._runs(len(X)))
        return mean, variance

    def mean_and_covariance(self, X: Array, copies: int) -> tuple[Array, Array]:
        """The caller goes on to make `copies` of the covariance."""
        n, way_out = len(X), "Ask for return_std, or for fewer rows at a time."
        need = 8.0 * n * ((2 + copies) * n + 3 * len(self.L))
        require_memory(need, f"The covariance of {n:,} predictions", way_out)
        K = self.kernel(X, self.centres)
        parts = parallel_map(lambda rows: self._parts(K[rows]), self._runs(n))
        (lost, kept), C = map(np.hstack, zip(*parts, strict=True)), self.kernel(X, X)
        C -= lost.T @ lost
        np.fill_diagonal(C, np.maximum(C.diagonal(), 0) + self.kernel.noise(X))
        return K @ self.weights, C + kept.T @ kept if len(kept) else C

    def check(self, data: Observations, low_rank: LowRank | None = None) -> Certificate:
        """The residual of the equations for the weights, and of the factors on one vector."""
        kernel, L = self.kernel, self.L
        probe = np.sin(np.arange(1.0, len(L) + 1) ** 2)[:, None]  # as good as random
        both = np.hstack([self.weights, probe])
        image, details = kernel.times(self.centres, self.centres, both), {}
        if self.P is None:
            image += data.variances(kernel)[2][:, None] * both
            root = np.sqrt(data.weights)[:, None]
            pairs = [(root * image[:, :-1], root * data.Y)]
        else:
            landmarks = Landmarks(kernel, self.centres, L)
            low_rank = low_rank or LowRank.of(landmarks, data.X, data.variances(kernel)[2])
            P, root = low_rank.precision, np.sqrt(low_rank.noise)[:, None]
            # In this norm, the residual bounds the error of the fitted values.
            misfit = low_rank.project(data.Y - low_rank.fitted(self.weights)) - L.T @ self.weights
            wanted = data.Y / root
            size = lengths(wanted)[None]
            pairs = [(size + lengths(P.whiten(misfit)), size), (self.P @ probe, P.L @ probe)]
            details = {"unexplained share of the prior": low_rank.unexplained}
        pairs.append((L @ (L.T @ probe), image[:, -1:]))
        value = np.max([np.max(lengths(a - b) / nonzero(lengths(b))) for a, b in pairs])
        return Certificate("relative residual", value, TOLERANCE, ADVICE, details)


def exact_posterior(kernel: Kernel, data: Observations) -> tuple[Posterior, float, Certificate]:
    """The posterior, the log-likelihood, and the evidence."""
    found = Likelihood(kernel, data, searching=False)
    posterior = Posterior(kernel, data.X, found.weights, found.factor.L)
    return posterior, found.value, posterior.check(data)


def inducing_posterior(
    kernel: Kernel, data: Observations, count: int
) -> tuple[Posterior, float, Certificate]:
    """The same for the model in which rows are independent, given f at the inducing points."""
    landmarks = Landmarks.choose(kernel, data.X, count)
    if not len(landmarks):
        raise ValueError("The kernel is zero on these rows, so it has no inducing points.")
    low_rank = LowRank.of(landmarks, data.X, data.variances(kernel)[2])
    weights = low_rank.weights(data.Y)
    misfit = ((data.Y - low_rank.fitted(weights)) ** 2).sum(1) @ (1 / low_rank.noise)
    volume = low_rank.precision.logdet() + np.log(2 * math.pi * low_rank.noise).sum()
    value = -(misfit + ((landmarks.L.T @ weights) ** 2).sum() + data.Y.shape[1] * volume) / 2
    value += data.repeats_likelihood(data.variances(kernel)[1])
    posterior = Posterior(kernel, landmarks.points, weights, landmarks.L, low_rank.precision.L)
    return posterior, float(value), posterior.check(data, low_rank)
