import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gramian.linalg import FourSubspaces, Subspace, rank, rotation


def product_of_rank(rng, m, n, r):
    return rng.standard_normal((m, r)) @ rng.standard_normal((r, n))


def test_span_keeps_a_basis_and_witnesses_dependence():
    S = Subspace.span([1, 0, 1], [0, 1, 1], [1, 2, 3])
    assert (S.dim, S.ambient_dim, S.independent) == (2, 3, False)
    assert_array_equal(S.basis.T, [[1, 0, 1], [0, 1, 1]])
    assert_allclose(S.dependencies[:, 0], [-1, -2, 1])
    assert [2, 3, 5] in S
    assert [2, 3, 5 + 1e-12] not in S
    assert_allclose(S.coordinates([2, 3, 5]), [2, 3])
    with pytest.raises(ValueError, match="not in the subspace"):
        S.coordinates([0, 0, 1])


def test_projection_is_the_hat_matrix():
    S = Subspace([[1, 0], [1, 1], [1, 2]])
    assert_allclose(S.projector.diagonal(), [5 / 6, 1 / 3, 5 / 6])
    assert_allclose(S.project([6, 0, 0]), [5, 2, -1])
    assert_allclose(S.residual([6, 0, 0]), [1, -2, 1])
    assert S.complement() == Subspace.span([1, -2, 1])


def test_zero_and_whole_space():
    zero = Subspace.span([0, 0])
    assert (zero.dim, zero.complement().dim, zero.complement().complement().dim) == (0, 2, 0)
    assert [0, 0] in zero
    assert [1e-300, 0] not in zero
    assert_array_equal(zero.project([1, 2]), 0)
    assert zero + zero == zero & zero.complement() == zero


def test_a_half_turn_stays_on_its_line():
    assert Subspace.span([1, 0], rotation(np.pi) @ [1, 0]).dim == 1


def test_sum_and_intersection(rng):
    for _ in range(30):
        shared, a, b = (rng.standard_normal((9, k)) for k in (2, 2, 3))
        S = Subspace(np.hstack([shared, a]) @ rng.standard_normal((4, 4)))
        T = Subspace(np.hstack([b, shared]))
        assert Subspace(shared) == S & T
        assert (S + T).dim == 7
        assert S & T <= S <= S + T
        assert not S <= T
        assert (S + T).complement() == S.complement() & T.complement()


@pytest.mark.parametrize("imaginary", [0, 1j])
def test_four_subspaces(rng, imaginary):
    for _ in range(40):
        m, n = rng.integers(1, 9, 2)
        r = rng.integers(0, min(m, n) + 1)
        left, right = rng.standard_normal((2, m, r)), rng.standard_normal((2, r, n))
        A = (left[0] + imaginary * left[1]) @ (right[0] + imaginary * right[1])
        four = FourSubspaces(A)
        assert (four.rank, four.nullity) == (r, n - r)
        assert (four.injective, four.surjective) == (r == n, r == m)
        assert four.row.complement() == four.null
        assert four.column.complement() == four.left_null
        assert four.column == Subspace(A)
        assert_allclose(A @ four.null.orthonormal_basis, 0, atol=1e-12)


def test_rank_is_free_of_units(rng):
    for _ in range(200):
        m, n, r = rng.integers(1, 9, 3)
        left, right = (rng.integers(-3, 4, s) * (rng.random(s) < 0.5) for s in [(m, r), (r, n)])
        A = left @ right
        scaled = 10 ** rng.uniform(-30, 30, (m, 1)) * A * 10 ** rng.uniform(-30, 30, n)
        assert rank(scaled) == np.linalg.matrix_rank(A)


def test_lengths_do_not_change_a_span(rng):
    A = product_of_rank(rng, 7, 5, 3)
    assert Subspace(A * 10.0 ** np.array([-200, 200, 0, 30, -30])) == Subspace(A)


def test_rank_is_cut_at_the_precision_given(rng):
    A = product_of_rank(rng, 40, 10, 4)
    assert rank(A.astype(np.float32)) == 4
    assert rank(np.round(A, 3)) == 10
    assert rank(np.round(A, 3), noise=5e-4) == 4
    assert rank(np.diag([1, 1e-20])) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Subspace([[1, np.nan]]), "NaN at row 0, column 1"),
        (lambda: Subspace([1, 2]), "must be a matrix"),
        (lambda: Subspace.span([1, 2], [1]), "one length"),
        (lambda: Subspace.span([1, 2]).project([1, 2, 3]), "2 entries"),
        (lambda: Subspace.span([1, 2]) + Subspace.span([1]), "different spaces"),
        (lambda: rank([[1]], noise=-1), "noise"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("unit", [1, 1e40, 1e100])
def test_an_entry_that_is_nearly_zero_hides_no_rank(unit):
    A = np.array([[1, 1, 1], [1, -1, 2], [1e-30, 1, 1]]) * [unit, 1, 1]
    assert rank(A) == rank(A.T) == FourSubspaces(A).rank == FourSubspaces(A.T).rank == 3


@pytest.mark.parametrize("shape", [(70, 40), (40, 70)])
@pytest.mark.parametrize("weakest", [1, 1e-5, 1e-11])
@pytest.mark.parametrize("phase", [0, 1j])
def test_large_matrices_keep_a_weak_direction(shape, weakest, phase, rng):
    U, V = (np.linalg.qr(rng.normal(size=(n, 25, 2)) @ [1, phase])[0] for n in shape)
    A = U * np.r_[np.ones(24), weakest] @ V.conj().T
    four = FourSubspaces(A)
    assert (rank(A), four.null.dim, four.left_null.dim) == (25, shape[1] - 25, shape[0] - 25)
    assert_allclose(A @ four.null.basis, 0, atol=1e-13)
    assert_allclose(A.conj().T @ four.left_null.basis, 0, atol=1e-13)


@pytest.mark.parametrize("condition", [1, 1e2, 1e6])
def test_a_large_orthonormal_basis_keeps_the_digits_of_small_rows(condition, rng):
    V = np.linalg.qr(rng.normal(size=(12, 12, 2)) @ [1, 1j])[0]
    A = rng.normal(size=(100, 12)) * np.geomspace(1, condition, 12) @ V
    A[::3] *= 1e-30
    space = Subspace(A)
    Q = space.orthonormal_basis
    assert_allclose(Q.conj().T @ Q, np.eye(12), atol=1e-14)
    assert np.all(abs(space.project(A) - A).max(axis=1) <= 1e-13 * abs(A).max(axis=1))
    assert_allclose(space.coordinates(A[:, 3]), np.eye(12)[3], atol=1e-14 * condition)
