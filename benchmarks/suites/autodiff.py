"""Derivatives beside autograd's, and beside the cost of evaluating the function once."""

from functools import partial

import numpy as np

from benchmarks.harness import OURS, Contest, Suite
from gramian import autodiff

try:
    import autograd
    import autograd.numpy
except ImportError:
    autograd = None

# Each problem takes a NumPy namespace and a size, and returns a function and a point.


def rosenbrock(xp, n):
    def f(x):
        return xp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    return f, np.linspace(-1, 1, n)


def scalar_chain(xp, steps):
    def f(x):
        y = x[0]
        for _ in range(steps // 4):
            y = y + 1e-4 * xp.sin(y) * y
        return y

    return f, np.array([0.3])


def logistic(xp, n, d):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, d)), rng.choice([-1.0, 1.0], n)
    return lambda w: xp.mean(xp.logaddexp(0, -y * (X @ w))) + 0.1 * w @ w, rng.normal(size=d) / d


def network(xp, n, width):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, width)), rng.normal(size=n)

    def f(W):
        return xp.mean((xp.sum(xp.tanh(xp.tanh(X @ W[0]) @ W[1]) @ W[2], axis=1) - y) ** 2)

    return f, rng.normal(size=(3, width, width)) / width**0.5


def gaussian_process(xp, n):
    t = np.linspace(0, 10, n)
    squares, y, identity = (t - t[:, None]) ** 2, np.sin(t), np.eye(n)

    def f(p):
        K = xp.exp(p[0] - squares * xp.exp(p[1])) + xp.exp(p[2]) * identity
        return y @ xp.linalg.solve(K, y) + xp.linalg.slogdet(K)[1]

    return f, np.array([0.1, -2.0, -1.0])


def mixture(xp, n, k):
    data = np.random.default_rng(0).normal(size=(n, 1))

    def f(p):
        z = (data - p[:k]) * xp.exp(-p[k:])
        return -xp.mean(xp.log(xp.sum(xp.exp(-0.5 * z**2 - p[k:]), axis=1)))

    return f, np.linspace(-1, 1, 2 * k)


def decay_residuals(xp, n):
    t = np.linspace(0, 3, n)
    return lambda b: b[0] * xp.exp(-b[1] * t) + b[2] / (1 + b[3] * t) - t, np.arange(1.0, 5)


def error_along_a_direction(f, x):
    """Relative error of a gradient or Jacobian, against a central difference along a direction."""
    v = np.random.default_rng(1).normal(size=x.shape)
    expected = (f(x + 1e-6 * v) - f(x - 1e-6 * v)) / 2e-6
    return lambda d: np.max(abs(np.tensordot(d, v, x.ndim) - expected)) / np.max(abs(expected))


def beside_autograd(operator, problem, *size):
    f, x = problem(np, *size)
    peer = autograd and partial(getattr(autograd, operator)(problem(autograd.numpy, *size)[0]), x)
    contenders = {OURS: partial(getattr(autodiff, operator)(f), x), "autograd": peer}
    lower_order = autodiff.grad(f) if operator == "hessian" else f
    return Contest(contenders, error_along_a_direction(lower_order, x))


def along_a_direction(second_order, problem, *size):
    f, x = problem(np, *size)
    theirs, v = autograd and problem(autograd.numpy, *size)[0], np.cos(x)
    if second_order:
        f, theirs = autodiff.grad(f), theirs and autograd.grad(theirs)
    expected = (f(x + 1e-6 * v) - f(x - 1e-6 * v)) / 2e-6
    contenders = {
        OURS: lambda: autodiff.jvp(f, x, v)[1],
        "autograd": theirs and (lambda: autograd.make_jvp(theirs)(x)(v)[1]),
    }
    return Contest(contenders, lambda d: np.max(abs(d - expected)) / np.max(abs(expected)))


def beside_evaluation(problem, *size):
    contest = beside_autograd("grad", problem, *size)
    contenders = contest.contenders | {"one evaluation": partial(*problem(np, *size))}
    return Contest(contenders, lambda result: contest.error(result) if np.ndim(result) else np.nan)


SMALL = {
    "Rosenbrock, 10": ("grad", rosenbrock, 10),
    "chain of 100 scalar operations": ("grad", scalar_chain, 100),
    "chain of 100,000 scalar operations": ("grad", scalar_chain, 100_000),
    "logistic loss, 100 × 5": ("grad", logistic, 100, 5),
    "network, 32 × 8": ("grad", network, 32, 8),
    "Gaussian process, 20": ("grad", gaussian_process, 20),
    "mixture, 100 × 3": ("grad", mixture, 100, 3),
    "Jacobian, 50 × 4": ("jacobian", decay_residuals, 50),
    "Hessian of Rosenbrock, 10": ("hessian", rosenbrock, 10),
}
LARGE = {
    "Rosenbrock, 1,000,000": (rosenbrock, 1_000_000),
    "logistic loss, 100,000 × 100": (logistic, 100_000, 100),
    "network, 4,000 × 256": (network, 4000, 256),
    "Gaussian process, 1,000": (gaussian_process, 1000),
    "mixture, 200,000 × 8": (mixture, 200_000, 8),
}
ERROR = "gap to finite differences"

SUITES = [
    Suite(
        "Derivatives of small functions",
        {name: partial(beside_autograd, *case) for name, case in SMALL.items()}
        | {
            "directional derivative, 50 × 4": partial(
                along_a_direction, False, decay_residuals, 50
            ),
            "Hessian-vector product, 10": partial(along_a_direction, True, rosenbrock, 10),
        },
        ERROR,
        target=2,
    ),
    Suite(
        "Gradients of large functions, at most three evaluations each",
        {name: partial(beside_evaluation, *case) for name, case in LARGE.items()},
        ERROR,
        target=1 / 3,
        against=("one evaluation",),
    ),
]
