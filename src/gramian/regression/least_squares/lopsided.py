"""Ties in which a small column stands in for far larger ones.

Sharing among these cancels, and leaves an error along the ties. The fit cannot show it, so no
Newton step removes it, but a penalty feels it.
"""

import numpy as np

from gramian.core.arrays import Array
from gramian.regression.least_squares.primal import PrimalSolver
from gramian.regression.least_squares.problem import Solution
from gramian.regression.least_squares.ties import Ties

LOPSIDED = 1e3  # the ratio of sizes from which the sharing loses too many digits


def is_lopsided(ties: Ties) -> bool:
    return bool(len(ties.tied) and ties.share.any() and np.abs(ties.T).max() > LOPSIDED)


def in_row_space(ties: Ties, coef: Array) -> Array:
    """The projection of each row. It may move the fit by rounding, so a Newton step must follow."""
    out = np.empty_like(coef)
    out[:, ties.basis] = seen = ties.pull(coef)
    out[:, ties.dependent] = seen @ ties.T
    return out


class ProjectingSolver(PrimalSolver):
    def solve(self) -> Solution:
        found, ties = super().solve(), self.factor.ties
        if not (self.problem.alpha and is_lopsided(ties)):
            return found
        again = self._refine(in_row_space(ties, found.coef), found.intercept)
        return again if again.certificate.ok else found
