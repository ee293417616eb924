"""What each plot draws, against the mathematics."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import gramian
from gramian import plot
from gramian.plot.canvas import MOST_POINTS

NAMES = [r"$\nonsense$", "_b"]


@pytest.fixture
def ax():
    """Axes that must also render, which they would not if a name were taken for mathematics."""
    sheet = Figure()
    yield sheet.add_subplot()
    sheet.savefig(io.BytesIO(), format="svg")


@pytest.fixture
def fit(rng):
    X = pd.DataFrame(rng.normal(size=(50, 2)) * [1, 10], columns=NAMES)
    y = X @ [3, 0.1] + rng.normal(size=50)
    return gramian.LinearRegression().fit(X, y), X, y, sm.OLS(y, sm.add_constant(X)).fit()


def points(ax, which=0):
    return np.asarray(ax.collections[which].get_offsets())


def test_residuals(fit, ax):
    *arguments, peer = fit
    assert_allclose(points(plot.residuals(*arguments, ax=ax)), np.c_[peer.fittedvalues, peer.resid])


def test_predictions_match_a_frames_columns_by_name(fit, ax):
    model, X, y, peer = fit
    assert_allclose(
        points(plot.predictions(model, X[NAMES[::-1]], y, ax=ax)), np.c_[peer.fittedvalues, y]
    )


def test_quantiles(fit, ax):
    *arguments, peer = fit
    normal = stats.norm.ppf(np.linspace(0.01, 0.99, 50))
    assert_allclose(points(plot.quantiles(*arguments, ax=ax)), np.c_[normal, np.sort(peer.resid)])


def test_influence(fit, ax):
    *arguments, peer = fit
    found = peer.get_influence()
    plot.influence(*arguments, ax=ax)
    assert_allclose(points(ax), np.c_[found.hat_matrix_diag, found.resid_studentized_external])
    assert ax.texts[0].get_text() == str(found.cooks_distance[0].argmax())


def test_coefficients(fit, ax):
    model, X, _, peer = fit
    ends = np.array(plot.coefficients(model, X, ax=ax).collections[0].get_segments())[:, :, 0]
    assert_allclose(ends, peer.conf_int()[1:].mul(X.std(ddof=0), axis=0))
    assert [tick.get_text() for tick in ax.get_yticklabels()] == NAMES


def test_band(fit, ax):
    model, X, y, peer = fit
    plot.band(model, X, y, column=1, ax=ax)
    edge = ax.collections[1].get_paths()[0].vertices
    right = peer.get_prediction([1, X[NAMES[0]].mean(), X["_b"].max()]).conf_int(obs=True)[0]
    assert_allclose(np.unique(edge[edge[:, 0] == edge[:, 0].max(), 1]), right)


def test_a_crowd_is_thinned_but_keeps_its_outlier(rng, ax):
    X, y = rng.normal(size=(100_000, 1)), rng.normal(size=100_000)
    y[777] = 90
    drawn = points(plot.residuals(gramian.LinearRegression().fit(X, y), X, y, ax=ax))
    assert len(drawn) <= MOST_POINTS + 50
    assert drawn[:, 1].max() > 89


def test_path(ax):
    plot.path([1, 10, 100], [[1, 0.5, 0], [-4, -2, 0]], names=NAMES, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == NAMES[::-1]
    assert ax.lines[0].get_ydata().tolist() == [-4, -2, 0]


def test_scree(fit, ax):
    values = np.linalg.eigvalsh(fit[1].cov())[::-1]
    plot.scree(gramian.PCA().fit(fit[1]), ax=ax)
    assert_allclose([bar.get_height() for bar in ax.patches], values / values.sum())


def test_biplot(fit, ax):
    X = fit[1]
    U, s, _ = np.linalg.svd(X - X.mean(), full_matrices=False)
    assert_allclose(abs(points(plot.biplot(gramian.PCA().fit(X), X, ax=ax))), abs(U * s))
    assert {text.get_text() for text in ax.texts} >= set(NAMES)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_the_outer_ellipse_holds_95_in_100(rng, ax, kind):
    shape = {"diag": np.diag([1, 5, 2]), "spherical": 3 * np.eye(3)}.get(
        kind, rng.normal(size=(3, 3))
    )
    X = rng.normal(size=(3000, 3)) @ shape + 7
    model = gramian.GaussianMixture(covariance_type=kind).fit(X)
    outline = plot.ellipses(model, X, columns=(2, 0), ax=ax).lines[-1].get_path()
    assert outline.contains_points(X[:, [2, 0]]).mean() == pytest.approx(0.95, abs=0.012)


def test_bic_rings_the_lowest(ax):
    plot.bic({"full": {1: 9, 2: 4, 3: np.inf}, "diag": {1: 8, 2: 5, 3: 3}}, ax=ax)
    assert ax.lines[-1].get_xydata().tolist() == [[3, 3]]


def test_boundary_has_the_margins_of_the_closest_pair(ax):
    X, y = np.array([[0.0, 0], [-1, 1], [-2, -1], [4, 0], [5, 1], [6, -1]]), list("aaabbb")
    plot.boundary(gramian.SVC(kernel="linear", C=100).fit(X, y), X, y, ax=ax)
    for line, x in zip(ax.collections[-2].get_paths(), (0, 2, 4), strict=True):
        assert_allclose(line.vertices[:, 0], x, atol=0.02)
    assert points(ax, -1).tolist() == [[0, 0], [4, 0]]


def test_confusion_is_shaded_by_row(ax):
    plot.confusion([[3, 1], [0, 2000]], NAMES, ax=ax)
    assert ax.images[0].get_array().tolist() == [[0.75, 0.25], [0, 1]]
    assert [text.get_text() for text in ax.texts] == ["3", "1", "0", "2,000"]


def test_convergence_makes_its_own_axes():
    from matplotlib import pyplot

    ax = plot.convergence([9, 3, 1.5, 1])
    pyplot.close(ax.figure)
    assert ax.lines[0].get_xydata().tolist() == [[1, 8], [2, 2], [3, 0.5]]
