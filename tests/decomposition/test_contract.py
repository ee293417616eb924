"""What holds for every estimator of the family."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from gramian import PCA, FactorAnalysis, KernelPCA, ProbabilisticPCA, TruncatedSVD
from tests.decomposition.tables import low_rank

MODELS = [
    PCA(2),
    ProbabilisticPCA(2),
    TruncatedSVD(),
    FactorAnalysis(2),
    KernelPCA(2),
    KernelPCA(2, kernel="rbf"),
]


@parametrize_with_checks(
    [
        PCA(),
        PCA(1, whiten=True),
        ProbabilisticPCA(),
        TruncatedSVD(),
        FactorAnalysis(),
        KernelPCA(),
        KernelPCA(2, kernel="rbf"),
        KernelPCA(2, kernel="precomputed"),
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_weights_order_and_storage_do_not_change_the_problem(rng, model):
    X, weights = low_rank(rng, 80, 7, 2), rng.integers(4, size=80)
    X[rng.random(X.shape) < 0.05] = 0
    want = clone(model).fit(rng.permutation(X.repeat(weights, axis=0))).transform(X)
    for table in (X, sparse.csr_array(X), pl.DataFrame(X)):
        fitted = clone(model).fit(table, sample_weight=weights)
        assert_allclose(fitted.transform(table), want, atol=1e-6)
        assert fitted.verify(table, sample_weight=weights)
        assert not fitted.verify(table, sample_weight=np.where(weights, 3 / (weights + 1), 0))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_threads_do_not_change_a_bit(rng, model):
    X = low_rank(rng, 1200, 40, 2)
    with threadpool_limits(1):
        want = clone(model).fit(X).transform(X)
    assert_array_equal(clone(model).fit(X).transform(X), want)
