"""Three approximate inverses of the Hessian, from cheap and rough to dear and exact."""

import numpy as np
from scipy.linalg import blas, lapack

from gramian.core.arrays import Array
from gramian.regression.logistic.objective import TINY, Scales

DAMPING, AMBIGUOUS_PIVOT = 1e-14, 1e-10


class Diagonal:
    """Centres and scales each column."""

    ambiguous = False

    def __init__(self, scales: Scales) -> None:
        self.scales = scales

    def solve(self, gradient: Array) -> Array:
        step = self.scales.centred(gradient) / self.scales.diagonal
        step[:, -1] -= np.einsum("kj,kj->k", step, self.scales.mean)
        return step


class Factored:
    """The Hessian H on `entries`: of all lines of θ, or one block that stands for each line.

    `ambiguous` says that it is singular, or nearly so.
    """

    def __init__(self, H: Array, entries: Array, scales: Scales, l2: float) -> None:
        n_lines, self.entries = len(entries), entries
        second = scales.second if n_lines > 1 else scales.second.mean(axis=0, keepdims=True)
        ridge = np.append(np.full(entries.shape[1] - 1, l2), 0.0)
        diagonal = H.diagonal()
        # A sample may have missed most of a column.
        diagonal = np.where(diagonal < second[entries] / 3, second[entries], diagonal)
        H = H.copy()
        np.fill_diagonal(H, diagonal + np.broadcast_to(ridge, entries.shape)[entries])
        if n_lines > 1:
            # Steps add up to 0 over the classes, so that direction can be freed of the ridge and
            # then fixed by holding one class still: for each column, the one of most curvature.
            width = len(H) // n_lines
            same, blocks = np.arange(width), H.reshape(n_lines, width, n_lines, width)
            blocks[:, same, :, same] -= ridge[:width, None, None] / n_lines
            held = H.diagonal().reshape(n_lines, width).argmax(axis=0)
            blocks[held, same, held, same] *= 2
        self.scale = np.where(H.diagonal() > TINY, 1 / np.sqrt(H.diagonal() + TINY), 0.0)
        H *= self.scale
        H *= self.scale[:, None]
        for damping in DAMPING * 100.0 ** np.arange(9):
            np.fill_diagonal(H, 1 + damping)
            self.factor, failed = lapack.dpotrf(H.T, lower=True, clean=False)
            if not failed:
                break
        self.ambiguous = bool(self.factor.diagonal().min() ** 2 < AMBIGUOUS_PIVOT)

    def solve(self, gradient: Array) -> Array:
        mask = self.entries.ravel()
        sides = gradient.reshape(-1, len(mask))[:, mask] * self.scale
        step = np.zeros(gradient.shape)
        if len(sides) == 1:  # LAPACK's routine for many sides is slow on one
            half = blas.dtrsv(self.factor, sides[0], lower=True)
            solved = blas.dtrsv(self.factor, half, lower=True, trans=True)
        else:
            solved = lapack.dpotrs(self.factor, sides.T, lower=True)[0].T
        step.reshape(-1, len(mask))[:, mask] = solved * self.scale
        return step
