"""Fits near a saddle, a singular covariance or a flat likelihood."""

import numpy as np
import pytest

from gramian import CertificateWarning, GaussianMixture, MultinomialMixture
from tests.audit.trial import RIGHT, WRONG, outcome


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        pytest.param("GaussianMixture", 470, id="twins at a saddle"),
        pytest.param("GaussianMixture", 565, id="reseeded under a lowered floor"),
        pytest.param("GaussianMixture", 24192, id="a far row under a thin covariance"),
        pytest.param("GaussianMixture with NaN", 244, id="a variance cancels"),
        pytest.param("GaussianMixture with NaN", 285, id="jumps along a flat likelihood"),
        pytest.param("GaussianMixture with NaN", 85, id="gaps follow the floor down"),
        pytest.param("GaussianMixture with NaN", 2240, id="fills rounded far from zero"),
        pytest.param("BayesianGaussianMixture", 4295, id="a thin posterior off its rows"),
        pytest.param("GaussianMixture with NaN", 6038, id="singular under a lowered floor"),
        pytest.param("GaussianMixture with NaN", 7067, id="an empty component comes back"),
        pytest.param("BayesianGaussianMixture", 7328, id="a light component is blurred"),
        pytest.param("BayesianGaussianMixture", 500096, id="the prior drowns the start's floor"),
        pytest.param("BernoulliMixture", 56, id="an empty component without alpha"),
        pytest.param("MultinomialMixture", 41, id="jumps learnt the wrong way"),
        pytest.param("GaussianMixture with NaN", 8174, id="the floor sinks to rounding"),
        pytest.param("GaussianMixture with NaN", 22221, id="a light component moves unseen"),
        pytest.param("GaussianMixture with NaN", 100288, id="a thin covariance has far to turn"),
        pytest.param("GaussianMixture with NaN", 100317, id="thin across several gaps"),
        pytest.param("MultinomialMixture", 8083, id="a vanished probability comes back"),
        pytest.param("MultinomialMixture", 20479, id="large counts magnify an empty component"),
    ],
)
def test_a_hard_problem_is_solved(name, seed):
    assert outcome(name, seed) == RIGHT


def test_a_covariance_may_be_out_by_more_than_one_rounding():
    assert outcome("GaussianMixture", 20390) != WRONG


def test_twins_that_are_about_to_part_are_not_certified():
    """With kurtosis 30, a difference in the twins' variances grows about 14 times in a step."""
    X = np.r_[-1.0, 1.0, np.zeros(58)][:, None] * np.sqrt(30)
    twins = GaussianMixture.from_parameters([0.5, 0.5], [[0], [0]], [[[1 - 1e-9]], [[1 + 1e-9]]])
    assert not twins.set_params(reg_covar=0).verify(X)


@pytest.mark.parametrize("tiny", [1e-20, 1e-90])
def test_a_vanished_probability_that_grows_is_followed(tiny):
    """The last row is in the wrong component, and each step multiplies `tiny` by only 1.6."""
    X = np.array([[17.0, 0, 0], [0, 3, 0], [2, 0, 1]])
    weights, probabilities = [1 / 3, 2 / 3], [[1, 0, tiny], [2 / 6, 3 / 6, 1 / 6]]
    model = MultinomialMixture.from_parameters(weights, probabilities, alpha=0, warm_start=True)
    assert not model.verify(X)
    assert model.fit(X).probabilities_[0, 2] == pytest.approx(1 / 20, rel=0.01)


def test_a_fill_that_rounds_to_the_mean_is_not_certified(rng):
    """The fills would lie under one unit in the last place from 6.1, a hundredth of a deviation."""
    X = np.c_[rng.normal(size=30), np.r_[np.full(20, np.nan), np.full(10, 6.1)]]
    precision = np.linalg.inv([[1, 1e-14], [1e-14, 1e-26]])
    model = GaussianMixture(reg_covar=1e-26, tol=1e-5, precisions_init=[precision])
    with pytest.warns(CertificateWarning, match="nearly singular"):
        model.set_params(means_init=[[0, 6.1 + 1e-13]], weights_init=[1]).fit(X)


def test_a_covariance_that_rounding_blurs_is_not_certified(rng):
    x = rng.normal(size=(50, 1))
    with pytest.warns(CertificateWarning, match="nearly singular"):
        model = GaussianMixture(reg_covar=1e-14).fit(x * [1, 2, 3])
    assert model.n_iter_ < 100
