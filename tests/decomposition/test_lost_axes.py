import numpy as np

from gramian.decomposition.axes.evidence import lost_axes
from gramian.decomposition.axes.reading import centre


def test_a_faint_axis_cannot_hide_behind_copies_of_a_large_column(rng):
    large, small, faint = rng.normal(size=(3, 40))
    X = np.c_[1e4 * large, 1e4 * large, 1e-6 * small, 1e-6 * small + 1e-11 * faint]
    data = centre(X, None, with_scatter=True, centred=False)
    assert lost_axes(data, np.array([1.0, 1, 0, 0])) == 1
    assert lost_axes(data, np.array([1.0, 1, 1, 0])) == 0
