"""The minimum of a piecewise objective, in decimal arithmetic of 120 digits.

Every such objective is a ridge plus, for each row, the greatest of a few planes. One plain
interior-point method finds the minimum of any such sum.
"""

from decimal import Context, Decimal, localcontext
from functools import wraps
from typing import NamedTuple

import numpy as np

ROUNDING, DIGITS, MOST_ROUNDING = map(Decimal, ("3e-14", "1e-11", "1e-5"))
exact = np.frompyfunc(lambda x: Decimal(float(x)), 1, 1)


def precisely(function):
    @wraps(function)
    def call(*arguments):
        with localcontext(Context(prec=120)):
            return float(function(*arguments))

    return call


class Planes(NamedTuple):
    """Σᵢ costᵢ·ξᵢ^power, where ξᵢ is the greatest of offsets[i, k] − normals[i, k]·β."""

    normals: np.ndarray
    offsets: np.ndarray
    costs: np.ndarray
    power: int = 1

    def at(self, beta, doubt=0):
        """With each plane lowered by the `doubt` in its height."""
        return self.costs @ np.maximum(self.heights(beta) - doubt, 0).max(1) ** self.power

    def heights(self, beta):
        return self.offsets - self.normals @ beta


def residual_planes(A, y, slopes, costs, epsilon=0, power=1):
    """The greatest of slope·(y − Aβ) − epsilon·|slope|, over each row's `slopes`."""
    offsets = slopes * y[:, None] - epsilon * abs(slopes)
    return Planes(slopes[:, :, None] * A[:, None], offsets, costs, power)


def absolute_planes(costs, width):
    """Σ costⱼ·|βⱼ| over the first entries of β."""
    d = len(costs)
    return residual_planes(exact(np.eye(d, width)), costs * 0, exact([[1, -1]] * d), costs)


def solver(H):
    L = H + np.diag(H.diagonal() * Decimal("1e-100") + (H.diagonal() == 0))
    for j in range(len(L)):
        L[j + 1 :, j] /= L[j, j]
        L[j + 1 :, j + 1 :] -= np.outer(L[j + 1 :, j], L[j, j + 1 :])

    def solve(x):
        for j in range(1, len(L)):
            x[j] -= L[j, :j] @ x[:j]
        for j in reversed(range(len(L))):
            x[j] = (x[j] - L[j, j + 1 :] @ x[j + 1 :]) / L[j, j]
        return x

    return solve


def minimum(ridge, *losses):
    """The least of ½·Σ ridgeⱼ·βⱼ² plus the losses, to 13 digits, and each plane's multiplier."""
    N = np.vstack([p.normals.reshape(p.offsets.size, -1) for p in losses])
    offsets = np.concatenate([p.offsets.ravel() for p in losses])
    counts = np.concatenate([[p.offsets.shape[1]] * len(p.costs) for p in losses])
    price = np.concatenate([p.costs * (p.power == 1) for p in losses])
    bend = np.concatenate([p.costs * 2 * (p.power == 2) for p in losses])
    starts, owner = counts.cumsum() - counts, np.arange(len(counts)).repeat(counts)
    start = sum(p.costs @ abs(p.offsets).max(1) for p in losses) or Decimal(1)
    beta, xi = ridge * 0, 2 * np.maximum.reduceat(abs(offsets), starts)
    xi += start / len(xi) / (price + bend)
    s, z = xi[owner] - offsets, ((price + bend * xi) / counts.astype(object))[owner]
    infeasible = Decimal(1)
    for _ in range(400):
        value, gap = beta @ (ridge * beta) / 2 + xi @ (price + bend * xi / 2), s @ z
        if gap < value / 10**13 + start / 10**60 and infeasible < 1e-35:
            return value - gap, z
        theta = z / s
        weighted, total = N * theta[:, None], np.add.reduceat(theta, starts) + bend
        mean = np.add.reduceat(weighted, starts) / total[:, None]
        solve = solver(np.diag(ridge) + weighted.T @ (N - mean[owner]))
        aim = 0 * z
        for correcting in (False, True):
            pull = np.add.reduceat(aim, starts) - price - bend * xi
            d_beta = solve(aim @ N - ridge * beta - pull @ mean)
            d_xi = pull / total - mean @ d_beta
            ds = d_xi[owner] + N @ d_beta
            dz = aim - z - theta * ds
            step = 1 / max(Decimal(1), *(-ds / s), *(-dz / z))
            if not correcting:
                centre = ((s + step * ds) @ (z + step * dz) / gap) ** 3 * gap / len(s)
                aim = (centre - step * ds * dz) / s
        step *= 1 - min((1 - step) / 10 + Decimal("1e-6"), Decimal("0.05"))
        beta, xi, s, z = beta + step * d_beta, xi + step * d_xi, s + step * ds, z + step * dz
        infeasible *= 1 - step
    raise ArithmeticError("The reference did not converge.")


def excess(loss, beta, ridge, l1, X, allowed):
    """(objective − minimum) / objective. β has a weight for each column of X, then any b."""
    d, p = X.shape[1], len(beta)
    ridges = exact([ridge] * d + [0] * (p - d))
    terms = abs(loss.normals) @ abs(beta)
    terms += (
        abs(loss.normals).max(2) > 0
    ) * terms.mean()  # the fit is rounded for all rows at once
    reach = np.ptp(loss.offsets.max(1) if np.ptp(loss.offsets.max(1)) else loss.offsets)
    doubt = np.minimum(ROUNDING * terms, MOST_ROUNDING * reach) + ROUNDING * abs(loss.offsets) / 16
    objective = loss.at(beta, doubt) + ridges @ beta**2 / 2 + l1 * abs(beta[:d]).sum()
    if not objective:
        return 0
    loss = loss._replace(costs=np.minimum(loss.costs, objective * 10**30))
    used = np.flatnonzero(abs(loss.normals).max((0, 1)) > 0)
    loss, ridges, X = (
        loss._replace(normals=loss.normals[:, :, used]),
        ridges[used],
        X[:, used[used < d]],
    )
    if not len(used):
        return 1 - loss.at(ridges) / objective
    penalties = [absolute_planes(X[0] * 0 + l1, len(used))] if l1 and X.size else []
    least, z = minimum(ridges, loss, *penalties)
    if 1 - least / objective > allowed and X.size:
        pulls = z[: loss.offsets.size].reshape(loss.offsets.shape)
        pulls = (pulls * (abs(loss.normals).max(2) > 0)).sum(1)
        centre = np.sort(X, axis=0)[len(X) // 2] * (p > d)
        noise = pulls @ (DIGITS * abs(X - centre) + ROUNDING * abs(X))
        least = minimum(ridges, loss, absolute_planes(noise + l1, len(used)))[0]
    return 1 - least / objective
