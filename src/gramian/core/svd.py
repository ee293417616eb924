"""A singular value decomposition in which small values survive beside large ones."""

import numpy as np
from scipy.linalg import lapack

from gramian.core.arrays import Array
from gramian.core.threads import interruptible

PLAIN_CONDITION = 1e6  # up to which the plain SVD keeps 10 digits of each value


def graded_svd(A: Array) -> tuple[Array, Array]:
    """Singular values, and right vectors as rows, of an A that is no wider than tall.

    Each value is right relative to itself, however differently the rows of A are scaled.
    """
    work = A.size * A.shape[1]
    _, values, Vt = interruptible(lambda: np.linalg.svd(A, full_matrices=False), 20 * work)
    if not len(values) or values[0] <= PLAIN_CONDITION * values[-1]:
        return values, Vt
    # joba=2 pivots rows and columns; jobu=3 and jobp=0 ask for right vectors alone, unperturbed.
    values, _, V, scaling, _, _ = interruptible(
        lambda: lapack.dgejsv(A, joba=2, jobu=3, jobp=0), 50 * work
    )
    return values * (scaling[0] / scaling[1]), V.T
