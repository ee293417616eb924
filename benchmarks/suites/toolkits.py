"""Linear algebra, probability and optimisation beside NumPy and SciPy, small and large.

Where a verdict or a certificate comes with our answer, its cost is in our time.
"""

from functools import partial

import numpy as np
from scipy import linalg, optimize, sparse, special, stats
from scipy.sparse.linalg import LinearOperator, eigs, svds
from scipy.spatial.distance import mahalanobis

from benchmarks.harness import OURS, Contest, Suite
from gramian import linalg as la
from gramian import optimize as opt
from gramian import probability as pr


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def of_rank(m, n, rank):
    return normal(m, rank) @ normal(rank, n)


def covariance(n):
    return normal(n, 2 * n) @ normal(n, 2 * n).T / n


def near(expected, ours, **peers):
    """A contest for one answer. Its error is relative to the largest entry."""
    return Contest(
        {OURS: ours, **peers}, lambda x: np.abs(x - expected).max() / np.abs(expected).max()
    )


def agreeing(ours, **peers):
    """A contest whose answer is that of the first peer."""
    return near(next(iter(peers.values()))(), ours, **peers)


def rank(m, n, rank):
    A = of_rank(m, n, rank)
    return near(rank, lambda: la.rank(A), NumPy=lambda: np.linalg.matrix_rank(A))


def orthonormal_basis(m, n):
    A = normal(m, n)
    calls = {OURS: lambda: la.Subspace(A).orthonormal_basis, "SciPy": lambda: linalg.orth(A)}
    return Contest(calls, lambda Q: np.abs(A - Q @ (Q.T @ A)).max())


def orthonormalize(m, n):
    A = normal(m, n)
    calls = {OURS: lambda: la.orthonormalize(A).Q, "NumPy": lambda: np.linalg.qr(A)[0]}
    return Contest(calls, lambda Q: np.abs(A - Q @ (Q.T @ A)).max())


