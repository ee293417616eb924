"""What makes other systems return a wrong gradient must give the right one, or an error."""

import copy
import math
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from gramian.autodiff import (
    NotDifferentiableError,
    grad,
    hessian,
    jacobian,
    jvp,
    linearize,
    stop_gradient,
    vjp,
)
from gramian.autodiff.tape import LARGE
from tests.autodiff.checks import check

X = np.array([0.5, 1.5, 2.0])
BIG = 2 * LARGE


def both_modes(f, x):
    with np.errstate(all="ignore"):
        forward, reverse = (jacobian(f, mode=mode)(x) for mode in ("forward", "reverse"))
    assert_allclose(forward, reverse, rtol=1e-14)
    return reverse


# Casts


def assign(index, dtype=float):
    def f(x):
        a = np.zeros(3, dtype)
        a[index] = x[index]
        return a

    return f


def accumulate(x):
    total = np.zeros(3)
    total += x
    return total


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (lambda x: float(x[0]), "cast to float"),
        (lambda x: math.sin(x[0]), "cast to float"),
        (lambda x: math.fsum(x), "cast to float"),
        (lambda x: np.float64(x[0]), "drop the derivative"),
        (lambda x: int(x[0]), "cast to int"),
        (lambda x: x[x[0]], "cast to int"),
        (lambda x: complex(x[0]), "complex"),
        (lambda x: x[0].item(), "item"),
        (lambda x: x.astype(int), "int64"),
        (lambda x: x.view(), "view"),
        (lambda x: pickle.loads(pickle.dumps(x)), "Pickling"),
        (np.asarray, "plain array"),
        (lambda x: np.array([x, x]), "plain array"),
        (lambda x: np.array([x[0], x[1]], float), "drop the derivative"),
        (lambda x: np.array([x[0], x[1]]).astype(float), "cast to float"),
        (lambda x: np.fromiter(x, float), "cast to float"),
        (lambda x: np.ones(3).dot(x), "plain array"),
        (special.logsumexp, "logaddexp.reduce"),
        (lambda x: special.expit(np.array([x[0], x[1]])), "expit.*np.stack"),
        (assign(0), "cast to float"),
        (assign(0, int), "cast to int"),
        (assign(slice(None)), "plain array"),
        (accumulate, "Writing into a plain array"),
        (lambda x: np.sin(x, out=np.zeros(3)), "Writing into a plain array"),
        (lambda x: np.sin(x, where=X > 1, out=+x), "where"),
        (lambda x: np.sum(x, where=X > 1), "numpy.sum.*where"),
        (lambda x: np.sum(x, dtype=int), "dtype"),
        (np.fft.fft, "numpy.fft.fft"),
        (special.j0, "j0"),
        (lambda x: special.gammainc(x, 1.0), "gammainc.*argument 0"),
        (lambda x: np.linalg.pinv(np.outer(x, x)), "rank-deficient"),
        (lambda x: abs(x * 1j), "complex"),
        (lambda x: x @ np.array([1j, 0, 0]), "complex"),
        (lambda x: x * np.ma.array(X, mask=[0, 1, 0]), "MaskedArray"),
    ],
)
def test_refusal_names_its_cause(f, cause):
    with pytest.raises(NotDifferentiableError, match=cause):
        jacobian(f)(X)


@pytest.mark.parametrize("x", [1j, np.array([1 + 0j]), "3.0", {"a": "text"}])
def test_input_must_be_real(x):
    with pytest.raises(NotDifferentiableError):
        grad(np.sum)(x)


@pytest.mark.parametrize("dtype", [int, np.uint8, np.float32, bool])
def test_input_is_promoted(dtype):
    g = grad(lambda x: np.sum(x**-1 / 4))(np.ones(2, dtype))
    assert_array_equal(g, [-0.25, -0.25], strict=True)


def test_narrow_constants_are_promoted():
    powers, bases = np.array([0, 1, 3], np.uint8), np.array([2, 3, 200], np.uint8)
    assert_allclose(grad(lambda x: np.sum(x**powers))(X), [0, 1, 12])
    assert_allclose(grad(lambda x: np.sum(bases**x))(X), np.log([2, 3, 200]) * bases**X, rtol=1e-14)


def test_arrays_of_traced_numbers(rng):
    def f(x):
        turn = np.array([[np.cos(x[0]), -np.sin(x[0])], [np.sin(x[0]), 1]])
        return (
            np.exp(np.array([x[1], x[2]]))
            + turn @ x[1:]
            + np.sum([x[0], x[1]]) * (x[:2] - [x[2], 1])
        )

    check(f, X, rng)


