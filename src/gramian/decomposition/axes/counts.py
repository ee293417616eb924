"""Rules for how many components to keep, given all the variances in falling order."""

import numpy as np
from scipy.special import gammaln

from gramian.core.arrays import EPS, Array


def count_for_share(variances: Array, share: float) -> int:
    """The fewest components that explain more than `share` of the variance."""
    explained = np.cumsum(variances)
    return int(np.searchsorted(explained[:-1] / explained[-1], share, side="right")) + 1


def log_evidence(variances: Array, n: float) -> Array:
    """log p(data | k) of probabilistic PCA for k = 1, …, d − 1, by Laplace's method.

    Minka, "Automatic choice of dimensionality for PCA" (2000). The variances are positive.
    """
    d = len(variances)
    k = np.arange(1, d)
    noise = np.cumsum(variances[::-1])[::-1][1:] / (d - k)
    logs = np.log(variances)
    log_kept, log_noise = np.cumsum(logs)[:-1], np.log(noise)
    angles = d * k - k * (k + 1) / 2
    halves = (d - k + 1) / 2
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    likelihood = -n / 2 * (log_kept + (d - k) * log_noise)

    def log_gaps(larger: Array | float, smaller: Array | float) -> float:
        return np.log(np.maximum(larger - smaller, EPS * larger)).sum()

    # The Hessian has an entry n·(λᵢ − λⱼ)(1/λ̂ⱼ − 1/λᵢ) for each kept i and each j > i, where λ̂ⱼ is
    # λⱼ if j is kept and the noise otherwise.
    to_later = np.cumsum([log_gaps(variances[i], variances[i + 1 :]) for i in range(d - 1)])
    among_kept = np.cumsum([log_gaps(variances[:j], variances[j]) for j in range(d - 1)])
    to_noise = np.array([log_gaps(variances[:i], noise[i - 1]) for i in k])
    hessian = to_later + among_kept - (k - 1) * log_kept + angles * np.log(n)
    hessian += (d - k) * (to_noise - log_kept - k * log_noise)
    return prior + likelihood + ((angles + k) * np.log(2 * np.pi) - hessian - k * np.log(n)) / 2


def count_by_evidence(variances: Array, n: float) -> int:
    """The most probable number of components; for data with no noise at all, their rank."""
    rank = int(np.count_nonzero(variances))
    if rank < len(variances) or rank == 1:
        return max(rank, 1)
    return int(log_evidence(variances, n).argmax()) + 1


def elbow_depths(variances: Array) -> Array:
    """For k = 1, 2, …: how far the scree plot lies below its chord at the next component."""
    chord = np.linspace(variances[0], variances[-1], len(variances))
    return (chord - variances)[min(1, len(variances) - 1) :] / variances[0]
