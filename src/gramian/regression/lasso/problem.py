"""The penalty, the solutions along a path, and the evidence for them.

With weights that add up to 1, A = √weights·(X − mean) and y likewise, the objective is
½‖y − Aw‖² + Σⱼ l1ⱼ|wⱼ| + ½ Σⱼ l2ⱼwⱼ². Throughout, g = Aᵀ(y − Aw) is called the pull.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gramian.core.arrays import EPS, Array, frozen
from gramian.core.certificate import Certificate
from gramian.core.jit import kernel

TOLERANCE = 1e-9
# Pulls are compared in units of ‖aⱼ‖·(‖y‖ + Σₖ‖aₖ‖|wₖ|), which bounds the terms that they sum.
ROUNDING, TIE, FORGIVEN = 8 * EPS, 1e-13, 1e-11


@dataclass(frozen=True, eq=False)
class Penalty:
    """alpha·Σⱼ weightsⱼ·(l1_ratio·|wⱼ| + ½(1 − l1_ratio)·wⱼ²), and w ≥ 0 if `positive`."""

    weights: Array
    l1_ratio: float = 1.0
    positive: bool = False

    def strengths(self, alpha: float, columns: Array | slice = slice(None)) -> tuple[Array, Array]:
        weights = self.weights[columns]
        return alpha * self.l1_ratio * weights, alpha * (1 - self.l1_ratio) * weights

    def outward(self, pull: Array) -> Array:
        """The part of the pull that could move a coefficient away from 0."""
        return pull if self.positive else np.abs(pull)


class Evidence(NamedTuple):
    """One figure for each solution. `shrink` makes the residual a feasible point of the dual.

    `gap` forgives the rounding of the pulls, which is fair if the support is well conditioned.
    `strict_gap` assumes the worst of that rounding, and is relative.
    """

    violation: Array
    gap: Array
    relative_gap: Array
    strict_gap: Array
    shrink: Array
    size: Array


@kernel()
def _weigh(
    pulls: Array,
    coefs: Array,
    squared_errors: Array,
    l1s: Array,
    l2s: Array,
    weights: Array,
    positive: bool,
    norms: Array,
    y_norm: float,
    out: Array,
) -> None:
    for a in range(len(coefs)):
        size = y_norm
        for j in range(len(norms)):
            if coefs[a, j] != 0:
                size += norms[j] * abs(coefs[a, j])
        worst, shrink, squares, penalty, work = 0.0, 1.0, squared_errors[a], 0.0, 0.0
        strict, ridge_gap = 1.0, 0.0
        for j in range(len(norms)):
            w, l1, l2 = coefs[a, j], l1s[a] * weights[j], l2s[a] * weights[j]
            g = pulls[a, j] - l2 * w  # the ridge term is as rows added to A
            outward, unit = g if positive else abs(g), norms[j] * size
            if w == 0 and (outward + ROUNDING * unit <= l1 or unit == 0):
                continue
            off = outward - l1 if w == 0 else abs(g - np.copysign(l1, w))
            if (positive and w < 0) or np.isnan(off):
                worst = np.inf
            elif off > 0:
                worst = max(worst, off / unit)
            if outward - FORGIVEN * unit > l1:
                shrink = min(shrink, l1 / outward)
            if outward + ROUNDING * unit > l1:
                strict = min(strict, l1 / (outward + ROUNDING * unit))
            ridge_gap += (off + ROUNDING * unit) ** 2 / (2 * l2)  # by strong convexity
            squares, penalty, work = squares + l2 * w * w, penalty + l1 * abs(w), work + g * w
        gap = max(0.5 * (1 - shrink) ** 2 * squares + penalty - shrink * work, 0.0)
        shown = gap - min(8 * ROUNDING * size**2, 1e-6 * y_norm**2)
        surely = 0.5 * (1 - strict) ** 2 * squares + penalty - strict * work + ROUNDING * size**2
        out[0, a], out[1, a], out[4, a], out[5, a] = worst, gap, shrink, size
        out[2, a] = 0.0 if shown <= 0 else 2 * shown / y_norm**2
        out[3, a] = 2 * min(surely, ridge_gap) / y_norm**2 if size else 0.0


def weigh(
    pulls: Array,
    coefs: Array,
    squared_errors: Array,
    alphas: Array,
    penalty: Penalty,
    norms: Array,
    y_norm: float,
) -> Evidence:
    """The KKT violation and the duality gap of each row of `coefs`."""
    l1s, l2s = alphas * penalty.l1_ratio, alphas * (1 - penalty.l1_ratio)
    arrays = map(frozen, (pulls, coefs, squared_errors, l1s, l2s, penalty.weights))
    out = np.empty((6, len(alphas)))
    _weigh(*arrays, penalty.positive, frozen(norms), y_norm, out)
    return Evidence(*out)


def certify(violation: float, relative_gap: float, gap: float) -> Certificate:
    return Certificate(
        "relative duality gap or KKT violation",
        np.maximum(violation, relative_gap),
        TOLERANCE,
        "The coefficients do not solve this problem. Raise max_iter; if columns are nearly "
        "dependent, raise alpha or lower l1_ratio, and for alpha=0 use LinearRegression.",
        {"duality gap": gap, "relative duality gap": relative_gap, "KKT violation": violation},
    )


@dataclass(frozen=True, eq=False)
class Path:
    """A solution for each alpha: `values` has a row of coefficients on `columns`; the rest are 0.

    `pull` belongs to the last solution. `doubtful` says that the Gram matrix of some support was
    too ill-conditioned to give or prove the answer without another look at the rows.
    """

    columns: Array
    values: Array
    intercepts: Array
    evidence: Evidence
    n_iter: Array
    pull: Array
    doubtful: bool = False

    @property
    def coefs(self) -> Array:
        coefs = np.zeros((len(self.values), len(self.pull)))
        coefs[:, self.columns] = self.values
        return coefs

    @property
    def certificate(self) -> Certificate:
        """The worst along the path."""
        found = self.evidence
        return certify(found.violation.max(), found.relative_gap.max(), found.gap.max())
