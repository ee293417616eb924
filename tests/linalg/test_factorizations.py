import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import block_diag, hilbert
from scipy.stats import special_ortho_group

from gramian import linalg as la


def multiplicities(A):
    spaces = la.diagonalize(A).eigenspaces
    return [(e.algebraic_multiplicity, e.geometric_multiplicity) for e in spaces]


def jordan(value, size):
    return value * np.eye(size) + np.eye(size, k=1)


def test_quarter_turn_and_shear():
    turn = la.diagonalize([[0, -1], [1, 0]])
    assert_allclose(turn.values, [1j, -1j])
    assert_allclose(turn.power(2), -np.eye(2), atol=1e-15)
    shear = la.diagonalize([[1, 1], [0, 1]])
    (only,) = shear.eigenspaces
    assert (shear.defective, only.value, only.algebraic_multiplicity) == (True, 1, 2)
    assert only.space == la.Subspace.span([1, 0])
    with pytest.raises(np.linalg.LinAlgError, match="defective"):
        _ = shear.P


@pytest.mark.parametrize(
    ("J", "expected"),
    [
        (block_diag(jordan(2, 3), 2, jordan(-1, 2)), [(4, 2), (2, 1)]),
        (np.diag([3.0, 3, 3, 1, 0, 0]), [(3, 3), (1, 1), (2, 2)]),
        (jordan(0, 6), [(6, 1)]),
        (np.diag([1 + 1e-6, 1, 0]), [(1, 1)] * 3),
    ],
)
def test_multiplicities_survive_a_change_of_basis_and_units(rng, J, expected):
    assert multiplicities(J) == expected
    for _ in range(30):
        n = len(J)
        P = special_ortho_group.rvs(n, random_state=rng) @ (np.eye(n) + rng.random((n, n)))
        units = 10 ** rng.uniform(-8, 8, n)
        A = units[:, None] * (P @ J @ np.linalg.inv(P)) / units
        assert multiplicities(A * 10 ** rng.uniform(-50, 50)) == expected


def test_a_large_entry_does_not_merge_eigenvalues():
    assert multiplicities([[1, 1e20], [0, 2]]) == [(1, 1), (1, 1)]


def test_diagonalization_rebuilds_the_matrix(rng):
    A = rng.standard_normal((30, 30))
    for matrix in (A, A + A.T, A + 1j * A.T, np.ones((5, 5)), np.zeros((2, 2))):
        found = la.diagonalize(matrix)
        assert_allclose(found.P @ found.D @ np.linalg.inv(found.P), matrix, atol=1e-11)
        assert_allclose(found.power(3), np.linalg.matrix_power(matrix, 3), atol=1e-9)
        assert_allclose(found.values.sum(), np.trace(matrix), atol=1e-11)
    P = la.diagonalize(np.ones((5, 5))).P
    assert_allclose(P.T @ P, np.eye(5), atol=1e-14)


def test_cholesky():
    factor = la.cholesky([[4, 2], [2, 3]])
    assert_allclose(factor.L, [[2, 0], [1, np.sqrt(2)]])
    assert_allclose(factor.logdet(), np.log(8))
    assert_allclose(factor.pivots, [4, 2])
    assert_allclose(factor.solve([8, 8]), [1, 2])
    assert_allclose(la.cholesky(np.diag([1, 1e-20])).L[1, 1], 1e-10)
    with pytest.raises(ValueError, match=r"symmetric.*\[0, 1\]"):
        la.cholesky([[4, 0], [2, 3]])


def test_cholesky_names_the_failed_pivot():
    A = np.array([[1, 2, 0], [2, 1, 0], [0, 0, -5]])
    with pytest.raises(la.NotPositiveDefinite, match=r"2×2.*pivot 1.*-3") as caught:
        la.cholesky(A)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.index, error.pivot, error.witness @ A @ error.witness) == (1, -3, -3)


