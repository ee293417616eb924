"""Every entry of the table of rules, against finite differences."""

import numpy as np
import pytest
from scipy import special

from gramian.autodiff import hvp, jvp, primitives, tape, tracer
from gramian.autodiff.rules import table
from gramian.autodiff.tracer import RULES
from tests.autodiff.checks import check

# Well apart, so that no difference crosses a kink.
X = np.array([[0.31, 0.74, 0.18], [0.55, 0.24, 0.87], [0.93, 0.41, 0.63], [0.12, 0.79, 0.48]])
C = np.array([[0.9, -0.4, 0.3], [0.2, 1.1, -0.7], [-0.5, 0.6, 1.3]])


def is_constant(rule):
    return getattr(rule, "func", None) is table.call_untraced


UFUNCS = [f for f, rule in RULES.items() if isinstance(f, np.ufunc) and not is_constant(rule)]
LAST_ARGUMENT_ONLY = {
    special.gammainc, special.gammaincc, special.betainc, special.iv, special.kv, special.ive,
}  # fmt: skip


@pytest.mark.parametrize("ufunc", [f for f in UFUNCS if not f.signature], ids=lambda f: f.__name__)
def test_ufunc(ufunc, rng):
    if ufunc in LAST_ARGUMENT_ONLY:
        check(lambda x: ufunc(*[1.5, 2.5][: ufunc.nin - 1], x), X[0], rng)
    elif ufunc.nin == 1:
        check(ufunc, X[0] + (ufunc is np.arccosh), rng)
        check(ufunc, 0.6 + (ufunc is np.arccosh), rng)
    else:
        check(lambda x: ufunc(x[0], x[1, :2, None]), X[:2], rng)
        check(lambda x: ufunc(x, 0.4) + ufunc([0.5, 0.6, 0.8], x), X[0], rng)


def spd(x):
    return x.T @ x + np.eye(3)


def batch(x):
    return np.stack([x[:3] + C, x[1:] - C])


def flat(*parts):
    return np.concatenate([np.ravel(part) for part in parts])


def written(x):
    y = np.zeros((3, 3), like=x) + np.ones(3, like=x) + np.eye(3, like=x)
    y += np.full((3, 3), 2.0, like=x) * np.ones_like(x[0]) + np.full_like(x[0], x[1, 1])
    np.fill_diagonal(y, x[0])
    np.add.at(y, ([0, 0, 2], [1, 1, 0]), x[1])
    z, w = np.empty_like(x[0]), np.empty(3, like=x)
    np.copyto(z, x[2])
    np.multiply(z, x[3], out=w)
    return y * w + np.zeros_like(y) + np.array([x[0, 0], 1, 2], like=x) * np.asarray(x[1], like=x)


