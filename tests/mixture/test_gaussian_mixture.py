import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import mixture
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from gramian import CertificateWarning, GaussianMixture
from tests.mixture.tables import groups, matrices

KINDS = ["full", "tied", "diag", "spherical"]
each_kind = pytest.mark.parametrize("kind", KINDS)


def fit(X, k, kind="full", sample_weight=None, **options):
    model = GaussianMixture(k, covariance_type=kind, **{"random_state": 0, **options})
    return model.fit(X, sample_weight=sample_weight)


def peer_from(model, **options):
    """scikit-learn's EM, set to go on from our parameters."""
    return mixture.GaussianMixture(
        len(model.weights_),
        covariance_type=model.covariance_type,
        weights_init=model.weights_,
        means_init=model.means_,
        precisions_init=model.precisions_,
        init_params="random_from_data",
        **options,
    )


@parametrize_with_checks([GaussianMixture(2, covariance_type=kind) for kind in KINDS])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@each_kind
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("n", "d", "apart"),
    [(45, 1, 1), (99, 3, 1), (99, 4, 1), (999, 5, 1), (500, 7, 1), (4001, 18, 0.3), (1500, 41, 9)],
)
def test_one_step_is_the_textbook_step(rng, kind, n, d, apart):
    X = groups(rng, n, d, 7, apart)
    start = fit(X[: n // 2], 7, kind, max_iter=0, reg_covar=0.1)
    peer = peer_from(start, max_iter=1, reg_covar=0.01).fit(X)
    ours = GaussianMixture(**peer.get_params()).fit(X)
    for name in ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"]:
        assert_allclose(
            getattr(ours, name), getattr(peer, name), rtol=1e-9, atol=1e-10, strict=True
        )
    assert_allclose([ours.aic(X), ours.bic(X)], [peer.aic(X), peer.bic(X)], rtol=1e-11)


@each_kind
def test_predictions_follow_from_the_densities(rng, kind):
    X = groups(rng, 9001, 9)
    model = fit(X[:500], 3, kind)
    X[0] = 300  # where every density underflows
    normals = map(stats.multivariate_normal, model.means_, matrices(model))
    joint = np.log(model.weights_) + np.transpose([normal.logpdf(X) for normal in normals])
    assert_allclose(model.score_samples(X), special.logsumexp(joint, axis=1), rtol=1e-12)
    assert_allclose(model.predict_proba(X), special.softmax(joint, axis=1), rtol=1e-9, atol=1e-300)
    assert_array_equal(model.predict(X), joint.argmax(axis=1))


@each_kind
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_overlapping_groups_end_at_the_fixed_point(rng, kind):
    X = rng.normal(size=(1500, 2)) + 1.5 * (np.arange(1500)[:, None] % 5 == 0)
    model = fit(X, 2, kind, reg_covar=0)
    end = peer_from(model, tol=1e-14, max_iter=1000, reg_covar=0).fit(X)
    assert_allclose(model.weights_, end.weights_, atol=1e-3)
    assert_allclose(model.means_, end.means_, atol=3e-3)
    assert np.diff(model.lower_bounds_).min() > -1e-13
    assert model.lower_bound_ == pytest.approx(model.score(X), rel=1e-13)
    assert model.n_iter_ < 60


@each_kind
def test_units_origin_order_and_repeats_change_nothing(rng, kind):
    X, w = groups(rng), rng.integers(0, 4, 600)
    unit = 1e-6 if kind == "spherical" else np.array([1e-8, 1, 1e9])
    moved = (X + 1e5) * unit
    weighted = fit(X, 4, kind, w, tol=1e-7)
    repeated = fit(rng.permutation(moved.repeat(w, axis=0)), 4, kind, tol=1e-7)
    assert_allclose(repeated.predict_proba(moved), weighted.predict_proba(X), atol=1e-6)
    assert_allclose(weighted.bic(X, w), weighted.bic(X.repeat(w, axis=0)))


@each_kind
@pytest.mark.parametrize(("unit", "gap"), [(1e-9, 40), (1, 1e5), (1e7, 1e9)])
def test_the_floor_does_not_widen_separate_groups(rng, kind, unit, gap):
    a, b = unit * rng.normal(size=150), unit * (gap + 3 * rng.normal(size=150))
    found = np.sort(fit(np.r_[a, b][:, None], 2, kind).covariances_.ravel())
    expected = [(a.var() + b.var()) / 2] if kind == "tied" else [a.var(), b.var()]
    assert_allclose(found, expected, rtol=1e-3)


def test_the_floor_does_not_widen_a_narrow_group_beside_a_wide_one(rng):
    narrow, wide = rng.normal(0, 1e-2, 300), rng.normal(3e3, 300, 300)
    model = fit(np.r_[narrow, wide][:, None], 2)
    assert_allclose(model.covariances_.min(), narrow.var(), rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_the_floor_does_not_blur_the_difference_of_two_close_columns(rng, kind):
    begin = 1.7e9 + rng.normal(0, 1e6, 500)
    duration = rng.normal(600, 100, 500)
    model = fit(np.c_[begin, begin + duration], 1, kind)
    assert_allclose(matrices(model)[0] @ [1, -1] @ [1, -1], duration.var(), rtol=3e-3)


@pytest.mark.parametrize("sentinel", [1e5, 1e12])
def test_one_wild_value_does_not_blur_the_rest(rng, sentinel):
    a, b = rng.normal(0, 1, 200), rng.normal(20, 1, 200)
    model = fit(np.r_[a, b, sentinel][:, None], 3)
    assert_allclose(np.sort(model.means_.ravel()), [a.mean(), b.mean(), sentinel], rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_wide_column_of_noise_does_not_hide_the_groups(rng, kind):
    group = rng.integers(2, size=300)
    X = np.c_[rng.normal(0, 1e6, 300), rng.normal(20 * group)]
    for seed in range(20):
        assert len(set(zip(group, fit(X, 2, kind, random_state=seed).predict(X), strict=True))) == 2


@each_kind
def test_constant_collinear_and_discrete_columns(rng, kind):
    X = groups(rng, d=2, separation=20)
    X = np.c_[X, X.sum(axis=1), np.full(600, 0.1), np.arange(600) % 2]
    model = fit(X, 4, kind)
    assert model.verify(X)
    assert len(set(zip(np.arange(600) % 4, model.predict(X), strict=True))) == 4


@each_kind
def test_degenerate_tables_end_certified(rng, kind):
    """Few rows, wild scales and weights: rounding noise must not pass for slow progress."""
    for _ in range(40):
        n, d = rng.choice([4, 10, 40]), rng.choice([1, 3, 12, 30])
        X = groups(rng, n, d, separation=10.0 ** rng.integers(7)) * 10.0 ** rng.integers(-8, 8, d)
        w = 10.0 ** rng.uniform(-12, 0, n)
        assert fit(X, rng.integers(1, 4), kind, w).verify(X, sample_weight=w)


@each_kind
def test_more_components_than_distinct_rows(kind):
    X = np.tile([[0.1, 1], [0.7, 3]], (20, 1))
    model = fit(X, 4, kind)
    assert_allclose(np.sort(model.weights_), [0, 0, 0.5, 0.5], atol=1e-12)
    assert_allclose(model.means_[model.predict(X)], X)


@each_kind
def test_samples_have_the_moments_of_their_components(rng, kind):
    model = fit(groups(rng) @ rng.normal(size=(3, 3)), 2, kind)
    X, labels = model.sample(100_000)
    assert_allclose(np.bincount(labels) / 100_000, model.weights_, atol=0.01)
    for k, root in enumerate(np.linalg.cholesky(matrices(model))):
        z = np.linalg.solve(root, (X[labels == k] - model.means_[k]).T)
        assert_allclose(z @ z.T / z.shape[1], np.eye(3), atol=0.04)


@each_kind
@pytest.mark.parametrize("name", ["weights_", "means_", "covariances_"])
def test_a_spoiled_model_fails_verify(rng, kind, name):
    X = groups(rng)
    model = fit(X, 3, kind)
    assert model.verify(X) == model.certificate_
    value = getattr(model, name)
    for spoiled in [value[::-1] if name == "weights_" else 1.01 * value, -value, value[1:]]:
        setattr(model, name, spoiled)
        assert not model.verify(X)


def test_predictions_follow_edited_attributes(rng):
    X = groups(rng)
    model = fit(X, 1)
    model.covariances_[0] = np.eye(3)
    assert_allclose(model.score_samples(X), stats.norm.logpdf(X - X.mean(axis=0)).sum(axis=1))
    model.means_ = model.means_[:, :2]
    with pytest.raises(ValueError, match="means_ must have the shape"):
        model.predict(X)


def test_running_out_of_steps_warns_and_a_warm_start_goes_on(rng):
    X = groups(rng, separation=1)
    with pytest.warns(CertificateWarning, match="max_iter"):
        model = fit(X, 3, max_iter=2, warm_start=True)
    assert (model.converged_, model.n_iter_) == (False, 2)
    assert model.set_params(max_iter=1000).fit(X).converged_
    assert model.fit(X).n_iter_ < 10


@pytest.mark.parametrize("method", ["k-means++", "random", "random_from_data"])
def test_restarts_keep_the_likeliest(rng, method):
    X = groups(rng, n_groups=9, separation=4)
    one, many = (
        np.array(
            [fit(X, 5, init_params=method, n_init=n, random_state=s).score(X) for s in range(4)]
        )
        for n in (1, 8)
    )
    assert (many >= one).all()
    assert (many > one).any()


def test_same_bits_on_one_thread(rng):
    X = groups(rng, 30_000, 9)
    with threadpool_limits(1):
        alone = fit(X, 4)
    assert_array_equal(fit(X, 4).covariances_, alone.covariances_)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames(rng, frame):
    X = groups(rng)
    assert_array_equal(fit(frame(dict(zip("abc", X.T, strict=True))), 4).means_, fit(X, 4).means_)


@each_kind
@pytest.mark.parametrize("name", ["old_faithful", "abalone", "pendigits", "california_housing"])
def test_default_fits_of_real_tables_are_certified(data, kind, name):
    frame = pl.read_parquet(data / "tables" / f"{name}.parquet").select(pl.selectors.numeric())
    X = frame.drop_nulls().head(4000).to_numpy()
    assert fit(X, 5, kind).verify(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 601}, "n_samples=600"),
        ({"covariance_type": "round"}, "covariance_type must be one of"),
        ({"reg_covar": -1}, "reg_covar must be"),
        ({"reg_covar": 0}, "collapsed"),
        ({"weights_init": [0.5]}, "sum to 1"),
        ({"means_init": [[0, 0]]}, "means_init must have the shape"),
        ({"precisions_init": -np.eye(3)[None]}, "positive definite"),
        ({"precisions_init": np.tri(3).T[None]}, "symmetric"),
    ],
)
def test_bad_input_names_its_cause(rng, options, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(**options).fit(groups(rng) * [1, 1, 0])
