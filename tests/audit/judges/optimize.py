"""The toolkits' results that carry a certificate.

`minimize` estimates a relative error and accepts 10⁻⁶, so ten times that counts as right.
"""

from fractions import Fraction
from functools import partial
from types import SimpleNamespace

import mpmath
import numpy as np
from scipy import sparse

from gramian import linalg, optimize, probability
from tests.audit.tables import hard_table, hard_target

EPS, RELATIVE = np.finfo(float).eps, 1e-5
mp = mpmath.mp.clone()
mp.dps = 200
precise, exact = (np.frompyfunc(lambda v, t=t: t(float(v)), 1, 1) for t in (mp.mpf, Fraction))
# Stands in for NumPy in the functions below, which take it as `xp`.
MP = SimpleNamespace(
    **{name: np.frompyfunc(getattr(mp, name), 1, 1) for name in ("exp", "log", "sqrt")},
    logaddexp=np.frompyfunc(lambda a, b: max(a, b) + mp.log1p(mp.exp(-abs(a - b))), 2, 1),
)


def pick(rng, *options):
    return options[rng.integers(len(options))]


def trial(result, error, *arguments, answer=None):
    """The `answer` is the array that `error` reads; by default, the last of its `arguments`."""
    answer = arguments[-1] if answer is None else answer
    return SimpleNamespace(certificate_=result.certificate, answer=answer), partial(
        error, *arguments
    )


@np.errstate(all="ignore")
def smooth_error(terms, x):
    """Right if Newton's step on Σ terms, in 200 digits, moves no variable by 10⁻⁵ of itself.

    The step's part along the weakest directions may be left out if all that it gains is less than a
    change of 1,000 units in each variable's last place could do to the terms. Negative curvature is
    wrong.
    """
    d, point = len(x), precise(x)
    steps = np.diag(precise(np.maximum(abs(x), 1e-10)) * mp.mpf(10) ** -40)
    here, beside = terms(MP, point), np.array([terms(MP, point + step) for step in steps])
    behind = np.array([terms(MP, point - step) for step in steps])
    g, H = (beside - behind).sum(axis=1) / 2, mp.zeros(d)
    for i, j in zip(*np.triu_indices(d), strict=True):
        bend = terms(MP, point + steps[i] + steps[j]) - beside[i] - beside[j] + here
        H[i, j] = H[j, i] = bend.sum()
    sizes = np.array([mp.sqrt(abs(H[i, i])) or abs(g[i]) or 1 for i in range(d)])
    values, V = mp.eigsy(mp.matrix((np.array(H.tolist()) / sizes / sizes[:, None]).tolist()))
    values, V = np.array(list(values)), np.array(V.tolist())
    if values.min() < -RELATIVE:
        return np.inf
    # Columns that agree to 13 digits count as the same.
    slopes = (g / sizes) @ V
    same = (abs(values) < 1e-26) & (slopes**2 <= 1e-26 * abs(here).sum())
    lengths = np.where(same, 0, slopes / (abs(values) + 1e-26))
    shaken = sum(abs(terms(MP, point + shake) - here).sum() for shake in np.diag(1e3 * EPS * x))
    hidden = np.cumsum(slopes * lengths / 2) <= 1e3 * EPS * abs(here).sum() + shaken
    moves = (steps @ (V[:, k:] @ lengths[k:] / sizes) for k in range(sum(hidden) + 1))
    # The floor on |x| is for the error of the differences.
    return float(min(max(abs(move) / (abs(x) + 1e-40)) for move in moves)) / RELATIVE


def linear_model(rng):
    """The losses of a hard table's rows, and the number of variables."""
    X, signal = hard_table(rng, rows=(8, 20), columns=(1, 4))
    y, z = hard_target(rng, signal), signal @ rng.normal(size=X.shape[1])
    signs, counts = np.sign(z + rng.logistic(size=len(X))), rng.poisson(np.exp(z.clip(-3, 3)))
    X = np.c_[X, np.ones(len(X))] if rng.random() < 0.5 else X
    loss = pick(
        rng,
        lambda xp, z: (z - y) ** 2,
        lambda xp, z: xp.sqrt((z - y) ** 2 + y.var()),
        lambda xp, z: xp.logaddexp(0, -signs * z),
        lambda xp, z: xp.exp(z) - counts * z,
    )
    height = 10 ** pick(rng, 0, rng.uniform(-9, 9))
    return lambda xp, w: height * loss(xp, X @ w), X.shape[1]