def test_pandas_and_unpickled_constants():
    series, unpickled = pd.Series([1.0, 2, 3]), pickle.loads(pickle.dumps(X))
    assert_allclose(grad(lambda x: np.sum(series * x + x * unpickled))(X), [1.5, 3.5, 5])


# Writes


def write_through_alias(x):
    y = x * 2
    alias = y
    y *= x
    return alias


def write_through_view(x):
    y = x * x
    tail = y[1:]
    tail *= x[:2]
    y.T[0] = x[:, 2] ** 3
    y.reshape(-1)[4] = 7.0
    return y


def view_sees_later_write(x):
    y = np.sin(x)
    row, diagonal, flipped, picked, ravelled = y[0], np.diag(y), np.flip(y), y[[0]], y.T.ravel()
    y[0] = x[1] * x[2]
    return row * diagonal + flipped + picked + ravelled[:3]


def copies_are_separate(x):
    y = x * x
    copies = [y.copy(), copy.copy(y), copy.deepcopy(y), +y, y.astype(float), np.clip(y, None, None)]
    copies += [y.flatten(), np.roll(y, 0), np.tile(y, 1), np.sort(y), y.sum(()), y[:1].prod(0)]
    copies += [y[:1].cumprod(0), y[0, ::2].ravel(), np.concatenate([y]), y**1]
    for other in copies:
        other *= 3
    return y + sum(other.sum() for other in copies)


def overlapping_write(x):
    y = np.exp(x)
    y[1:] += y[:-1]
    y[:, ::-1] = y
    return y


def repeated_index(x):
    y = x * x
    y[[0, 0, 2], [1, 1, 0]] = x[0] ** 3
    y[[1, 1]] += x[2]
    y[y > 4] = x[0, 0]
    return y


def number_is_immutable(x):
    a = x[0, 0] * 2
    b = a
    a += x[1, 1]
    return a * b


def write_to_input(x):
    before = np.sin(x)
    x *= x
    x[0].sort()
    x[1].fill(x[2, 2])
    return before * x


@pytest.mark.parametrize(
    "f",
    [
        write_through_alias,
        write_through_view,
        view_sees_later_write,
        copies_are_separate,
        overlapping_write,
        repeated_index,
        number_is_immutable,
        write_to_input,
    ],
)
def test_writes_mean_what_they_do_in_numpy(f, rng):
    x = np.array([[0.9, 0.2, 0.5], [0.3, 1.1, 0.7], [0.4, 0.6, 1.3]])
    kept = x.copy()
    check(f, x, rng)
    assert_array_equal(x, kept)


@pytest.mark.parametrize("size", [3, LARGE])
def test_buffer_changed_in_one_entry(size):
    def f(x):
        buffer = np.zeros(size)
        before = np.sum(buffer * x)
        buffer[1] = 1
        return before + 2 * np.sum(buffer * x)

    assert grad(f)(1.0) == 2


def test_loops_keep_neither_stale_arrays_nor_repeated_copies():
    A = np.eye(100)

    def f(x):
        y = np.zeros(4000, like=x)
        for i in range(1000):
            x = A.T @ x
            y[i] = x[0]
        return y.sum()

    tracemalloc.start()
    try:
        assert grad(f)(np.ones(100))[0] == 1000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10e6  # a copy of y for each step would take 32 MB, and one of A 80 MB


def test_reused_buffers_and_indices():
    def f(x):
        buffer, index, mask, total = np.zeros(3), [0], np.zeros(3, bool), 0
        for i in range(3):
            buffer[:], index[0], mask[:] = i + 1, i, np.arange(3) == i
            total += buffer @ x + x[index].sum() + np.take(x, index)[0] + np.where(mask, x, 0).sum()
        return total

    assert_array_equal(both_modes(f, X), [9, 9, 9])


@pytest.mark.parametrize("size", [3, BIG])
@pytest.mark.parametrize("derive", [vjp, linearize])
def test_linear_map_outlives_writes_to_everything(derive, size):
    x, c = np.zeros(size), np.full(size, 2.0)
    value, apply = derive(lambda x: np.exp(c * np.sin(x)), x)
    x[:] = c[:] = value[:] = 9
    apply(np.ones(size))[:] = 9
    assert_array_equal(apply(np.ones(size)), 2)