def test_square_root_and_definiteness_in_any_units(rng):
    for _ in range(200):
        n = rng.integers(1, 12)
        r, units = rng.integers(1, n + 1), 10 ** rng.uniform(-40, 40, (n, 1))
        B = rng.standard_normal((n, r))
        A = (units * B) @ (units * B).T
        F = la.square_root(A) / units
        assert F.shape == (n, r)
        assert_allclose(F @ F.T, B @ B.T, atol=1e-12)
        kind = "definite" if r == n else "semidefinite"
        assert (la.definiteness(A), la.definiteness(-A)) == (f"positive {kind}", f"negative {kind}")


@pytest.mark.parametrize("A", [[[1, 2], [2, 1]], [[1, 0], [0, -1e-30]], [[0, 1e-30], [1e-30, 1]]])
def test_indefinite_matrices_have_no_root(A):
    assert la.definiteness(A) == "indefinite"
    with pytest.raises(np.linalg.LinAlgError, match="not positive semidefinite"):
        la.square_root(A)


def test_rank_one_approximation():
    A = [[3, 0], [4, 5]]
    assert_allclose(la.low_rank(A, 2).s, np.sqrt([45, 5]))
    assert_allclose(np.linalg.cond(A), 3)
    best = la.low_rank(A, 1)
    assert_allclose([best.frobenius_error, best.operator_error], np.sqrt(5))
    assert_allclose(best.energy, 0.9)
    assert_allclose([best.matrix, best.term(0)], [[[1.5, 1.5], [4.5, 4.5]]] * 2)
    assert (best.storage, best.unique, la.low_rank(np.eye(2), 1).unique) == (5, True, False)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("tail", "unit"), [(0.5, 1), (1e-9, 1e200), (0.5, 1e-200)])
def test_a_few_triplets_of_a_larger_matrix(rng, form, tail, unit):
    s = np.r_[5, 4, 3, np.full(147, tail)]
    U, V = (np.linalg.qr(rng.standard_normal((n, 150)))[0] for n in (200, 150))
    best = la.low_rank(form(unit * U * s @ V.T), 3)
    assert_allclose(best.s / unit, s[:3])
    assert_allclose(best.frobenius_error / unit, tail * np.sqrt(147), rtol=1e-6)
    assert_allclose(best.operator_error / unit, tail, rtol=1e-5)


@pytest.mark.parametrize("k", [5, 11, 13])
def test_repeated_singular_values_are_all_found(rng, k):
    s = np.r_[np.repeat([3.0, 2, 1.95], [6, 6, 2]), np.linspace(1.9, 0, 486)]
    best = la.low_rank(sparse.diags_array(rng.permutation(s)), k)
    assert_allclose([*best.s, best.operator_error], s[: k + 1])
    assert_allclose(best.U.T @ best.U, np.eye(k), atol=1e-12)
    assert not best.unique


@pytest.mark.parametrize(
    ("A", "factorization", "has", "lacks"),
    [
        (hilbert(4), "Cholesky", ["positive definite", "normal"], ["indefinite"]),
        ([[1, 2], [2, 1]], "LDLᵀ", ["indefinite"], ["positive semidefinite"]),
        ([[1, 1], [0, 1]], "none", ["defective", "upper triangular"], ["normal", "projection"]),
        ([[1, 2], [3, 4]], "LU", ["diagonalizable", "invertible"], ["symmetric"]),
        ([[1, 0], [1, 1], [1, 2]], "QR", ["tall", "full rank"], ["invertible"]),
        (np.full((2, 2), 0.5), "SVD", ["projection", "stochastic", "singular"], ["orthogonal"]),
        (la.rotation(1), "none", ["rotation"], ["reflection", "symmetric"]),
        (la.reflection([1, 2, 3]), "none", ["reflection"], ["rotation"]),
        (-np.eye(3), "none", ["orthogonal", "negative definite"], ["rotation", "reflection"]),
        (np.eye(3)[[1, 2, 0]], "none", ["permutation", "rotation"], ["symmetric"]),
        (1e-200 * np.array([[1, 2], [3, 4]]), "LU", [], ["symmetric", "normal", "projection"]),
        (1e200 * la.rotation(1), "LU", ["normal"], ["orthogonal", "projection"]),
        ([[1, 1e20], [0, 1]], "none", ["defective", "invertible"], ["projection"]),
    ],
)
def test_classify(A, factorization, has, lacks):
    found = la.classify(A)
    assert found.factorization == factorization
    assert [name for name in has + lacks if name in found] == has


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_eigenvalues_near_the_limits_of_floats(unit):
    assert_allclose(la.diagonalize(unit * np.array([[1, 1], [0, 2]])).values, [2 * unit, unit])


