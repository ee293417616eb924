"""Approximate inverses of the Hessian: a cheap and rough one, and a dear and exact one."""

import numpy as np
from scipy.linalg import blas, lapack

from gramian.core.arrays import Array
from gramian.regression.logistic.scales import TINY, Scales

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

    `ridge` is the penalty's curvature, shaped as θ. With `balanced`, H has all classes and steps
    add up to 0 over them. `ambiguous` says that the matrix is singular, or nearly so.
    """

    def __init__(self, H: Array, entries: Array, ridge: Array, balanced: bool) -> None:
        H, self.chosen, self.size = H.copy(), np.flatnonzero(entries), entries.size
        diagonal = H.reshape(-1)[:: len(H) + 1]
        diagonal += ridge.take(self.chosen)
        if balanced:
            # The direction common to the classes can be freed of the ridge, and then fixed by
            # holding one class still: for each column, the one of most curvature.
            n_lines, width = len(entries), len(H) // len(entries)
            same, blocks = np.arange(width), H.reshape(n_lines, width, n_lines, width)
            blocks[:, same, :, same] -= ridge[0, :width, None, None] / n_lines
            held = diagonal.reshape(n_lines, width).argmax(axis=0)
            blocks[held, same, held, same] *= 2
        self.scale = (diagonal > TINY) / np.sqrt(np.maximum(diagonal, TINY))
        H *= self.scale
        H *= self.scale[:, None]
        for attempt in range(9):
            diagonal[:] = 1 + DAMPING * 100.0**attempt
            self.factor, failed = lapack.dpotrf(H.T, lower=True, clean=False)
            if not failed:
                break
        self.ambiguous = bool(self.factor.diagonal().min() ** 2 < AMBIGUOUS_PIVOT)

    def solve(self, gradient: Array) -> Array:
        sides = gradient.reshape(-1, self.size).take(self.chosen, axis=1) * self.scale
        if len(sides) == 1:  # LAPACK's routine for many sides is slow on one
            half = blas.dtrsv(self.factor, sides[0], lower=True)
            solved = blas.dtrsv(self.factor, half, lower=True, trans=True)
        else:
            solved = lapack.dpotrs(self.factor, sides.T, lower=True)[0].T
        step = np.zeros((len(sides), self.size))
        step[:, self.chosen] = solved * self.scale
        return step.reshape(gradient.shape)
