"""Newton's method for Student-t noise, over σ, ν and a few directions of the fitted values.

The unknowns are x = (log σ, 1/ν, θ), and the residuals are r − σ₀·Tθ, for the σ₀ at the start.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, digamma, zeta

from gramian.core.arrays import EPS, Array, frozen
from gramian.core.blocks import summarise_rows
from gramian.core.jit import kernel

LONGEST_STEP = 3.0  # in log σ, and in fitted values over σ
MAX_HALVINGS = 12


class Shape(NamedTuple):
    """The mean negative log density, with its gradient and Hessian."""

    loss: float
    gradient: Array
    hessian: Array


@kernel()
def _terms(r: Array, share: Array, scale: float, df: float, out: Array) -> tuple[float, ...]:
    """The means of log(1/u), p and pu, with z = r / σ, u = ν / (ν + z²) and p = 1 − u.

    `out` gets each row's share of zu, zu², zup and u(u − p).
    """
    logs = ps = pus = 0.0
    for i in range(len(r)):
        z = np.minimum(np.maximum(r[i] / scale, -1e140), 1e140)
        q = z * z / df
        u = 1 / (1 + q)
        p, weighted = q * u, share[i] * u
        logs, ps, pus = logs + share[i] * np.log1p(q), ps + share[i] * p, pus + weighted * p
        out[0, i], out[1, i], out[2, i] = weighted * z, weighted * z * u, weighted * z * p
        out[3, i] = weighted * (u - p)
    return logs, ps, pus


@dataclass(frozen=True, eq=False)
class Descent:
    """Each row has its `share` of the weight. `low` and `high` bound log σ and 1/ν.

    The least σ is the rounding of the residuals.
    """

    r: Array
    T: Array
    share: Array
    scale: float
    low: Array
    high: Array

    def shape(self, x: Array) -> Shape:
        scale, df, theta = np.exp(x[0]), 1 / x[1], self.scale * x[2:]

        def work(rows: slice) -> Array:
            T, sums = self.T[rows], np.zeros((len(x) + 1, len(x) + 1))
            r = self.r[rows] - T @ theta if len(theta) else self.r[rows]
            terms = np.empty((4, len(r)))
            sums[0, :3] = _terms(frozen(r), frozen(self.share[rows]), scale, df, terms)
            if len(theta):
                sums[:3, 3:], sums[3:, 3:] = terms[:3] @ T, T.T * terms[3] @ T
            return sums

        sums = summarise_rows(work, len(self.r), 10 + len(theta) * (2 + 0.05 * len(theta)))
        (logs, p, pu), (zu, zuu, zup) = sums[0, :3], sums[:3, 3:] * (unit := self.scale / scale)
        a, halves = 1 + 1 / df, np.array([df, df + 1]) / 2
        (psi, psi_next), (tri, tri_next) = digamma(halves), zeta(2, halves)
        loss = x[0] + betaln(df / 2, 0.5) + np.log(df) / 2 + (df + 1) / 2 * logs
        by_df = (psi - psi_next + 1 / df + logs - a * p) / 2
        twice_by_df = (tri - tri_next) / 4 + ((p - 1) / df - p + a * pu) / (2 * df)
        gradient = np.concatenate([[1 - (df + 1) * p, -(df**2) * by_df], -a * zu])
        H = np.empty((len(x), len(x)))
        H[0, 0], H[1, 1] = 2 * (df + 1) * pu, df**3 * (df * twice_by_df + 2 * by_df)
        H[0, 1] = H[1, 0] = df**2 * (p - a * pu)
        H[0, 2:] = H[2:, 0] = 2 * a * zuu
        H[1, 2:] = H[2:, 1] = df * zup - zuu
        H[2:, 2:] = a * unit**2 * sums[3:, 3:]
        return Shape(float(loss), gradient, H)

    def bounded(self, x: Array) -> Array:
        return np.concatenate([np.minimum(np.maximum(x[:2], self.low), self.high), x[2:]])

    def _step(self, x: Array, here: Shape, tolerance: float) -> Array | None:
        """Downhill even where the loss is not convex, or None if the gradient is small enough."""
        units = np.full(len(x), np.exp(x[0]) / self.scale)
        at_bound = np.where(here.gradient[:2] > 0, x[:2] <= self.low, x[:2] >= self.high)
        units[:2] = ~at_bound  # an unknown that a bound holds drops out
        gradient = here.gradient * units
        if not gradient @ gradient > (tolerance + np.exp(self.low[0] - x[0])) ** 2:
            return None
        values, vectors = np.linalg.eigh(here.hessian * units * units[:, None])
        slopes = gradient @ vectors
        curvatures = np.maximum(np.abs(values), np.abs(slopes) / LONGEST_STEP + EPS)
        return -units * (vectors @ (slopes / curvatures))

    def run(self, df: float, tolerance: float, max_steps: int) -> tuple[Array, float, int]:
        """x, its loss, and the number of steps taken."""
        x = self.bounded(np.concatenate([[np.log(self.scale), 1 / df], np.zeros(self.T.shape[1])]))
        here = self.shape(x)
        for steps in range(max_steps):
            if (step := self._step(x, here, tolerance)) is None:
                return x, here.loss, steps
            for halvings in range(MAX_HALVINGS):
                there = self.shape(ahead := self.bounded(x + step / 2**halvings))
                if there.loss <= here.loss + 1e-12:  # the loss is known no better, at a large ν
                    break
            else:
                return x, here.loss, steps
            x, here = ahead, there
        return x, here.loss, max_steps