def test_a_singular_matrix_has_no_negative_powers():
    with pytest.raises(np.linalg.LinAlgError, match="eigenvalue 0"):
        la.diagonalize(np.arange(9).reshape(3, 3) / 10).power(-1)


def test_square_root_of_a_matrix_with_rows_of_noise():
    A = np.array([[4, 1e-16, 0], [-1e-16, -2e-16, 3e-16], [0, 3e-16, 1e-16]])
    assert_allclose(np.abs(la.square_root(A, noise=1e-15)), [[2], [0], [0]], atol=1e-15)
    with pytest.raises(np.linalg.LinAlgError, match="not positive semidefinite"):
        la.square_root(-A, noise=1e-15)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda A: A.T])
def test_small_singular_values_are_not_lost_to_squaring(rng, form):
    s = np.r_[1, 0.5, 1e-10 * 0.97 ** np.arange(198)]
    U, V = (np.linalg.qr(rng.standard_normal((n, 200)))[0] for n in (230, 200))
    best = la.low_rank(form(U * s @ V.T), 4)
    assert_allclose([*best.s, best.operator_error], s[:5], rtol=1e-4)
    assert_allclose(best.frobenius_error, np.linalg.norm(s[4:]), rtol=1e-4)


@pytest.mark.parametrize("k", [0, 1, 3])
@pytest.mark.parametrize("A", [np.zeros((40, 50)), np.ones((50, 40)), np.diag([2] + [0] * 49)])
def test_more_terms_than_the_rank(A, k):
    best = la.low_rank(sparse.csr_array(A), k)
    assert_allclose(best.matrix, A * (k > 0), atol=1e-12)
    assert_allclose(best.operator_error, np.linalg.norm(A) * (k == 0), atol=1e-12)


def test_every_eigenvalue_twice(rng):
    P = np.linalg.qr(rng.normal(size=(20, 20)))[0]
    A = P @ np.kron(np.eye(2), rng.normal(size=(10, 10))) @ P.T
    found = la.diagonalize(A)
    assert [space.geometric_multiplicity for space in found.eigenspaces] == [2] * 10
    assert np.allclose(found.power(2), A @ A, rtol=0, atol=1e-11)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n", [4, 70])
def test_inputs_are_neither_changed_nor_kept(order, n, rng):
    X = rng.normal(size=(2 * n, n))
    A, b = np.array(X.T @ X, order=order), rng.normal(size=n)
    before = A.copy(), b.copy()
    solved, roots, frame = la.solve(A, b), la.cholesky(A), la.orthonormalize(A)
    spectrum, span, F = la.diagonalize(A), la.Subspace(A), la.square_root(A)
    assert (la.rank(A), la.definiteness(A)) == (n, "positive definite")
    assert_allclose(roots.solve(b), solved.x)
    assert np.array_equal(A, before[0])
    assert np.array_equal(b, before[1])
    A[:] = b[:] = 0
    for rebuilt in (roots.L @ roots.L.T, frame.Q @ frame.R, spectrum.power(1), span.basis, F @ F.T):
        assert_allclose(rebuilt, before[0], atol=1e-11)
    assert solved.kernel.dim == 0
    assert len(pickle.loads(pickle.dumps(spectrum)).eigenspaces) == n
