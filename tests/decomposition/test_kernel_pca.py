"""Kernel PCA."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.metrics.pairwise import rbf_kernel

from gramian import PCA, CertificateWarning, KernelPCA
from gramian.decomposition.axes import kernel
from gramian.kernels import RBF
from tests.decomposition.tables import correlated


@pytest.mark.parametrize("n", [60, 300])
@pytest.mark.parametrize("name", ["linear", "cosine", "poly", "rbf", "sigmoid"])
def test_agrees_with_scikit_learn(rng, name, n):
    X, new = correlated(rng, n, 5), correlated(rng, 20, 5)
    X -= X.mean(axis=0)
    options = {"kernel": name, "fit_inverse_transform": name != "sigmoid"}
    model, peer = KernelPCA(3, **options), decomposition.KernelPCA(3, **options)
    assert_allclose(model.fit_transform(X), peer.fit_transform(X), atol=1e-6)
    assert_allclose(model.eigenvalues_, peer.eigenvalues_)
    assert_allclose(T := model.transform(new), peer.transform(new), atol=1e-6)
    if name != "sigmoid":
        assert_allclose(model.inverse_transform(T), peer.inverse_transform(T), atol=1e-6)
    assert model.verify(X)


def test_every_way_to_give_a_kernel(rng):
    X, new, weights = correlated(rng, 30, 3), correlated(rng, 5, 3), np.arange(30) % 3

    def scores(given, fitted=X, others=new, **options):
        model = KernelPCA(3, kernel=given, **options).fit(fitted, sample_weight=weights)
        return model.transform(others)

    def pair(x, y, width):
        return np.exp(-width * (x - y) @ (x - y))

    want = scores("rbf", gamma=0.2)
    assert_allclose(scores(RBF(0.2)), want)
    assert_allclose(scores(pair, kernel_params={"width": 0.2}), want)
    assert_allclose(scores("precomputed", rbf_kernel(X, X, 0.2), rbf_kernel(new, X, 0.2)), want)


def test_the_linear_kernel_is_pca_far_from_the_origin_too(rng):
    X = correlated(rng, 50, 4) + 1e8
    model = KernelPCA(fit_inverse_transform=True, alpha=0).fit(X)
    assert_allclose(model.eigenvalues_, PCA().fit(X).singular_values_ ** 2)
    assert_allclose(model.inverse_transform(model.transform(X)), X, rtol=0, atol=1e-6)


def test_reconstruction_moves_with_the_rows(rng):
    def rebuilt(X):
        model = KernelPCA(4, kernel="rbf", fit_inverse_transform=True)
        return model.inverse_transform(model.fit_transform(X))

    X = correlated(rng, 50, 3)
    assert_allclose(rebuilt(X + 1000) - 1000, rebuilt(X), atol=1e-9)


def test_the_whole_spectrum_gives_the_scores_of_the_fitted_rows(rng):
    X, model = correlated(rng, 200, 2), KernelPCA(kernel="rbf")
    assert_allclose(model.fit_transform(X), model.transform(X), atol=1e-7)
    assert model.verify(X)


def test_a_matrix_that_is_not_stored_gives_the_same(rng, monkeypatch):
    X = correlated(rng, 400, 4)
    want = KernelPCA(4, kernel="rbf").fit(X).transform(X)
    monkeypatch.setattr(kernel, "LARGEST_STORED", 0)
    assert_allclose(KernelPCA(4, kernel="rbf").fit(X).transform(X), want, atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"n_components": 2, "fit_inverse_transform": True}])
def test_what_cannot_fit_in_memory_is_refused_at_once(options):
    with pytest.raises(MemoryError, match="2,000,000 rows"):
        KernelPCA(kernel="rbf", **options).fit(np.zeros((2_000_000, 1)))


@pytest.mark.parametrize("name", ["eigenvalues_", "eigenvectors_"])
@pytest.mark.parametrize("factor", [1.00001, np.nan, 0])
@pytest.mark.parametrize("given", ["linear", "rbf"])
def test_a_spoiled_attribute_fails_verify(rng, name, factor, given):
    model = KernelPCA(2, kernel=given).fit(X := correlated(rng, 40, 3))
    setattr(model, name, getattr(model, name) * factor)
    assert not model.verify(X)


def test_verify_sees_that_a_stronger_component_was_left_out(rng):
    model = KernelPCA(3, kernel="rbf").fit(X := correlated(rng, 100, 3))
    model.set_params(n_components=2)
    model.eigenvalues_, model.eigenvectors_ = model.eigenvalues_[1:], model.eigenvectors_[:, 1:]
    assert model.verify(X).details["omitted_variance"] > 1e-3


def test_eigenvalues_just_above_rounding_keep_orthonormal_vectors(rng):
    model = KernelPCA(kernel="rbf", gamma=1e-14).fit(rng.normal(size=(26, 3)))
    assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(3), atol=1e-10)


def test_a_sigmoid_of_huge_columns_is_not_certified():
    X = 212687.82109093 * np.array([[1, 1], [1, -1], [0, 1], [-1, 0]])
    with pytest.warns(CertificateWarning, match="Standardise"):
        model = KernelPCA(2, kernel="sigmoid").fit(X)
    assert not model.verify(X)
