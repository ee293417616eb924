"""Clouds of points whose covariance is known exactly."""

import numpy as np

from gramian import linalg
from gramian.book.drawing import Array


def standardised(P: Array) -> Array:
    """The rows, moved and sheared to have the mean 0 and the covariance I, with divisor N."""
    centred = P - P.mean(axis=0)
    return linalg.orthonormalize(centred, "modified").Q * np.sqrt(len(P))


ROUND = standardised(np.random.default_rng(11).normal(size=(70, 2)))


def heading(degrees: float) -> Array:
    return linalg.rotation(np.radians(degrees))[:, 0]