@pytest.mark.parametrize("route", ["itself", "owner", "older view"])
def test_write_to_a_large_constant_is_caught_and_lock_released(route):
    owner = np.ones(BIG + 1)
    arrays = {"itself": owner[1:], "owner": owner, "older view": owner[:]}

    def f(x):
        y = np.sum(arrays["itself"] * x)
        arrays[route][:] = 5
        return y

    with pytest.raises(NotDifferentiableError, match="written to"):
        grad(f)(1.0)
    assert all(array.flags.writeable for array in arrays.values())


@pytest.mark.parametrize("places", [[1], [BIG // 3], [-1], [5, 77]])
def test_a_small_write_through_an_older_view_is_caught(places):
    constant = np.arange(2.0 * BIG)
    view = constant[:]

    def f(x):
        y = np.sum(constant * x)
        view[places] = view[places[::-1]] + (len(places) == 1)  # one entry changes, or two swap
        return y

    with pytest.raises(NotDifferentiableError, match="written to"):
        grad(f)(1.0)


def test_threads_share_a_large_constant():
    c = np.ones(2 * BIG)
    halves = c[:BIG], c[BIG:]
    slope = grad(lambda x, i: np.sum(halves[i % 2] * x * x))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda i: slope(i, i), range(40)))
    assert found == [2 * BIG * i for i in range(40)]
    assert all(array.flags.writeable for array in (c, *halves))


@pytest.mark.parametrize("size", [3, BIG])
def test_results_share_no_memory(size):
    x, v = np.ones(size), np.ones(size)
    arrays = [x, v, *jvp(lambda x: x, x, v), *grad(lambda p: np.sum(2 * (p[0] + p[1])))((x, x))]
    arrays += [vjp(lambda x: x, x)[1](v), grad(np.sum)(x), grad(lambda x: x @ v)(x)]
    for i, array in enumerate(arrays):
        assert array.flags.writeable
        assert not any(np.shares_memory(array, other) for other in arrays[:i])


# Nesting


def reverse(f, x):
    return grad(f)(x)


def forward(f, x):
    return jvp(f, x, 1.0)[1]


@pytest.mark.parametrize("outer", [forward, reverse])
@pytest.mark.parametrize("inner", [forward, reverse])
def test_perturbations_are_not_confused(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x + y, 1.0), 1.0) == 1
    assert outer(lambda x: x * inner(lambda y: x * y, x), 3.0) == 6
    assert outer(lambda x: x * inner(lambda y: x, 2.0), 3.0) == 0


def test_write_to_an_outer_value_after_an_inner_tape_read_it():
    def f(x):
        c = x * x
        _, pullback = vjp(lambda y: c * y, X)
        c *= 10
        return pullback(np.ones(3)).sum()

    assert_allclose(grad(f)(X), 2 * X)


def test_cached_tracer_is_refused():
    cache = {}

    def f(x):
        return cache.setdefault("square", x * x) + x

    assert grad(f)(3.0) == 7
    with pytest.raises(NotDifferentiableError, match="outlived"):
        grad(f)(3.0)
    assert stop_gradient(cache["square"]) == 9


# Ties, kinks and zeros


def test_ties_share_alike():
    assert_allclose(both_modes(np.max, [2, 1, 2]), [0.5, 0, 0.5])
    assert_allclose(both_modes(lambda x: np.minimum(x[0], x[1]), [1, 1]), [0.5, 0.5])
    assert both_modes(lambda x: np.maximum(x, x), 1) == 1
    assert both_modes(lambda x: np.maximum(x, 0) - np.maximum(-x, 0), 0) == 1
    assert both_modes(abs, 0) == 0
    assert_array_equal(both_modes(np.linalg.norm, [0, 0]), 0)


def test_squares_of_kinks_are_smooth():
    for f in (lambda x: np.linalg.norm(x) ** 2, lambda x: np.sum(abs(x) ** 2)):
        assert_array_equal(hessian(f)(np.zeros(2)), 2 * np.eye(2))


def test_branch_not_taken_does_not_count():
    def f(x):
        return np.sum(np.where(x > 0, x * np.log(x), x**3))

    x = np.array([-1.0, 0.0, math.e])
    assert_allclose(both_modes(f, x), [3, 0, 2])
    assert_allclose(both_modes(grad(f), x), np.diag([-6, 0, 1 / math.e]))


