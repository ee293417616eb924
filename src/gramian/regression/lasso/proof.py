"""Evidence from the rows, for any coefficients and for solutions that a Gram matrix left in doubt.

Where the strict duality gap proves too little, the minimum itself is found by `active_set`.
"""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.core.moments import r_factor
from gramian.regression.lasso.active_set import MOST_COLUMNS, Settled, settle, thin_svd
from gramian.regression.lasso.design import Design
from gramian.regression.lasso.problem import (
    ROUNDING,
    TIE,
    TOLERANCE,
    Evidence,
    Path,
    Penalty,
    certify,
)

BLOCK_ELEMENTS = 2**20


class _Prover:
    """Keeps a few rows that stand for all of [some columns, y], from one alpha to the next."""

    def __init__(self, design: Design, penalty: Penalty, max_steps: int = 1000) -> None:
        self.design, self.penalty, self.max_steps = design, penalty, max_steps
        self.held, self.R = np.zeros(len(design.norms), bool), np.zeros((1, 1))
        self.scale = np.hypot(design.norms, design.mean)

    def examine(self, w: Array, alpha: float) -> tuple[Array, Evidence]:
        support = np.flatnonzero(w)
        S, values = self.design.columns(support)[0], w[None, support]
        pulls, found = self.design.examine(S, support, values, np.array([alpha]), self.penalty)
        return pulls[0], Evidence(*np.array(found)[:, 0])

    def _hold(self, wanted: Array) -> None:
        design, self.held = self.design, wanted
        S, rest = design.columns(np.flatnonzero(wanted))
        R, height = np.empty((0, len(rest) + 1)), max(4 * len(rest), BLOCK_ELEMENTS // len(rest))
        for start in range(0, len(design.y), height):
            rows = slice(start, start + height)
            block = S[:, rows].toarray() if issparse(S) else S[:, rows]
            block = np.c_[block.T - np.outer(design.root[rows], rest), design.y[rows]]
            R = r_factor(np.vstack([R, block]))
        # What no column can fit, as where copies of a row disagree, would only blur the pulls.
        U, s, _ = thin_svd(R[:, :-1] / self.scale[wanted])
        self.R = U[:, s > 2 * EPS * s[0]].T @ R

    def minimum(self, w: Array, alpha: float) -> tuple[Settled, Array, Evidence]:
        """The minimum as found from w, with its pull and its evidence."""
        design, penalty, w = self.design, self.penalty, w.copy()
        fall, gap = 0.0, None
        while True:
            pull, found = self.examine(w, alpha)
            excess = penalty.outward(pull) - penalty.strengths(alpha)[0]
            wanted = self.held | ((w != 0) | (excess > -TIE * found.size * design.norms))
            wanted &= design.norms > 0
            if wanted.sum() > MOST_COLUMNS or gap == math.inf:
                return Settled(w, fall, math.inf), pull, found
            if (wanted != self.held).any():
                self._hold(wanted)
            elif gap is not None:
                return Settled(w, fall, gap), pull, found
            held = np.flatnonzero(wanted)
            known = self.R[:, :-1], self.R[:, -1], self.scale[held], penalty.strengths(alpha, held)
            w[held], more, gap = settle(*known, w[held], self.max_steps, positive=penalty.positive)
            fall += more


def proved(design: Design, path: Path, alphas: Array, penalty: Penalty, max_steps: int) -> Path:
    """The path, with each solution that its strict gap does not prove brought to the minimum."""
    prover, coefs, pull = _Prover(design, penalty, max_steps), path.coefs, path.pull
    figures, blank = np.array(path.evidence), design.y_norm**2 / 2
    violations = path.evidence.violation
    for a in np.flatnonzero(np.maximum(path.evidence.strict_gap, violations) > TOLERANCE):
        (best, fall, gap), new_pull, found = prover.minimum(coefs[a], alphas[a])
        if fall <= 2 * EPS * blank and violations[a] <= TIE:
            found = Evidence(*figures[:, a])  # it was the minimum, and keeps its choice among ties
        else:
            coefs[a], pull = best, new_pull if a == len(alphas) - 1 else pull
        left: Any = min(float(found.strict_gap), gap and np.divide(gap, blank))
        figures[:, a] = found._replace(gap=left * blank, relative_gap=left)
    columns, intercepts = np.flatnonzero(coefs.any(axis=0)), design.y_mean - coefs @ design.mean
    return Path(columns, coefs[:, columns], intercepts, Evidence(*figures), path.n_iter, pull)


def check(
    design: Design, coef: Array, intercept: float, alpha: float, penalty: Penalty
) -> Certificate:
    """The certificate of any coefficients."""
    prover = _Prover(design, penalty)
    violation, gap, relative_gap, strict_gap, _, size = map(float, prover.examine(coef, alpha)[1])
    if violation <= TOLERANCE < strict_gap:
        _, fall, left = prover.minimum(coef, alpha)[0]
        if left < math.inf or prover.held.any():  # else there were too many columns to try
            gap = min(fall + left, strict_gap * design.y_norm**2 / 2)
            shown = 2 * gap - (ROUNDING * size) ** 2
            relative_gap = 0.0 if shown <= 0 else np.divide(shown, design.y_norm**2)
    terms = np.append(design.mean * coef, [intercept, -design.y_mean])
    misfit = abs(terms.sum()) - ROUNDING * np.abs(terms).sum()
    return certify(
        np.maximum(violation, 0 if misfit <= 0 else np.divide(misfit, size)), relative_gap, gap
    )
