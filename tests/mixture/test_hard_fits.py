"""Fits near a saddle, a singular covariance or a flat likelihood."""

import numpy as np
import pytest

from gramian import CertificateWarning, GaussianMixture
from tests.audit.trial import RIGHT, outcome


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        pytest.param("GaussianMixture", 470, id="twins at a saddle"),
        pytest.param("GaussianMixture", 565, id="reseeded under a lowered floor"),
        pytest.param("GaussianMixture with NaN", 244, id="a variance cancels"),
        pytest.param("GaussianMixture with NaN", 285, id="jumps along a flat likelihood"),
        pytest.param("GaussianMixture with NaN", 85, id="gaps follow the floor down"),
        pytest.param("GaussianMixture with NaN", 2240, id="fills rounded far from zero"),
        pytest.param("BayesianGaussianMixture", 4295, id="a thin posterior off its rows"),
        pytest.param("GaussianMixture with NaN", 6038, id="singular under a lowered floor"),
        pytest.param("GaussianMixture with NaN", 7067, id="an empty component comes back"),
        pytest.param("BayesianGaussianMixture", 7328, id="a light component is blurred"),
        pytest.param("BernoulliMixture", 56, id="an empty component without alpha"),
        pytest.param("MultinomialMixture", 41, id="jumps learnt the wrong way"),
    ],
)
def test_a_hard_problem_is_solved(name, seed):
    assert outcome(name, seed) == RIGHT


def test_twins_that_are_about_to_part_are_not_certified():
    """With kurtosis 30, a difference in the twins' variances grows about 14 times in a step."""
    X = np.r_[-1.0, 1.0, np.zeros(58)][:, None] * np.sqrt(30)
    twins = GaussianMixture.from_parameters([0.5, 0.5], [[0], [0]], [[[1 - 1e-9]], [[1 + 1e-9]]])
    assert not twins.set_params(reg_covar=0).verify(X)


def test_a_covariance_that_rounding_blurs_is_not_certified(rng):
    x = rng.normal(size=(50, 1))
    with pytest.warns(CertificateWarning, match="nearly singular"):
        model = GaussianMixture(reg_covar=1e-14).fit(x * [1, 2, 3])
    assert model.n_iter_ < 100
