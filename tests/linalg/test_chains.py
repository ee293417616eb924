import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from gramian.linalg import balance, pagerank, power_iteration, stationary_distribution


def walk_on(weights):
    """The walk on a weighted graph, which visits each node in proportion to its weight."""
    weights = sparse.csr_array(weights + weights.T)
    degree = weights.sum(axis=1)
    return sparse.diags_array(1 / degree) @ weights, degree / degree.sum()


def ring_with_chords(rng, n, chords):
    rows = np.tile(np.arange(n), chords + 1)
    columns = np.r_[np.roll(np.arange(n), 1), rng.integers(n, size=n * chords)]
    return sparse.csr_array((rng.uniform(0.5, 2, len(rows)), (rows, columns)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, aslinearoperator])
def test_power_iteration_converges_at_the_eigenvalue_ratio(form):
    found = power_iteration(form(np.array([[-2.0, 1], [1, -2]])))
    assert found.certificate.ok
    assert_allclose(found.value, -3)
    assert_allclose(found.residuals[11] / found.residuals[10], 1 / 3, rtol=1e-3)


def test_power_iteration_reports_a_tie():
    assert not power_iteration([[0, -1], [1, 0]], max_iter=50).certificate.ok


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("P", "expected"),
    [
        ([[0.9, 0.1], [0.5, 0.5]], [5 / 6, 1 / 6]),
        ([[0, 1], [1, 0]], [0.5, 0.5]),
        ([[0.5, 0.5], [0, 1]], [0, 1]),
        ([[1, 1e-30], [3e-30, 1]], [0.75, 0.25]),
    ],
)
def test_small_chains(form, P, expected):
    found = stationary_distribution(form(P))
    assert found.certificate.ok
    assert_allclose(found.probabilities, expected, rtol=1e-14)


def test_dense_chain_is_a_left_eigenvector(rng):
    P = rng.dirichlet(np.ones(300), 300)
    assert_allclose(stationary_distribution(P).probabilities, np.linalg.matrix_power(P, 64)[0])


@pytest.mark.parametrize("n", [150, 5000])
@pytest.mark.parametrize("direction", [1, -1])
def test_rare_states_keep_their_digits(n, direction):
    stay = np.r_[0.75, np.zeros(n - 2), 0.25]
    P = sparse.diags_array([0.75, stay, 0.25], offsets=[-1, 0, 1], shape=(n, n)).tocsr()
    pi = stationary_distribution(P[::direction, ::direction]).probabilities[::direction]
    assert_allclose(pi[:150], 2 / 3 * 3.0 ** -np.arange(150), rtol=1e-12)


@pytest.mark.parametrize("chords", [0, 5])
def test_large_sparse_chains_slow_and_fast(rng, chords):
    P, expected = walk_on(ring_with_chords(rng, 20_000, chords))
    found = stationary_distribution(P)
    assert found.certificate.ok
    assert_allclose(found.probabilities, expected, rtol=1e-9)


def test_a_weak_link_is_solved_or_reported(rng, monkeypatch):
    weights = sparse.block_diag([k * ring_with_chords(rng, 400, 8) for k in (1, 3)], "lil")
    weights[0, 400] = 1e-15
    P, expected = walk_on(weights)
    monkeypatch.setattr(balance, "_DENSE_STATES", 100)
    assert_allclose(stationary_distribution(P).probabilities, expected, rtol=1e-11)
    monkeypatch.setattr(balance, "_MOST_DENSE_STATES", 100)
    assert not stationary_distribution(P).certificate.ok


@pytest.mark.parametrize(
    ("P", "message"),
    [
        (np.eye(2), "2 closed classes"),
        ([[0.9, 0.5], [0.2, 0.5]], "row 0 sums to 1.4"),
        ([[1.5, -0.5], [0, 1]], "0 or more"),
    ],
)
def test_what_is_not_one_chain_is_refused(P, message):
    with pytest.raises(ValueError, match=message):
        stationary_distribution(P)


def test_pagerank_solves_the_google_matrix():
    links = np.array([[0, 1, 3, 0], [0, 0, 1, 1], [1, 0, 0, 0], [0, 0, 0, 0]])
    jump = np.array([0.1, 0.2, 0.3, 0.4])
    follow = np.vstack([links[:3] / links[:3].sum(axis=1, keepdims=True), jump])
    expected = np.linalg.solve(np.eye(4) - 0.85 * follow.T, 0.15 * jump)
    found = pagerank(sparse.csr_array(links), teleport=10 * jump)
    assert found.certificate.ok
    assert_allclose(found.probabilities, expected, atol=1e-12, rtol=0)


@pytest.mark.parametrize("n", [4000, 100_000])
def test_two_wells_joined_by_states_too_rare_for_floats(n):
    up = np.where(np.arange(n) < n // 2, 0.25, 0.75)
    stay = np.r_[0.75, np.zeros(n - 2), 0.75]
    found = stationary_distribution(
        sparse.diags_array([1 - up[1:], stay, up[:-1]], offsets=[-1, 0, 1])
    )
    assert found.certificate.ok
    assert_allclose(found.probabilities[[0, 1, -1]], [1 / 3, 1 / 9, 1 / 3], rtol=1e-9)


@pytest.mark.parametrize("link", [1, 1e-3, 1e-8, 1e-15])
def test_a_dense_chain_keeps_its_digits_across_a_weak_link(link, rng):
    weights = rng.random((40, 40))
    weights[:20, 20:] *= link
    weights[20:, :20] *= link
    P, expected = walk_on(weights)
    assert_allclose(stationary_distribution(P.toarray()).probabilities, expected, rtol=1e-13)


def test_a_chain_that_mixes_fast_keeps_the_digits_of_rare_states(rng):
    sizes = sparse.diags_array(np.where(np.arange(3000) % 50, 1, 1e-30))
    P, expected = walk_on(sizes @ ring_with_chords(rng, 3000, 8) @ sizes)
    assert_allclose(stationary_distribution(P).probabilities, expected, rtol=1e-12)
