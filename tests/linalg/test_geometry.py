import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hilbert

from gramian import linalg as la


@pytest.mark.parametrize(("p", "norm"), [(1, 7), (2, 5), (np.inf, 4)])
def test_unit_ball_meets_the_worked_norms(p, norm):
    assert np.linalg.norm([3, -4], p) == norm
    ball = la.unit_ball(p, 36000)
    assert_allclose(np.linalg.norm(ball, p, axis=1), 1)
    assert np.abs(ball - np.array([3, -4]) / norm).sum(axis=1).min() < 1e-3


def test_inner_product():
    inner = la.InnerProduct([[2, 1], [1, 2]])
    assert_allclose(inner([1, 0], [0, 1]), 1)
    assert_allclose(inner.norm([1, 1]), np.sqrt(6))
    assert_allclose(inner.distance([1, 0], [0, 1]), np.sqrt(2))
    assert_allclose(inner.angle([1, 0], [0, 1]), np.pi / 3)
    assert_allclose(inner.cauchy_schwarz_gap([1, 0], [0, -1]), 1)
    assert_allclose(inner.project([0, 1], la.Subspace.span([1, 0])), [0.5, 0])
    with pytest.raises(la.NotPositiveDefinite):
        la.InnerProduct([[1, 2], [2, 1]])


def test_small_angles_keep_their_digits():
    dot = la.InnerProduct()
    assert_allclose(dot.angle([1e200, 0], [1e-100, 1e-110]), 1e-10)
    assert_allclose(dot.cauchy_schwarz_gap([1, 0], [1, 1e-10]), 5e-21)
    assert dot.cauchy_schwarz_gap([0, 0], [1, 2]) == 0
    with pytest.raises(ValueError, match="zero vector"):
        dot.angle([0, 0], [1, 2])


@pytest.mark.parametrize("method", ["classical", "modified", "householder"])
def test_frames_under_an_inner_product(rng, method):
    A, M = rng.standard_normal((6, 4, 2)) @ [1, 1j], hilbert(6) + np.eye(6)
    frame = la.orthonormalize(A, method, inner=la.InnerProduct(M))
    assert_allclose(frame.Q @ frame.R, A)
    assert_allclose(frame.Q.conj().T @ M @ frame.Q, np.eye(4), atol=1e-13)
    assert_allclose(frame.R, np.linalg.cholesky(A.conj().T @ M @ A).conj().T)
    with pytest.raises(np.linalg.LinAlgError, match="Column 1"):
        la.orthonormalize([[1, 2], [1, 2]], method)


def test_loss_of_orthogonality_on_lauchli_matrix():
    e = 1e-9
    A = np.vstack([np.ones(3), e * np.eye(3)])
    assert_allclose(la.orthonormalize(A, "classical").orthogonality_loss, 0.5)
    assert_allclose(la.orthonormalize(A, "modified").orthogonality_loss, e * (2 / 3) ** 0.5, 1e-5)
    assert la.orthonormalize(A).orthogonality_loss < 1e-15


def test_matrix_of_a_map():
    assert_allclose(la.matrix_of(np.cumsum, 3), np.tril(np.ones((3, 3))))
    assert_allclose(la.matrix_of(np.fft.fft, 4), np.fft.fft(np.eye(4)))
    with pytest.raises(ValueError, match="not linear"):
        la.matrix_of(np.square, 2)


@pytest.mark.parametrize(
    "f", [np.abs, np.sin, np.sqrt, np.sort, lambda x: x + 1e-30, lambda x: x.clip(-1e9, 1e9)]
)
def test_nonlinear_maps_are_caught(f):
    assert not la.is_linear(f, 3)


def test_change_of_basis():
    A = np.array([[2, 1], [1, 2]])
    assert_allclose(la.change_basis(A, [[1, 1], [1, -1]]), np.diag([3, 1]), atol=1e-15)
    assert_allclose(la.change_basis([[1, 2]], [[1, 1], [0, 1]], [[2]]), [[0.5, 1.5]])
    with pytest.raises(np.linalg.LinAlgError, match="not a basis"):
        la.change_basis(A, [[1, 2], [2, 4]])


def test_rigid_maps():
    assert_allclose(la.rotation(np.pi / 2), [[0, -1], [1, 0]], atol=1e-16)
    assert_allclose(la.rotation(0.3) @ la.rotation(0.4), la.rotation(0.7))
    assert_allclose(la.reflection([1, -1]), [[0, 1], [1, 0]], atol=1e-15)
    assert la.gimbal_locked("xyz", [0.3, -np.pi / 2, 1])
    assert la.gimbal_locked("ZXZ", [0.3, np.pi, 1])
    assert not la.gimbal_locked("xyz", [0.3, 0, 1])
    assert la.gimbal_locked("xyz", [0.3, 1.5, 1], within=0.1)
