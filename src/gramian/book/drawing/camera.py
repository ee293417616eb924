"""A view of three dimensions, without perspective."""

from dataclasses import dataclass

import numpy as np

from gramian.book.drawing.numbers import Numbers
from gramian.core.arrays import Array


@dataclass(frozen=True)
class Camera:
    """Looks at the origin with z up, from angles in degrees."""

    azimuth: float = 30
    elevation: float = 20

    @property
    def frame(self) -> Array:
        """Rows: the screen's right, its up, and the direction towards the viewer."""
        a, e = np.radians([self.azimuth, self.elevation])
        right = np.array([-np.sin(a), np.cos(a), 0])
        towards = np.array([np.cos(a) * np.cos(e), np.sin(a) * np.cos(e), np.sin(e)])
        return np.array([right, np.cross(towards, right), towards])

    def project(self, points: Numbers) -> Array:
        return np.asarray(points, float) @ self.frame[:2].T

    def depth(self, points: Numbers) -> Array:
        """Larger is nearer, so draw in increasing order."""
        return np.asarray(points, float) @ self.frame[2]
