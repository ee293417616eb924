"""Quadrature that finds kinks and jumps by halving the panels that hide them."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from gramian.core.arrays import EPS, Array
from gramian.core.memory import require_memory

NODES = 16
FIRST_PANELS, MOST_PANELS = 64, 2**15
GOAL, TOLERANCE = 1e-14, 1e-6  # for one panel, and the least that is accepted of all together
FINEST = 1024 * EPS  # a panel this narrow beside its place holds too few distinct numbers
MOST_HALVINGS = 200
BATCH = 2**13  # integrals of `means` in hand at once


@cache
def _gauss(n_nodes: int) -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = legendre.leggauss(n_nodes)
    return (nodes + 1) / 2, weights / 2


def gauss_rule(low: Array, high: Array, n_nodes: int) -> tuple[Array, Array]:
    """Nodes and weights on these panels, exact for polynomials of degree below 2·n_nodes."""
    (nodes, weights), widths = _gauss(n_nodes), (high - low)[:, None]
    return (low[:, None] + widths * nodes).ravel(), (widths * weights).ravel()


@cache
def _probes() -> tuple[Array, Array]:
    """Points between the nodes and just inside the ends, and the matrix that interpolates there.

    Without the outer two, a jump between a panel's end and its first node would go unseen.
    """
    nodes = _gauss(NODES)[0]
    probes = np.r_[1e-13, (nodes[1:] + nodes[:-1])[1::2] / 2, 1 - 1e-13]
    at_nodes, at_probes = (legendre.legvander(2 * t - 1, NODES - 1) for t in (nodes, probes))
    return probes, np.linalg.solve(at_nodes.T, at_probes.T).T


def resolving_rule(values: Callable[[Array], Array], edges: Array) -> tuple[Array, Array]:
    """Nodes and weights that integrate all products of two columns of `values(t)`.

    A panel is halved until each column is a polynomial on it, or it is too narrow to matter.
    """
    a, b = edges[0], edges[-1]
    edges = np.union1d(edges, np.linspace(a, b, FIRST_PANELS + 1))
    low, high = edges[:-1], edges[1:]
    (nodes, weights), (probes, interpolate) = _gauss(NODES), _probes()
    goal = GOAL * max(1.0, max(abs(a), abs(b)) / (b - a) / 64)  # the nodes themselves are rounded
    finished: list[tuple[Array, Array]] = []
    squares, error, n_finished = np.zeros(1), 0.0, 0
    for halvings in range(MOST_HALVINGS + 1):
        widths = high - low
        n_values = 2 * len(low) * NODES * len(squares)
        require_memory(32.0 * n_values, "This quadrature", "Name the functions' `breaks`.")
        t = low[:, None] + widths[:, None] * np.r_[nodes, probes]
        t = np.clip(t, np.nextafter(low, high)[:, None], np.nextafter(high, low)[:, None])
        with np.errstate(all="ignore"):
            found = values(t.ravel()).reshape(*t.shape, -1)
            own = widths[:, None] * (weights @ found[:, :NODES] ** 2)
        if not (np.isfinite(found).all() and np.isfinite(own).all()):
            place = t.flat[np.nan_to_num(np.abs(found), nan=np.inf).max(2).argmax()]
            raise ValueError(f"A function, or its square, is not finite at {place:.6g}.")
        norms = np.sqrt(squares + own.sum(0))
        found = found / np.where(norms > 0, norms, 1 / np.sqrt(b - a) * EPS)
        misfit = np.abs(found[:, NODES:] - interpolate @ found[:, :NODES])
        size = np.maximum(np.abs(found[:, :NODES]).max((1, 2)), (b - a) ** -0.5)
        # At an integrable pole, an outer probe may be far larger than anything that counts.
        errors = widths * size * np.minimum(misfit.max(2), 4 * size[:, None]).mean(1)
        split = (errors > goal) & (widths > FINEST * np.maximum(np.abs(low), np.abs(high)))
        if halvings == MOST_HALVINGS or n_finished + len(low) + split.sum() > MOST_PANELS:
            split[:] = False
        finished.append((low[~split], high[~split]))
        squares, error = squares + own[~split].sum(0), error + errors[~split].sum()
        n_finished += len(finished[-1][0])
        if not split.any():
            break
        middle = (low[split] + high[split]) / 2
        low, high = np.r_[low[split], middle], np.r_[middle, high[split]]
    if error > 30 * TOLERANCE:  # the estimate runs about this far above the error
        raise ValueError(
            f"The integral does not settle near {low[errors.argmax()]:.6g}: a function's square "
            "may not be integrable there, or it oscillates too fast."
        )
    lows, highs = zip(*finished, strict=True)
    return gauss_rule(np.concatenate(lows), np.concatenate(highs), NODES)


@cache
def _nested_rule() -> tuple[Array, Array]:
    """Clenshaw–Curtis nodes on [0, 1]; their weights, and those less the rule on every other."""

    def weights(nodes: Array) -> Array:
        moments = np.eye(len(nodes))[0]
        return np.linalg.solve(legendre.legvander(2 * nodes - 1, len(nodes) - 1).T, moments)

    nodes = (1 - np.cos(np.linspace(0, np.pi, NODES + 1))) / 2
    fine = weights(nodes)
    difference = fine.copy()
    difference[::2] -= weights(nodes[::2])
    return nodes, np.column_stack([fine, difference])


def means(
    f: Callable[[Array, Array], Array], cuts: Array, scale: Array, detail: tuple[float, float]
) -> Array:
    """For each row i of sorted `cuts`, the mean of t ↦ f(i, t) from its first to its last.

    f is continuous, and smooth between cuts. It is given a column of indices and rows of points.
    Values far below scale[i] count for nothing. `detail` has the widths of the narrowest peaks
    that f may have beside a cut, and anywhere: they could otherwise hide between the nodes.
    """
    (nodes, rules), total = _nested_rule(), np.zeros(len(cuts))
    owner, piece = np.nonzero(np.diff(cuts, axis=1) > 0)
    lengths = cuts[:, -1] - cuts[:, 0]
    waiting = [(owner, cuts[owner, piece], cuts[owner, piece + 1])]
    while waiting:
        owner, low, high = waiting.pop()
        if len(owner) > BATCH:
            waiting.append((owner[BATCH:], low[BATCH:], high[BATCH:]))
            owner, low, high = owner[:BATCH], low[:BATCH], high[:BATCH]
        share = (high - low) / lengths[owner]
        t = low[:, None] + (high - low)[:, None] * nodes
        mean, error = (f(owner[:, None], t) @ rules).T * share
        # The error is that of the coarse rule. The fine one has about twice the digits.
        split = np.abs(error) > 1e-10 * scale[owner]
        at_cut = ((cuts[owner] == low[:, None]) | (cuts[owner] == high[:, None])).any(1)
        split |= high - low > np.where(at_cut, 4 * detail[0], 32 * detail[1])
        split &= share > 1e-12
        np.add.at(total, owner[~split], mean[~split])
        if split.any():
            low, middle, high = low[split], (low + high)[split] / 2, high[split]
            waiting.append((np.tile(owner[split], 2), np.r_[low, middle], np.r_[middle, high]))
    return total
