"""How the figures of this part draw a mixture in the plane."""

import numpy as np

from gramian import GaussianMixture
from gramian.book.drawing import SERIES, Array, Sketch, blend
from gramian.book.parts.props import on_circle


def cloud(center: tuple[float, float], axes: Array, count: int, seed: int) -> Array:
    """A Gaussian cloud: round noise under the matrix `axes`."""
    return center + np.random.default_rng(seed).normal(size=(count, 2)) @ axes.T


def outline(panel: Sketch, model: GaussianMixture, numbered: bool = True) -> None:
    """Each component's ellipses, at one and two standard deviations."""
    for k, (mean, covariance) in enumerate(zip(model.means_, model.covariances_, strict=True)):
        variances, directions = np.linalg.eigh(covariance)
        axes = directions * np.sqrt(variances.clip(0))
        panel.ellipse(mean, 2 * axes, color=SERIES[k], fill=0.06, width=2)
        panel.ellipse(mean, axes, color=SERIES[k], fill=0.08, width=0)
        if numbered:
            outwards = on_circle(mean)
            rim = mean + 2 * axes @ on_circle(outwards @ axes)
            panel.label(rim, str(k + 1), SERIES[k], outwards)


def share_out(panel: Sketch, X: Array, responsibilities: Array) -> None:
    """Points in the colours of their components, mixed in the shares that each holds."""
    panel.points(X, 7, colors=[blend(shares) for shares in responsibilities.round(1).tolist()])