def valley(rng):
    """Rosenbrock's function, of any steepness and in any units, and a start."""
    d, steepness = rng.integers(2, 5), 10 ** rng.uniform(0, 4)
    units, offset = 10 ** rng.uniform(-8, 8, d), pick(rng, 0, 1, 1e6)

    def terms(xp, z):
        x = z / units
        return offset + steepness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2

    return terms, rng.normal(size=d) * units


def summed(terms, sign=1):
    return lambda x: sign * np.sum(terms(np, x))


def minimize(rng):
    """Right by `smooth_error`."""
    terms, start = linear_model(rng) if rng.random() < 0.75 else valley(rng)
    start = start if np.ndim(start) else np.zeros(start)
    method = pick(
        rng, None, None, None, optimize.Newton(), optimize.LBFGS(), optimize.TrustRegion()
    )
    found = optimize.minimize(summed(terms), start, method=method, max_steps=500)
    return trial(found, smooth_error, terms, found.x)


def minimize_among_others(rng):
    """A linear model beside 500 easy variables, too many for a dense Hessian, or beside two that
    are held by constraints. Right by `smooth_error` on the model's own variables."""
    (terms, d), many = linear_model(rng), rng.random() < 0.5
    held = {} if many else {"ineq": lambda x: x[-1] - 1, "eq": lambda x: x[-2] + x[-1]}
    level = np.sum(terms(np, np.zeros(d))) / 1e4
    found = optimize.minimize(
        lambda x: np.sum(terms(np, x[:d])) + level * np.sum((x[d:] - 2) ** 2),
        np.zeros(d + (500 if many else 2)),
        max_steps=300,
        **held,
    )
    others = level * np.sum((found.x[d:] - 2) ** 2)
    return trial(found, smooth_error, lambda xp, w: np.append(terms(xp, w), others), found.x[:d])


def check_kkt(rng):
    """A minimum, moved by 10⁻¹⁶ to 10⁻³ of itself. Right by `smooth_error`."""
    terms, d = linear_model(rng)
    x = optimize.minimize(summed(terms), np.zeros(d), max_steps=200).x
    x = x * (1 + 10 ** rng.uniform(-16, pick(rng, -9, -3)) * rng.normal(size=d))
    with np.errstate(over="ignore"):
        if np.isinf(summed(terms)(x)):  # which check_kkt refuses
            return None
    return trial(optimize.check_kkt(summed(terms), x), smooth_error, terms, x)


CURVES = (
    lambda xp, b, t: b[0] * xp.exp(-b[1] * t) + b[2],
    lambda xp, b, t: b[0] * t / (b[1] + t) + b[2] * t,
    lambda xp, b, t: b[0] / (1 + xp.exp(b[1] - b[2] * t)),
    lambda xp, b, t: b[0] * xp.exp(-(((t - b[1]) / b[2]) ** 2)),
    lambda xp, b, t: b[0] * b[1] * xp.exp(-b[2] * t),
)


def least_squares(rng):
    """A curve in any units, from a start off by a factor of up to 3. Right by `smooth_error`."""
    curve, t, b = pick(rng, *CURVES), rng.uniform(0, 4, rng.integers(5, 16)), rng.uniform(1, 2, 3)
    y = curve(np, b, t) + pick(rng, 0, 1e-6, 0.01, 0.1) * rng.normal(size=len(t))
    units, height = 10 ** rng.uniform(-8, 8, 3), 10 ** rng.uniform(-9, 9)

    def residuals(xp, z):
        return height * (curve(xp, z / units, t) - y)

    found = optimize.least_squares(partial(residuals, np), b * units * 3 ** rng.uniform(-1, 1, 3))
    return trial(found, smooth_error, lambda xp, z: residuals(xp, z) ** 2, found.x)


def maximum_likelihood(rng):
    """A linear model, or a normal sample with its spread bounded. Right by `smooth_error`."""
    terms, d = linear_model(rng)
    start, lower = np.zeros(d), -np.inf
    if rng.random() < 0.3:
        y = (rng.normal(size=10) + pick(rng, 0, 1e4)) * 10 ** rng.uniform(-6, 6)
        start, lower = np.array([0, abs(y).max()]), [-np.inf, 0]

        def terms(xp, p):
            return ((y - p[0]) / p[1]) ** 2 / 2 + xp.log(p[1])

    found = probability.maximum_likelihood(summed(terms, -1), start, lower=lower)
    return trial(found, smooth_error, terms, found.x)


