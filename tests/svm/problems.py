import numpy as np


def blobs(rng, n, d=3, k=2):
    """Overlapping classes, with rows in no order."""
    y = rng.permutation(n) % k
    return rng.normal(size=(n, d)) + 2 * rng.normal(size=(k, d))[y] / np.sqrt(d), y