EXPRESSIONS = """
-x + (+x) * abs(x - 0.5) / x[0] - 2 / x + x % 0.35 + x // 0.35
x**2 + x**3 + x**-1.5 + 2**x + x**x + x**0 + (-x) ** 3 + x ** np.arange(3) + abs(x - 0.5) ** 2
np.copysign(x - 0.5, C[0]) + np.fmod(-x, 0.35) + np.remainder(-x, 0.35)
special.log_ndtr(30 * x - 20) + special.erfcx(20 * x) + special.i0e(-x) + np.i0(x)
np.sinc(x) + np.polyval(x[0], x[1]) + np.nan_to_num(x)
np.where(x > 0.5, x[0], 2.0) + np.select([x < 0.3, x < 0.6], [x * x, x[1]], 1.0)
np.clip(x, 0.2, 0.8) + x.clip(max=x[0] + 0.04) + np.clip(0.5, x, None)
flat(x[1], x[-1, 2], x[::-2, 1:], x[..., None, 0], x[[0, 0, 3]], x[x > 0.5], x[[], 0])
flat(x[[0, 1], [2, 2]], x[np.int64(1), ..., [0, 2]], batch(x)[[0, 1], :, [2, 0]], x[True])
flat(batch(x)[0, :, [2, 0]], x[0, 0][None], x[0, 0][()])
flat(x.reshape(2, -1), x.reshape((6, 2), order="F"), x.T.ravel(), x.flatten("F"), x.copy())
flat(batch(x).transpose(1, 2, 0), np.swapaxes(batch(x), 0, 2), np.moveaxis(batch(x), 0, -1))
flat(x.mT, la.matrix_transpose(x), x.real, x.imag, x.astype(float), np.astype(x, float))
flat(np.broadcast_to(x[:, :1], (2, 4, 3)), *np.broadcast_arrays(x[0], x[:, :1], 2.0))
flat(np.squeeze(x[:1]), np.expand_dims(x, 1), np.atleast_1d(x[0, 0]), np.atleast_3d(x))
flat(*np.atleast_2d(x[0], 1.0), *np.split(x, 2), *np.array_split(x, 2, 1), *np.unstack(x))
flat(*np.hsplit(x, [1]), *np.vsplit(x, 2), *np.dsplit(batch(x), 3))
flat(np.flip(x), np.fliplr(x), np.flipud(x), np.rot90(x), np.roll(x, 1, 0), np.tile(x[0], (2, 2)))
flat(x.repeat([1, 0, 2], 1), np.resize(x, 14), np.delete(x, 1, 0), x.take([1, 1, 5]), x.take(4))
flat(np.diag(x), np.diag(x[0], -1), x.diagonal(1), la.diagonal(batch(x)), np.tril(x), np.triu(x, 1))
flat(np.pad(x, 1), np.pad(x[0], (0, 2), constant_values=3), np.pad(x, 2, "reflect"))
flat(np.concatenate([x, C]), np.concatenate([x, x[:, :1]], -1), np.concatenate([x, C], None))
flat(np.stack([x[0], C[0], x[1]], -1), np.stack([x[0, 0], 1]), np.append(x, [1, x[0, 0]]))
flat(np.hstack([x[0], 1]), np.hstack([x, x]), np.vstack([x, x[0]]), np.dstack([x, x]))
flat(np.column_stack([x[:, 0], x]), np.block([[x[:3], C], [x[:1], x[3:]]]))
flat(np.sort(x), np.sort(x, 0), np.sort(x, None), np.diff(x), np.diff(x, 2, 0))
flat(x.sum(), x.sum(-1), batch(x).sum((0, 2), keepdims=True), x.mean(), x.mean(0), x[0, 0].sum())
flat(x.prod(), x.prod(1), (x - X[0, 0]).prod(0, keepdims=True), x[:0].prod(0), x[:0].sum())
flat(x.max(), x.min(0), np.amax(x, 1, keepdims=True), np.amin(x), np.ptp(x, 0), x[0, 0].max())
flat(x.var(), x.var(0, ddof=1), x.std(1, keepdims=True), np.median(x), np.median(x, 1))
flat(np.nansum(x + [0, np.nan, 0], 1), np.nanmean(x + [0, np.nan, 0]))
flat(np.average(x), np.average(x, 1, x[0]), np.average(X, weights=x), np.cov(x), np.cov(x[0]))
flat(np.cov(x, rowvar=False, bias=True), np.trapezoid(x, x[0]), np.trapezoid(x, dx=2, axis=0))
flat(x.cumsum(), x.cumsum(-1), x.cumprod(), (x - X[1, 1]).cumprod(0))
flat(np.add.reduce(x), np.multiply.reduce(x, 1), np.maximum.reduce(x), np.minimum.reduce(x))
flat(np.logaddexp.reduce(x, 1, keepdims=True), np.add.accumulate(x), np.multiply.accumulate(x))
flat(*(f.outer(x[0], x[1]) for f in (np.add, np.subtract, np.multiply, np.divide, np.power)))
flat(np.maximum.outer(x[0], x[1]), np.minimum.outer(x[0], x[1]))
flat(x[0] @ x[1], x @ x[0], x[:, 0] @ x, x @ x.T, C @ x[0], x @ C, la.matmul(x, C))
flat(batch(x) @ x[0], x[0] @ batch(x), batch(x) @ x.T, x @ batch(x), batch(x) @ batch(x)[:1])
flat(x.dot(x[0]), np.dot(2, x), np.dot(batch(x), batch(x)), np.dot(batch(x), C), np.inner(x, x))
flat(np.outer(x[0], x), la.outer(x[0], x[1]), np.vdot(x, x), np.vecdot(x, x[0]), la.vecdot(x, x))
flat(np.tensordot(x, x), np.tensordot(x, batch(x), (1, 2)), la.tensordot(x[0], x[1], axes=0))
flat(np.kron(x[:2], x[0]), np.cross(x, x[0]), la.cross(x[0], C[0]), la.multi_dot([x, C, x.T]))
flat(x.trace(), np.trace(x, -1), la.trace(batch(x)))
flat(np.einsum("ij,kj", x, x), np.einsum("ij->", x), np.einsum("ji", x), np.einsum("ii", x[1:]))
flat(np.einsum("bii->bi", batch(x)), np.einsum("ni,ij,nj->n", x, C, x), np.einsum("i,j->", *x[:2]))
flat(np.einsum("...ij,...j", batch(x), x[0]), np.einsum("ij,ij->j", x, x[:1]))
flat(np.einsum("iij,k,->kj", np.stack([x[:2], x[2:]]), x[0], x[1, 1]))
flat(la.solve(x[1:] + C, x[0]), la.solve(batch(x), x.T), la.solve(C, batch(x)), la.inv(batch(x)))
flat(la.det(batch(x)), la.slogdet(batch(x)).logabsdet, la.det(x[:1, :1]))
flat(la.det(x[:3] - X[:3] + np.ones((3, 3))), la.det(x[:2, :2] - X[:2, :2]))
flat(*(la.matrix_power(x[1:] + C, n) for n in (-2, 0, 1, 5)))
flat(la.cholesky(x[:3] + 3 * np.eye(3)), la.cholesky(batch(x) + spd(x) * 3, upper=True))
flat(la.eigvalsh(batch(x)), la.eigh(x[1:] + C, "U").eigenvectors ** 2)
flat(*(part**2 for a in (x, x.T, batch(x)) for part in la.svd(a, full_matrices=False)))
flat(la.svdvals(x), la.svd(x, compute_uv=False), la.cond(x))
flat(*la.qr(x), *la.qr(x.T), la.qr(batch(x), "r"), la.pinv(x), la.pinv(x.T))
flat(*la.lstsq(x, x[:, 0] ** 2), *la.lstsq(x.T, C), la.lstsq(np.ones((4, 2)), x)[0])
flat(*(la.norm(x - 0.5, p, 1) for p in (None, 0, 1, 2, 3, np.inf, -np.inf)), la.norm(x) ** 2)
flat(*(la.norm(x, p) for p in ("fro", "nuc", 1, -1, 2, -2, np.inf)), la.norm(batch(x)))
flat(la.vector_norm(x, ord=3, keepdims=True), la.matrix_norm(batch(x)), la.norm(x, axis=0) ** 2)
written(x)
""".strip().splitlines()