def maximum_a_posteriori(rng):
    """The lasso, built round its answer in whole numbers. Right by `Built.error`."""
    built = Built.round_an_answer(rng, rank="full", inequalities=0, equalities=0)
    strength, d = rng.integers(1, 9), len(built.x)
    c = built.c - strength * np.where(built.x, np.sign(built.x), rng.integers(-4, 5, d) / 4)
    found = probability.maximum_a_posteriori(
        lambda z: -(z / built.units) @ (built.Q @ (z / built.units) / 2 + c),
        lambda z: -strength * np.sum(np.abs(z / built.units)),
        np.zeros(d),
    )
    return trial(found, built.distance, found.x)


class Built(SimpleNamespace):
    """min ½xᵀQx + cᵀx with Gx + bend·‖x − x*‖² ≤ h and Ex = e, in variables z = units·x.

    All numbers are exact in binary, so the KKT conditions hold exactly at x*. There are zeros in
    x*, tight constraints without force, repeated and nearly parallel ones, and Q has any rank.
    """

    @classmethod
    def round_an_answer(cls, rng, rank, inequalities=8, equalities=2, curved=False):
        def whole(*shape):
            return rng.integers(-9, 10, shape) * (rng.random(shape) < 0.8) * 1.0

        d = rng.integers(2, 7)
        m, k = rng.integers(inequalities + 1), rng.integers(min(equalities, d - 1) + 1)
        x, G, E = whole(d), whole(m, d), whole(k, d)
        if m > 1 and rng.random() < 0.4:
            G[1] = G[0] + pick(rng, 0, 2.0 ** -rng.integers(4, 20)) * whole(d)
        root = whole({"none": 0, "any": rng.integers(d + 2), "full": d}[rank], d)
        Q = root.T @ root + (rank == "full") * 2.0 ** -rng.integers(12) * np.eye(d)
        tight = rng.random(m) < 0.6
        c = -Q @ x - (tight * abs(whole(m))) @ G - whole(k) @ E
        h, bend = G @ x + ~tight * rng.integers(1, 9, m), curved * rng.integers(2, size=m)
        # Slater's condition, without which a curved constraint need have no multiplier nearby.
        if tight.any():
            bend[tight] *= np.linalg.matrix_rank(np.r_[G[tight], E]) == tight.sum() + k
        units, rows, height = (
            2.0 ** (pick(rng, 0, 1) * rng.integers(-25, 26, n)) for n in (d, m, 1)
        )
        fields = {"units": units, "rows": rows, "height": height[0], "bend": bend}
        return cls(x=x, Q=Q, c=c, G=G, h=h, E=E, e=E @ x, unique=rank == "full", **fields)

    def distance(self, z):
        """Right if no variable is off by 10⁻⁵ of itself; a zero, by that of the largest."""
        sizes = np.where(self.x, abs(self.x), max(abs(self.x).max(), 1))
        return np.max(abs(z / self.units - self.x) / sizes) / RELATIVE

    def error(self, z):
        """Right if, in fractions, the constraints hold and the least value is met, to 10⁻⁵ of their
        terms; and by `distance` too if the answer is unique."""
        x, best = exact(z / self.units), exact(self.x)
        Q, c, G, h, E, e = map(exact, (self.Q, self.c, self.G, self.h, self.E, self.e))
        size = np.maximum(abs(x), 1)
        over = G @ x + self.bend * ((x - best) ** 2).sum() - h
        gap = x @ (Q @ x / 2 + c) - best @ (Q @ best / 2 + c)
        excess = np.r_[over, abs(E @ x - e), abs(gap)]
        terms = np.r_[abs(G) @ size + abs(h), abs(E) @ size, np.maximum(abs(best), 1) @ abs(c)]
        worst = max(excess / np.maximum(terms, 1)) / RELATIVE
        return max(worst, self.distance(z) if self.unique else 0)

    def systems(self, form):
        ineq = form(self.rows[:, None] * self.G / self.units), self.rows * self.h
        return {"ineq": ineq, "eq": (form(self.E / self.units), self.e)}


def linear_program(rng):
    """Right by `Built.error`."""
    built = Built.round_an_answer(rng, "none", inequalities=12)
    systems = built.systems(pick(rng, np.array, sparse.csr_array))
    found = optimize.linear_program(built.height * built.c / built.units, **systems)
    return trial(found, built.error, found.x)


def quadratic_program(rng):
    """Right by `Built.error`."""
    built = Built.round_an_answer(rng, pick(rng, "any", "full"))
    Q, c = built.Q / np.outer(built.units, built.units), built.c / built.units
    systems = built.systems(pick(rng, np.array, sparse.csr_array))
    found = optimize.quadratic_program(built.height * Q, built.height * c, **systems)
    return trial(found, built.error, found.x)