def test_zeros_by_construction_beat_infinite_slopes():
    x = np.array([0.0, 4.0])
    assert_array_equal(both_modes(np.sqrt, x), [[np.inf, 0], [0, 0.25]])
    assert_array_equal(both_modes(lambda x: np.sqrt(x)[1], x), [0, 0.25])
    assert_array_equal(both_modes(lambda x: np.sqrt(x).max(), x), [0, 0.25])
    assert_array_equal(both_modes(lambda x: np.sum([0, 1] * np.sqrt(x)), x), [0, 0.25])
    assert_array_equal(both_modes(lambda x: np.sqrt(x) @ [0, 1], x), [0, 0.25])
    assert both_modes(lambda x: np.sqrt(np.maximum(x, 0)), -1) == 0


@pytest.mark.parametrize("product", [np.multiply, np.matmul])
def test_zero_that_an_outer_derivative_varies_is_not_constant(product):
    def f(c, x):
        return np.sum(product(c, x)) + np.sum(np.where(x > 0, np.sqrt(x), 0))

    assert_array_equal(both_modes(lambda c: grad(f, 1)(c, [-1, 1]), [0, 0]), np.eye(2))


def test_rows_with_missing_data_can_be_masked():
    A = np.array([[3, 4], [np.nan, 1]])
    for rows, expected in (
        (lambda w: A @ w, [3, 4]),
        (lambda w: np.einsum("ij,j", A, w), [3, 4]),
        (lambda w: np.linalg.norm(A - w, axis=1), [-0.6, -0.8]),
    ):
        assert_allclose(both_modes(lambda w, rows=rows: np.nansum(rows(w)), [0, 0]), expected)
    assert np.isnan(both_modes(lambda w: np.sum(A @ w), [0, 0])[0])


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: np.cbrt(x) ** 3, 0),
        (lambda x: np.cbrt(x**3), 0),
        (lambda x: np.sqrt(x) * np.sqrt(x), 0),
        (np.log, -1),
        (lambda x: np.maximum(x, 0), np.nan),
    ],
)
def test_indeterminate_slope_is_nan_and_never_a_wrong_number(f, x):
    assert np.isnan(both_modes(f, x))


def test_powers_and_products_at_zero():
    assert_array_equal(hessian(lambda x: np.sum(x ** np.arange(4)))(0.0), 2)
    assert grad(lambda p: 0.0**p)(2.0) == 0
    assert_array_equal(grad(np.prod)([0, 2, 3]), [6, 0, 0])
    assert_array_equal(grad(np.linalg.det)([[1, 2], [2, 4]]), [[4, -2], [-2, 1]])
    assert grad(lambda p: special.xlogy(0, p))(0.0) == 0


def test_repeated_eigenvalues():
    def log_det(A):
        return np.log(np.linalg.eigh(A + A.T).eigenvalues).sum()

    def vector(t, i):
        return np.linalg.eigh(np.diag([1.0, 1, 3]) + t * np.ones((3, 3))).eigenvectors[:, i]

    assert_allclose(both_modes(log_det, np.eye(3)), np.eye(3))
    assert_allclose(abs(both_modes(lambda t: vector(t, 2), 0)), [0.5, 0.5, 0])
    for mode in ("forward", "reverse"):
        assert np.isnan(jacobian(vector, mode=mode)(0, 0)).any()


def test_impossible_events_in_log_space():
    never = np.array([[0, 0], [-np.inf, -np.inf]])
    for add_rows in (lambda a: np.logaddexp.reduce(a, 1), lambda a: np.logaddexp(*a.T)):
        slopes = both_modes(lambda x, add=add_rows: np.logaddexp(*add(x + never)), np.log([1, 3]))
        assert_allclose(slopes, [0.25, 0.75])


def test_tails_keep_their_digits():
    assert_allclose(grad(np.tanh)(30.0), 4 * math.exp(-60), rtol=1e-14)
    assert_allclose(grad(special.expit)(50.0), math.exp(-50), rtol=1e-14)
    assert_allclose(grad(special.log_ndtr)(-1e6), 1e6 + 1e-6, rtol=1e-14)
    assert_allclose(hessian(special.log_ndtr)(-1e6), -1, rtol=1e-10)
    assert_allclose(grad(np.logaddexp.reduce)([1e3, 1e3, -np.inf]), [0.5, 0.5, 0])
    assert grad(lambda x: np.logaddexp(0, x))(1e3) == 1
