"""Choosing the number of components."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.preprocessing import scale

from gramian import PCA, choose_components
from tests.decomposition.tables import low_rank, with_holes, with_spectrum


@pytest.mark.parametrize("method", ["auto", "variance", "elbow", "evidence", "cross-validation"])
@pytest.mark.parametrize("share", [0, 0.2])
@pytest.mark.parametrize("shape", [(300, 15), (40, 100)])
def test_every_method_finds_three_clear_factors(rng, method, share, shape):
    X = with_spectrum(rng, *shape, [150, 130, 110])[0] + rng.normal(0, 0.5, shape)
    choice = choose_components(with_holes(rng, X, share), method)
    assert choice.n_components == 3
    assert 3 in choice.scores
    assert str(choice).startswith("Kept 3 components: ")


def test_the_threshold_is_that_of_pca(rng):
    X = low_rank(rng, 100, 12, 8)
    for share in (0.3, 0.8, 0.99):
        want = PCA(share).fit(X).n_components_
        assert choose_components(X, "variance", threshold=share).n_components == want
        assert (
            choose_components(sparse.csr_array(X), "variance", threshold=share).n_components == want
        )


def test_a_table_with_no_floor_of_noise_falls_back_on_the_threshold():
    choice = choose_components(scale(datasets.load_breast_cancer().data))
    assert (choice.method, choice.n_components) == ("variance", 7)


def test_a_redundant_column_does_not_pass_for_the_end_of_the_noise(rng):
    X = low_rank(rng, 500, 14, 2)
    assert choose_components(np.c_[X, np.ones(500), X[:, 0]], "evidence").n_components <= 3


def test_a_table_with_no_noise_keeps_its_rank(rng):
    assert choose_components(low_rank(rng, 50, 10, 4, noise=0)).n_components == 4


def test_a_limit_is_kept_and_mentioned(rng):
    choice = choose_components(low_rank(rng, 200, 12, 4), max_components=2)
    assert choice.n_components == 2
    assert "4 would be" in choice.explanation


@pytest.mark.parametrize("method", ["auto", "variance", "elbow", "evidence", "cross-validation"])
@pytest.mark.parametrize("shape", [(2, 1), (9, 1), (2, 5), (3, 2), (6, 3)])
def test_tiny_tables_get_a_number_that_pca_takes(rng, method, shape):
    X = rng.normal(size=shape)
    for _ in range(2):
        assert PCA(choose_components(X, method).n_components).fit(X).certificate_
        X = np.vstack([X, np.r_[np.nan, X[0, 1:] + 1]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((5, 3)), "No column"),
        ([[1.0, 2]], "At least 2 rows"),
        ([[1, np.nan], [2, np.nan]], "Column 1"),
        ([[1, np.inf], [2, 3]], "infinity"),
    ],
)
def test_tables_with_nothing_to_choose_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        choose_components(X)
