"""The rules that make axes unique: their order, their signs, and which of them are null."""

import numpy as np

from gramian.core.arrays import Array, frozen
from gramian.core.jit import kernel
from gramian.core.threads import interruptible
from gramian.decomposition.axes.centred import Centred
from gramian.decomposition.axes.products import without

SIGN_TIE = 1e-6  # loadings this near in size count as equal


def _null_axes(data: Centred, V: Array, count: int) -> Array:
    """Orthonormal axes outside V that depend on its span alone: constant columns come first."""
    constant = np.flatnonzero(data.norms == 0)[:count]
    axes = np.zeros((count, V.shape[1]))
    axes[np.arange(len(constant)), constant] = 1
    if count > len(constant):
        live = data.norms > 0
        basis = V[:, live]
        others = np.random.default_rng(0).standard_normal((count - len(constant), basis.shape[1]))
        others = np.linalg.qr(without(without(others, basis), basis).T)[0].T
        axes[len(constant) :, live] = without(without(others, basis), basis)
    return axes


def _rank(data: Centred, sigma: Array, V: Array) -> int:
    """Of the part of A along V, with each column in units of its own rounding."""
    levels, (n, d) = data.column_levels, data.X.shape
    scaled = sigma[:, None] * V / np.where(levels > 0, levels, np.inf)
    values = interruptible(lambda: np.linalg.svdvals(scaled), 10 * len(V) * V.size)
    return int(np.count_nonzero(values > 1 + (d / n) ** 0.5 / 2))


def tidy(data: Centred, sigma: Array, V: Array, count: int) -> tuple[Array, Array]:
    """`count` axes, where those that only rounding sets apart from null are null, and come last."""
    arithmetic, level = data.noise(V)
    real = (-sigma).argsort(kind="stable")
    if np.count_nonzero(null := sigma <= level):
        if len(coarse := real[(null & (sigma > arithmetic))[real]]):
            # One coarse column explains many axes singly, but it cannot lower the rank by many.
            null[coarse[: max(_rank(data, sigma, V) - np.count_nonzero(~null), 0)]] = False
        real = real[~null[real]]
    sigma, V = sigma[real[:count]], V.take(real[:count], 0)
    if missing := count - len(sigma):
        return np.append(sigma, np.zeros(missing)), np.vstack([V, _null_axes(data, V, missing)])
    return sigma, V


@kernel()
def _find_signs(V: Array, signs: Array) -> None:
    for i in range(len(V)):
        largest = 0.0
        for x in V[i]:
            largest = max(largest, abs(x))
        for x in V[i]:
            if abs(x) >= (1 - SIGN_TIE) * largest:
                signs[i] = -1.0 if x < 0 else 1.0
                break


def fix_signs(V: Array) -> Array:
    """Make each axis's largest loading positive (of ties, the first), and give the signs used."""
    _find_signs(frozen(V), signs := np.zeros(len(V)))
    V *= signs[:, None]
    V += 0.0  # turns −0 into 0
    return signs