def function_of(expression, **names):
    return eval(f"lambda x: {expression}", globals() | {"la": np.linalg} | names)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_function(expression, rng):
    check(function_of(expression), X, rng)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_rules_read_nothing_that_large_tapes_forget(expression, rng, monkeypatch):
    f, v = function_of(expression), rng.normal(size=X.shape)

    def derivatives():
        return jvp(f, X, v)[1], hvp(lambda x: np.sum(np.sin(f(x))), X, v)

    expected = derivatives()
    monkeypatch.setattr(primitives, "LARGE", 0)
    for module in (tape, tracer):
        monkeypatch.setattr(module, "MEDIUM", 0)
    for actual, wanted in zip(derivatives(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-9, atol=1e-11, equal_nan=False)


@pytest.mark.parametrize("expression", [e for e in EXPRESSIONS if e.startswith("flat(")])
def test_results_share_memory_as_in_numpy(expression):
    """Whether a write reaches other arrays depends on these traits."""
    seen = []

    def f(x):
        parts = map(tracer.plain, function_of(expression, flat=lambda *parts: parts)(x))
        seen.append([
            (np.shape(a), np.shares_memory(a, tracer.plain(x)), np.shares_memory(a, np.ravel(a)))
            for a in parts
        ])  # fmt: skip

    f(X)
    jvp(f, X, X)
    assert seen[1] == seen[0]


def test_every_rule_is_checked(monkeypatch):
    unused = {key for key, rule in RULES.items() if not is_constant(rule)} - set(UFUNCS)

    def noting(key, rule):
        def call(*args, **options):
            unused.discard(key)
            return rule(*args, **options)

        return call

    for key in list(unused):
        monkeypatch.setitem(RULES, key, noting(key, RULES[key]))
    for expression in EXPRESSIONS:
        jvp(function_of(expression), X, X)
    assert not unused