def null_space(m, n):
    A = of_rank(m, n, n // 2)
    calls = {OURS: lambda: la.FourSubspaces(A).null.basis, "SciPy": lambda: linalg.null_space(A)}
    return Contest(calls, lambda N: np.abs(A @ N / np.linalg.norm(N, axis=0)).max())


def projection(m, n):
    A, v = normal(m, n), normal(m)
    return agreeing(lambda: la.Subspace(A).project(v), NumPy=lambda: A @ np.linalg.lstsq(A, v)[0])


def change_basis(n):
    A, P = covariance(n), normal(n, n)
    return agreeing(lambda: la.change_basis(A, P), NumPy=lambda: np.linalg.solve(P, A @ P))


def distance(n):
    M, (u, v) = covariance(n), normal(2, n)
    return agreeing(partial(la.InnerProduct(M).distance, u, v), SciPy=partial(mahalanobis, u, v, M))


def square_root(n):
    """Of half rank, where Cholesky fails."""
    A = normal(n, n // 2) @ normal(n, n // 2).T

    def by_eigenvalues():
        values, vectors = np.linalg.eigh(A)
        return vectors * np.sqrt(values.clip(0))

    calls = {OURS: lambda: la.square_root(A), "NumPy": by_eigenvalues}
    return Contest(calls, lambda F: np.abs(F @ F.T - A).max())


def solution_set(m, n, rank=None):
    A, b = of_rank(m, n, rank) if rank else normal(m, n), normal(m)
    if m == n:
        return agreeing(lambda: la.solve(A, b).x, NumPy=lambda: np.linalg.solve(A, b))
    return agreeing(
        lambda: la.least_squares(A, b).x,
        NumPy=lambda: np.linalg.lstsq(A, b)[0],
        SciPy=lambda: linalg.lstsq(A, b, cond=1e-12)[0],
    )


def cholesky(n):
    A, b = covariance(n), normal(n)
    return agreeing(
        lambda: la.cholesky(A).solve(b), SciPy=lambda: linalg.cho_solve(linalg.cho_factor(A), b)
    )


def definiteness(n):
    A = covariance(n)
    return agreeing(
        lambda: float(la.definiteness(A) == "positive definite"),
        NumPy=lambda: float(np.linalg.eigvalsh(A)[0] > 0),
    )


def diagonalize(n, symmetric=False):
    A, peer = (covariance(n), np.linalg.eigh) if symmetric else (normal(n, n), np.linalg.eig)

    def ours():
        found = la.diagonalize(A)
        return found.values, found.P

    calls = {OURS: ours, "NumPy": lambda: peer(A)}
    return Contest(calls, lambda found: np.abs(A @ found[1] - found[1] * found[0]).max())


def low_rank(m, n, k, density=None):
    A = sparse.random_array((m, n), density=density, rng=0).tocsr() if density else normal(m, n)
    A = A * np.arange(1, n + 1) ** -0.5
    A = A.tocsr() if density else A
    full = {} if density else {"NumPy": lambda: np.linalg.svd(A, full_matrices=False)[1][:k]}
    return agreeing(lambda: la.low_rank(A, k).s, **full, SciPy=lambda: np.sort(svds(A, k)[1])[::-1])


def chain(n, moves=None):
    """Dense, or with a few random moves from each state besides one to the next."""
    rng = np.random.default_rng(0)
    if not moves:
        return rng.dirichlet(np.ones(n), n)
    targets = np.c_[np.roll(np.arange(n), 1), rng.integers(n, size=(n, moves))]
    shares, sources = rng.dirichlet(np.ones(moves + 1), n), np.repeat(np.arange(n), moves + 1)
    return sparse.csr_array((shares.ravel(), (sources, targets.ravel())))


def perron(A):
    v = eigs(A, 1, v0=np.ones(A.shape[0]))[1][:, 0].real
    return v / v.sum()


def stationary(n, moves=None):
    P = chain(n, moves)
    direct = {} if moves else {"NumPy": lambda: np.linalg.solve(np.eye(n) - P.T + 1, np.ones(n))}
    return agreeing(
        lambda: la.stationary_distribution(P).probabilities, **direct, SciPy=lambda: perron(P.T)
    )


def power_iteration(n, moves=None):
    A = chain(n, moves).T
    return agreeing(lambda: (v := la.power_iteration(A).vector) / v.sum(), SciPy=lambda: perron(A))


def pagerank(n, moves=None):
    P = chain(n, moves)
    google = LinearOperator(P.shape, lambda v, T=P.T: 0.85 * (T @ v) + 0.15 * v.mean(), dtype=float)
    return agreeing(lambda: la.pagerank(P).probabilities, SciPy=lambda: perron(google))


def density(n, d, built=False):
    mean, C, X = normal(d), covariance(d), normal(n, d)
    ours, theirs = partial(pr.Gaussian, mean, C), partial(stats.multivariate_normal, mean, C)
    if built:
        return agreeing(partial(ours().logpdf, X), SciPy=partial(theirs().logpdf, X))
    return agreeing(lambda: ours().logpdf(X), SciPy=lambda: theirs().logpdf(X))


def sampling(n, d):
    mean, C, rng = normal(d), covariance(d), np.random.default_rng(0)
    calls = {
        OURS: partial(pr.Gaussian(mean, C).sample, n, rng),
        "SciPy": partial(stats.multivariate_normal(mean, C).rvs, n, rng),
        "NumPy": partial(rng.multivariate_normal, mean, C, n, method="cholesky"),
    }
    return Contest(calls, lambda X: np.abs(X.mean(axis=0) - mean).max())


def conditioning(d):
    mean, C, k = normal(d), covariance(d), d // 2
    joint, seen = pr.Gaussian(mean, C), normal(k)

    def by_formula():
        gain = linalg.solve(C[:k, :k], C[:k, k:], assume_a="pos").T
        centre = mean[k:] + gain @ (seen - mean[:k])
        return stats.multivariate_normal(centre, C[k:, k:] - gain @ C[:k, k:]).cov

    return agreeing(lambda: joint.conditional(slice(k), seen).covariance, SciPy=by_formula)


def gaussian_fit(n, d):
    X = normal(n, d)
    return agreeing(
        lambda: pr.Gaussian.fit(X).covariance, SciPy=lambda: stats.multivariate_normal.fit(X)[1]
    )


def cross_table(n):
    a, b = np.random.default_rng(0).integers(5, size=(2, n))
    return agreeing(
        lambda: pr.Table.from_samples(a=a, b=b).probabilities,
        SciPy=lambda: stats.contingency.crosstab(a, b).count / n,
    )


def family_density(n):
    x, family = abs(normal(n)), pr.families.Gamma()
    eta = family.natural(3, 2)
    return agreeing(lambda: family.logpdf(x, eta), SciPy=lambda: stats.gamma.logpdf(x, 3, 0, 0.5))


def transformed(n):
    y, ours = abs(normal(n)), pr.Transformed(pr.Gaussian(0, 1), np.exp, np.log)
    return agreeing(lambda: ours.logpdf(y), SciPy=lambda: stats.lognorm.logpdf(y, 1))


def gamma_fit(n):
    x = np.random.default_rng(0).gamma(3, 2, n)
    logs = np.log(x)

    def log_likelihood(p):
        return np.sum((p[0] - 1) * logs - x / p[1]) - n * (
            special.gammaln(p[0]) + p[0] * np.log(p[1])
        )

    return near(
        np.array(stats.gamma.fit(x, floc=0))[::2],
        lambda: pr.maximum_likelihood(log_likelihood, [1, 1], lower=0).x,
        SciPy=lambda: tight(lambda p: -log_likelihood(p), [1, 1], bounds=[(1e-3, None)] * 2),
    )


def tight(f, start, method="L-BFGS-B", **given):
    """SciPy on the same function, with the differences and tolerances that give six digits."""
    options = {"ftol": 1e-15} | ({"gtol": 1e-9, "maxfun": 10**7} if method != "SLSQP" else {})
    return optimize.minimize(f, start, method=method, jac="3-point", options=options, **given).x


def valley(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def rosenbrock(n):
    start = np.resize([-1.2, 1], n)
    return near(
        np.ones(n), lambda: opt.minimize(valley, start).x, SciPy=lambda: tight(valley, start)
    )


def named_method(n, ours, theirs):
    """Neither side is given derivatives."""
    start = np.resize([-1.2, 1], n)
    given = {"jac": "3-point", "options": {"gtol": 1e-8, "maxiter": 5000}}
    return near(
        np.ones(n),
        lambda: opt.minimize(valley, start, method=ours).x,
        SciPy=lambda: optimize.minimize(valley, start, method=theirs, **given).x,
    )


def logistic(n, d):
    X, start = normal(n, d), np.zeros(d)
    X *= np.sign(X[:, :1] + normal(n, 1))

    def f(w):
        return np.sum(np.logaddexp(0, -X @ w)) + w @ w

    return agreeing(lambda: opt.minimize(f, start).x, SciPy=lambda: tight(f, start))


def on_a_ball(n):
    A, b, start = covariance(n), 3 * normal(n), np.zeros(n)

    def f(x):
        return x @ (A @ x / 2 - b)

    inside = {"type": "ineq", "fun": lambda x: 1 - x @ x}
    return agreeing(
        lambda: opt.minimize(f, start, ineq=lambda x: x @ x - 1).x,
        SciPy=lambda: tight(f, start, "SLSQP", constraints=inside),
    )


def curve_fit(n):
    t = np.linspace(0, 4, n)
    y, start = 3 * np.exp(-0.7 * t) + 1 + normal(n) / 20, np.ones(3)

    def residuals(b):
        return b[0] * np.exp(-b[1] * t) + b[2] - y

    return agreeing(
        lambda: opt.least_squares(residuals, start).x,
        SciPy=lambda: optimize.least_squares(residuals, start, ftol=1e-12, xtol=1e-12).x,
    )


def linear_program(m, n):
    A, b, c = abs(normal(m, n)), 1 + abs(normal(m)), -abs(normal(1, n)[0])
    return agreeing(
        lambda: opt.linear_program(c, ineq=(A, b), within=opt.Box(0)).x,
        SciPy=lambda: optimize.linprog(c, A, b).x,
    )


def quadratic_program(m, n):
    Q, c, A, b = covariance(n), 3 * normal(n), normal(m, n), np.ones(m)
    given = {"constraints": optimize.LinearConstraint(A, ub=b), "jac": lambda x: Q @ x + c}
    given |= {"method": "SLSQP", "options": {"ftol": 1e-14, "maxiter": 1000}}
    return agreeing(
        lambda: opt.quadratic_program(Q, c, ineq=(A, b)).x,
        SciPy=lambda: optimize.minimize(lambda x: x @ (Q @ x / 2 + c), np.zeros(n), **given).x,
    )


def suite(name, *rows):
    """Each row is a title, a contest, and the arguments of each of its sizes."""
    cases = {
        f"{title}, {' × '.join(f'{n:,}' for n in size[:2])}": partial(build, *size)
        for title, build, *sizes in rows
        for size in sizes
    }
    return Suite(f"Toolkits: {name}", cases, "error", target=None, seconds=0.05)


TARGET = 1
SUITES = [
    suite(
        "linear algebra",
        ("rank, full", rank, (8, 5, 5), (2000, 300, 300)),
        ("rank, deficient", rank, (8, 5, 4), (2000, 300, 299)),
        ("orthonormal basis", orthonormal_basis, (8, 5), (2000, 300)),
        ("orthonormalize", orthonormalize, (8, 5), (2000, 300)),
        ("null space", null_space, (5, 8), (400, 500)),
        ("projection", projection, (8, 5), (2000, 300)),
        ("change of basis", change_basis, (5,), (500,)),
        ("distance under a metric", distance, (5,), (1000,)),
        ("square root", square_root, (6,), (600,)),
        ("solve", solution_set, (5, 5), (500, 500)),
        ("least squares", solution_set, (20, 4), (10_000, 100)),
        ("least squares of low rank", solution_set, (20, 4, 2), (1000, 300, 200)),
        ("Cholesky", cholesky, (5,), (1500,)),
        ("definiteness", definiteness, (5,), (800,)),
        ("diagonalize", diagonalize, (5,), (200,)),
        ("diagonalize, symmetric", partial(diagonalize, symmetric=True), (5,), (500,)),
        ("low rank", low_rank, (20, 10, 2), (2000, 500, 10), (20_000, 5000, 10, 0.002)),
        ("stationary distribution", stationary, (5,), (1000,), (30_000, 5)),
        ("PageRank", pagerank, (5,), (30_000, 5)),
        ("power iteration", power_iteration, (5,), (30_000, 5)),
    ),
    suite(
        "probability",
        ("Gaussian and its density", density, (10, 3), (1000, 500)),
        ("density alone", partial(density, built=True), (1, 3), (200_000, 20)),
        ("sampling", sampling, (10, 3), (100_000, 20)),
        ("conditioning", conditioning, (4,), (600,)),
        ("Gaussian.fit", gaussian_fit, (50, 3), (100_000, 30)),
        ("table from samples", cross_table, (100,), (500_000,)),
        ("family's density", family_density, (10,), (200_000,)),
        ("transformed density", transformed, (10,), (200_000,)),
        ("maximum likelihood", gamma_fit, (100,), (200_000,)),
    ),
    suite(
        "optimisation",
        ("Rosenbrock", rosenbrock, (2,), (30,)),
        ("Newton", partial(named_method, ours=opt.Newton(), theirs="BFGS"), (3,)),
        (
            "trust region",
            partial(named_method, ours=opt.TrustRegion(), theirs="trust-constr"),
            (3,),
        ),
        ("logistic loss", logistic, (100, 4), (5000, 50)),
        ("quadratic on a ball", on_a_ball, (3,), (100,)),
        ("least squares", curve_fit, (20,), (100_000,)),
        ("linear programme", linear_program, (4, 3), (300, 200)),
        ("quadratic programme", quadratic_program, (4, 3), (100, 100)),
    ),
]
