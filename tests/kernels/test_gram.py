import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from gramian.kernels import RBF, LazyGram, Polynomial, StoredGram
from gramian.kernels.lanes import padded


@pytest.mark.parametrize("form", ["lazy", "rough", "cached", "stored"])
def test_every_form_is_the_same_matrix(form, rng):
    X = 1e6 + rng.normal(size=(300, 70))
    K, focus = np.exp(-0.01 * cdist(X, X, "sqeuclidean")), np.arange(20, 300, 2)
    lazy = LazyGram(RBF(0.01).formula, X)
    gram = {
        "lazy": lazy,
        "rough": lazy.rough(1e-6),
        "cached": lazy.rough(1e-6).focus(focus, 1e6),
        "stored": StoredGram(K),
    }[form]
    rounding = 10 * np.finfo(gram.dtype).eps
    assert (gram.dtype == np.float32) == (form in ("rough", "cached"))
    for _ in range(3):
        rows, columns = rng.permutation(focus)[:90], rng.permutation(focus)[:30]
        block, w = padded(90, 90, gram.dtype), rng.normal(size=30)
        gram.fill(rows, block)
        assert_allclose(block[:, :90], K[np.ix_(rows, rows)], rtol=0, atol=rounding)
        want = K[np.ix_(rows, columns)] @ w
        assert_allclose(gram.times(rows, columns, w), want, rtol=0, atol=30 * rounding)


def test_float32_is_refused_where_it_would_mislead(rng):
    X = rng.normal(size=(100, 2))
    spread_out, large = LazyGram(RBF(1e9).formula, X), LazyGram(Polynomial(9).formula, X + 5)
    assert spread_out.rough(1e-3) is spread_out
    assert large.rough(1e-3) is large


def test_rows_are_kept_only_within_the_cache_size(rng):
    lazy = LazyGram(RBF().formula, rng.normal(size=(100, 70)))
    assert lazy.focus(np.arange(100), 79_000) is lazy
    assert lazy.focus(np.arange(100), 80_000) is not lazy
