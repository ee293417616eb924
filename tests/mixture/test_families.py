"""The Bayesian, Bernoulli and multinomial mixtures, and EM by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special, stats
from sklearn import mixture
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import BayesianGaussianMixture, BernoulliMixture, GaussianMixture, MultinomialMixture
from tests.mixture.tables import groups
from tests.mixture.test_gaussian_mixture import each_kind

each_discrete = pytest.mark.parametrize("estimator", [BernoulliMixture, MultinomialMixture])


def discrete_table(rng, estimator, n=600, d=30):
    labels = np.arange(n) % 3
    if estimator is BernoulliMixture:
        return 1.0 * (rng.random((n, d)) < rng.beta(0.5, 0.5, (3, d))[labels]), labels
    topics = rng.dirichlet(np.full(d, 0.3), 3)[labels]
    return 1.0 * rng.multinomial(rng.integers(15, 60, n), topics), labels


def unsuitable_checks(estimator):
    reason = "on sparse input, the check takes whatever has predict_proba for a classifier"
    names = ["check_estimator_sparse_array", "check_estimator_sparse_matrix"]
    return {} if isinstance(estimator, BayesianGaussianMixture) else dict.fromkeys(names, reason)


@parametrize_with_checks(
    [
        BayesianGaussianMixture(n_components=2),
        BernoulliMixture(2, binarize=0.5),
        MultinomialMixture(2),
    ],
    expected_failed_checks=unsuitable_checks,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@each_kind
@pytest.mark.parametrize("prior", ["dirichlet_process", "dirichlet_distribution"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_posterior_is_a_fixed_point_of_the_peer(rng, kind, prior):
    X = groups(rng, 300, 3, 3)
    options = {
        "n_components": 4,
        "covariance_type": kind,
        "weight_concentration_prior_type": prior,
        "mean_precision_prior": 0.7,
        "reg_covar": 0.0,
        "random_state": 0,
    }
    ours = BayesianGaussianMixture(tol=1e-9, **options).fit(X)
    peer = mixture.BayesianGaussianMixture(max_iter=1, warm_start=True, **options).fit(X)
    names = ["weight_concentration_", "mean_precision_", "degrees_of_freedom_", "means_"]
    names += ["covariances_", "precisions_cholesky_"]
    for name in names:
        setattr(peer, name, getattr(ours, name))
    peer.fit(X)
    for name in [*names, "weights_", "precisions_", "covariance_prior_"]:
        assert_allclose(getattr(ours, name), getattr(peer, name), rtol=1e-6, atol=1e-7, strict=True)
    assert_allclose(ours.lower_bound_, peer.lower_bound_, rtol=1e-8)
    assert_allclose(ours.score_samples(X), peer.score_samples(X), rtol=1e-6)
    assert np.diff(ours.lower_bounds_).min() > -1e-9


def test_needless_components_are_left_empty(rng):
    X = groups(rng, 900, 2, 3, separation=12)
    model = BayesianGaussianMixture(n_components=8, random_state=0).fit(X)
    assert np.count_nonzero(model.weights_ > 0.01) == 3
    assert model.verify(X)
    for name in ("means_", "covariances_", "weights_"):
        value = getattr(model, name)
        setattr(model, name, 1.02 * value)
        assert not model.verify(X)
        setattr(model, name, value)


def test_a_singular_table_has_a_bayesian_fit(rng):
    X = groups(rng, 200, 2, 2, separation=20)
    X = np.c_[X, X.sum(axis=1), np.ones(200)]
    labels = BayesianGaussianMixture(n_components=2, random_state=0).fit_predict(X)
    assert adjusted_rand_score(labels, np.arange(200) % 2) == 1


@each_discrete
def test_discrete_densities_and_steps_are_the_textbook_ones(rng, estimator):
    X, _ = discrete_table(rng, estimator, 70, 5)
    weights, p, w = [0.2, 0.3, 0.5], rng.dirichlet(np.ones(5), 3), rng.uniform(size=70)
    if estimator is BernoulliMixture:
        joint = np.log(weights) + stats.bernoulli.logpmf(X[:, None], p).sum(axis=2)
    else:
        joint = np.log(weights) + stats.multinomial.logpmf(X[:, None], X.sum(axis=1)[:, None], p)
    shares = special.softmax(joint, axis=1) * w[:, None]
    sums, mass = shares.T @ X + 0.5, shares.sum(axis=0)
    totals = mass + 1 if estimator is BernoulliMixture else sums.sum(axis=1)
    model = estimator.from_parameters(weights, p, alpha=0.5)
    for table in (X, X.astype(np.float32), sparse.csr_array(X), sparse.coo_matrix(X)):
        assert_allclose(model.score_samples(table), special.logsumexp(joint, axis=1), rtol=1e-12)
        stepped = model.em_step(table, w)
        assert_allclose(stepped.weights_, mass / w.sum(), rtol=1e-12)
        assert_allclose(stepped.probabilities_, sums / totals[:, None], rtol=1e-12)


@each_discrete
@pytest.mark.parametrize(("d", "alpha"), [(30, 0), (200, 0.01)])
def test_discrete_groups_are_found_and_counted(rng, estimator, d, alpha):
    X, labels = discrete_table(rng, estimator, d=d)
    models = [estimator(k, alpha=alpha, random_state=0).fit(X) for k in (2, 3, 4)]
    model = min(models, key=lambda model: model.bic(X))
    assert adjusted_rand_score(model.predict(X), labels) > 0.98
    assert_allclose(
        clone(model).fit(sparse.csr_array(X)).probabilities_, model.probabilities_, atol=1e-9
    )
    drawn, own = model.sample(20_000)
    refit = estimator(3).fit_labelled(drawn, own)
    assert_allclose(refit.probabilities_, model.probabilities_, atol=0.03)
    assert model.verify(X)
    model.probabilities_ = 0.9 * model.probabilities_ + 0.1 / d
    assert not model.verify(X)


@pytest.mark.parametrize(
    ("estimator", "value", "message"),
    [
        (BernoulliMixture, 2, "Column 1 of X holds 2, not 0 or 1"),
        (MultinomialMixture, -1, "column 1 of X holds -1"),
        (MultinomialMixture, np.nan, "NaN at row 2, column 1"),
    ],
)
def test_values_outside_the_family_are_named(estimator, value, message):
    X = np.eye(4)
    X[2, 1] = value
    with pytest.raises(ValueError, match=message):
        estimator(2).fit(X)


def test_em_by_hand(rng):
    model = GaussianMixture.from_parameters([0.5, 0.5], [[0], [2]], [[[1]], [[1]]])
    assert model.predict_proba([[0]])[0, 0] == pytest.approx(1 / (1 + np.exp(-2)))
    X = rng.normal(3 * (np.arange(200) % 2))[:, None]
    q, stepped = model.predict_proba(X), model.em_step(X)
    assert_allclose(model.means_.ravel(), [0, 2])
    assert_allclose(stepped.means_, q.T @ X / q.sum(axis=0)[:, None])
    by_shares = GaussianMixture(2, reg_covar=0).fit_labelled(X, q)
    assert_allclose(by_shares.covariances_, stepped.covariances_)
    assert model.jensen_bound(X, q) == pytest.approx(model.score(X))
    assert model.score(X) < stepped.jensen_bound(X, q) < stepped.score(X)
    assert not stepped.certificate_.ok


def test_the_complete_data_fit_is_each_group_on_its_own(rng):
    X, labels = groups(rng, 90, 2, 3) + 1e6, np.arange(90) % 3
    model = GaussianMixture(3, reg_covar=0).fit_labelled(X, labels)
    normals = [stats.multivariate_normal(*stats.multivariate_normal.fit(X[k::3])) for k in range(3)]
    assert_allclose(model.covariances_, [normal.cov for normal in normals], rtol=1e-8)
    complete = np.mean([normal.logpdf(X[k::3]) for k, normal in enumerate(normals)]) - np.log(3)
    assert model.jensen_bound(X, labels) == pytest.approx(complete)
    with pytest.raises(ValueError, match="Component 3 is given no row"):
        GaussianMixture(4).fit_labelled(X, labels)


def test_a_narrow_shared_variance_makes_a_step_of_k_means(rng):
    X = groups(rng)
    start = GaussianMixture.from_parameters(
        [0.25] * 4, X[:4], [1e-9] * 4, covariance_type="spherical"
    )
    nearest = np.linalg.norm(X[:, None] - X[:4], axis=2).argmin(axis=1)
    assert_allclose(start.em_step(X).means_, [X[nearest == k].mean(axis=0) for k in range(4)])