def minimize_with_constraints(rng):
    """Curved constraints and bounds, from a start that is not feasible. Right by `Built.error`."""
    p = Built.round_an_answer(rng, pick(rng, "any", "full"), curved=True)
    u, d = p.units, len(p.x)
    box = optimize.Box(u * (p.x - rng.integers(3, size=d)), u * (p.x + rng.integers(1, 9, d)))
    found = optimize.minimize(
        lambda z: p.height * (z / u) @ (p.Q @ (z / u) / 2 + p.c),
        u * rng.normal(size=d),
        ineq=[lambda z: p.rows * (p.G @ (z / u) + p.bend * np.sum((z / u - p.x) ** 2) - p.h)]
        * bool(len(p.G)),
        eq=[lambda z: p.E @ (z / u) - p.e] * bool(len(p.E)),
        within=pick(rng, None, box),
        method=pick(rng, None, None, None, optimize.SQP()),
    )
    return trial(found, p.error, found.x)


def variational(rng):
    """A Gaussian target in any units. Right if q is within 10⁻³ deviations of it."""
    d = rng.integers(1, 4)
    std, root = 10 ** rng.uniform(-6, 6, d), np.eye(d) + np.tril(rng.normal(size=(d, d)), -1)
    mean, W = std * rng.normal(size=d) * pick(rng, 0, 1, 1e4), root / std
    found = probability.variational(lambda x: -np.sum((W @ (x - mean)) ** 2) / 2, std, draws=16)
    q = found.gaussian

    def gaps():
        return np.c_[W @ (q.mean - mean), W @ q.covariance @ W.T - np.eye(d)]

    return trial(found, lambda: abs(gaps()).max() / 1e-3, answer=q.mean)


def graph(rng, weakest):
    """Weights on a cycle and on further links, some of them tiny."""
    n = rng.integers(2, 10)
    links = (rng.random((n, n)) < rng.random()) | np.roll(np.eye(n, dtype=bool), 1, axis=1)
    return links * 10 ** rng.uniform(pick(rng, -1, weakest), 0, (n, n))


def balanced(P):
    """π of the chain with these moves between different states, in 200 digits."""
    moves = P * ~np.eye(len(P), dtype=bool)
    system = np.vstack([(moves - np.diag(moves.sum(axis=1))).T[1:], np.ones(len(P))])
    return np.array(list(mp.lu_solve(system.tolist(), np.eye(len(P))[-1].tolist())))


def stationary_distribution(rng):
    """Right if each probability, however tiny, has ten digits."""
    links = graph(rng, -12)
    P = links / links.sum(axis=1, keepdims=True)
    found = linalg.stationary_distribution(pick(rng, np.array, sparse.csr_array)(P))
    return trial(
        found, lambda p: max(abs(p / balanced(precise(P)) - 1)) / 1e-10, found.probabilities
    )


def pagerank(rng):
    """Right if the ℓ1 error is within the certificate's tolerance of 10⁻⁹."""
    links, damping = graph(rng, -12) * 10 ** rng.uniform(-9, 9), pick(rng, 0, 0.5, 0.85, 0.99)
    links[rng.random(len(links)) < 0.2] = 0
    found = linalg.pagerank(pick(rng, np.array, sparse.csr_array)(links), damping)
    weights = precise(np.where(links.any(axis=1, keepdims=True), links, 1))
    P = damping * weights / weights.sum(axis=1, keepdims=True) + (1 - damping) / len(links)
    return trial(found, lambda p: sum(abs(p - balanced(P))) / 1e-9, found.probabilities)


def power_iteration(rng):
    """Right if ‖Av − λv‖ ≤ 2·10⁻¹²‖Av‖ in 200 digits, and LAPACK finds no larger eigenvalue."""
    X = hard_table(rng)[0]
    A = pick(rng, X.T @ X, graph(rng, -3) + 0.01) * 10 ** rng.uniform(-100, 100)
    found = linalg.power_iteration(pick(rng, np.array, sparse.csr_array)(A), max_iter=1000)

    def error():
        v = precise(found.vector)
        residual = mp.norm(A @ v - found.value * v) / (mp.norm(A @ v) or 1)
        shortfall = abs(np.linalg.eigvals(A)).max() / (abs(found.value) or 1) - 1
        return max(residual / 2e-12, shortfall / 1e-9)

    return trial(found, error, answer=found.vector)


JUDGES = {
    judge.__name__: judge
    for judge in (
        *(minimize, minimize_among_others, minimize_with_constraints, check_kkt, least_squares),
        *(linear_program, quadratic_program),
        *(maximum_likelihood, maximum_a_posteriori, variational),
        *(stationary_distribution, pagerank, power_iteration),
    )
}
