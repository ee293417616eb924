"""RidgeCV, ridge_path, BayesianRidge, StudentTRegressor and inference, against 120 digits.

Coefficients are right if they solve a table whose columns differ from the given ones by 10⁻¹⁰ of
their spread plus 30 roundings of their size. Any other figure is right if it is within 10⁻⁶ of the
exact one, plus 100 times as much as the exact one moves when the data are rounded anew.
Nothing is asked of residuals or deviations below 100 roundings of the terms of a prediction. A fit
may drop a column that only its rounding sets apart, so there only the coefficients are judged.
"""

import warnings
import zlib
from dataclasses import dataclass, replace
from types import SimpleNamespace

import mpmath
import numpy as np
from scipy import sparse, stats

import gramian
from tests.audit.tables import hard_table, hard_target, hard_weights

mp = mpmath.MPContext()
mp.dps = 120
EPS = np.finfo(float).eps
exact = np.frompyfunc(lambda value: mp.mpf(float(value)), 1, 1)
sqrt, log = np.frompyfunc(lambda value: mp.sqrt(abs(value)), 1, 1), np.frompyfunc(mp.log, 1, 1)


def product(A, B):
    return np.array([[mp.fdot(row, column) for column in B.T] for row in A])


def sweep(G):
    """A generalised inverse of a semidefinite G, and the pivots, which are 0 for tied columns."""
    G, sizes, pivots = G.copy(), G.diagonal().copy(), []
    for k, size in enumerate(sizes):
        pivots.append(G[k, k] if G[k, k] > size * mp.mpf(10) ** -90 else 0)
        row = G[k] / pivots[k] if pivots[k] else 0 * G[k]
        G -= np.outer(G[k], row)
        G[k], G[:, k], G[k, k] = row, row, -1 / pivots[k] if pivots[k] else mp.zero
    return -G, np.array(pivots)


@dataclass
class Table:
    """The rows of positive weight. With an `intercept`, the first column of A is ones."""

    A: np.ndarray
    y: np.ndarray
    w: np.ndarray
    intercept: bool
    eps: float

    def __post_init__(self):
        self.G, self.counts = product(self.A.T * self.w, self.A), not any(self.w % 1)
        self.n = self.w.sum() if self.counts else len(self.w)
        self.precision = self.w**0 if self.counts else self.w
        self.slopes = np.arange(len(self.G)) >= self.intercept

    def rounded_anew(self):
        """Equal values stay equal, and so do the ties that they make."""
        shake = np.frompyfunc(lambda v: zlib.crc32(np.float64(v).tobytes()) / 2**31 - 1, 1, 1)
        A = self.A + self.A * shake(self.A) * self.slopes * self.eps
        return replace(self, A=A, y=self.y + self.y * shake(self.y) * EPS)

    def spread(self, column):
        centre = self.intercept * (self.w @ column) / self.w.sum()
        return sqrt(self.w @ (column - centre) ** 2)

    @property
    def is_vague(self):
        """Whether the others explain some column to within 30 roundings, but not exactly."""
        C, pivots = sweep(self.G)
        least = 1 / sqrt((C.diagonal() * self.G.diagonal())[pivots != 0].max(initial=1))
        return least < 30 * self.eps + 1000 * EPS

    def rounding(self, model):
        """100 roundings of the terms of each row's prediction."""
        theta = self.terms(model.coef_, model.intercept_)
        return 100 * EPS * (abs(self.y) + abs(self.A) @ abs(theta) + 1e-300 / EPS)

    def terms(self, coef, intercept):
        return exact(np.r_[[intercept] * self.intercept, coef])

    def solve(self, alpha):
        """The inverse of the penalised Gram matrix, its pivots, the solution and its residuals."""
        C, pivots = sweep(self.G + np.diag(self.slopes * mp.mpf(alpha)))
        theta = C @ ((self.w * self.y) @ self.A)
        return C, pivots, theta, self.y - self.A @ theta

    def variances(self, C):
        return (product(self.A, C) * self.A).sum(axis=1)

    def backward_error(self, theta, alpha):
        """Karlson and Waldén's estimate, as a multiple of what is allowed for each column."""
        penalty, r = self.slopes * mp.mpf(alpha), self.y - self.A @ theta
        columns, penalties = [*self.A.T, self.y], np.r_[penalty, 0]
        spreads = sqrt(np.array([self.spread(c) ** 2 for c in columns]) + penalties)
        eps = np.r_[np.where(self.slopes, self.eps, EPS), EPS]
        allowed = 1e-10 * spreads + 30 * eps * sqrt(np.array([self.w @ c**2 for c in columns]))
        size = ((allowed * np.r_[theta, 1]) ** 2).sum() or mp.mpf(10) ** -600
        slope, misfit = (self.w * r) @ self.A - penalty * theta, self.w @ r**2 + penalty @ theta**2
        C, _ = sweep(self.G + np.diag(penalty + misfit / size * allowed[:-1] ** 2))
        return float(sqrt(slope @ C @ slope / size))

    @np.errstate(invalid="ignore")  # older NumPy warns on casting mpmath's NaN
    def error(self, found, figures, floor=0.0):
        """Of `found` against `figures(table)`. Where that is NaN, anything is right."""
        if self.is_vague:
            return 0.0
        want, other = (np.array(figures(t), dtype=float) for t in (self, self.rounded_anew()))
        allowed = 1e-6 * np.abs(want) + 100 * np.abs(other - want) + floor + 1e-300
        return np.where(np.isnan(allowed), 0, np.abs(found - want) / allowed).max()


def problem(rng, noise=lambda rng, y: y, penalised=False):
    """The arguments of `fit`, and the same as a `Table`. Under a penalty, float32 is exact."""
    wide = rng.random() < 0.2
    X, signal = hard_table(rng, *([(3, 7), (7, 9)] if wide else [(4, 30), (1, 5)]))
    y, weights = noise(rng, hard_target(rng, signal)), hard_weights(rng, len(X))
    X = X.astype(rng.choice([np.float64, np.float32], p=[0.85, 0.15]))
    w, intercept = np.ones(len(X)) if weights is None else weights, bool(rng.random() < 0.8)
    A = np.c_[np.ones((len(X), int(intercept))), X]
    eps = EPS if penalised else float(np.finfo(X.dtype).eps)
    table = Table(*(exact(a[w > 0]) for a in (A, y, w)), intercept, eps)
    storage = rng.choice([np.asarray, np.asarray, np.asfortranarray, sparse.csr_array])
    return (storage(X), y, weights), table, w > 0


def penalties(rng, table):
    """The default grid, or a user's own at about the scale of the data or in absolute terms."""
    scale = float(max(map(table.spread, table.A.T))) ** 2 or 1.0
    return [None, None, scale * np.logspace(-12, 2, 8), [0.1, 1, 10]][rng.integers(4)]


def judge_ridge_cv(rng):
    """The coefficients at `alpha_`, and the root of the leave-one-out error there and elsewhere."""
    data, table, _ = problem(rng, penalised=True)
    with warnings.catch_warnings(action="ignore", category=gramian.GridEdgeWarning):
        model = gramian.RidgeCV(penalties(rng, table), fit_intercept=table.intercept).fit(*data)
    tried = [list(model.alphas_).index(model.alpha_), rng.integers(len(model.alphas_))]

    def left_out(table, alpha):
        C, _, _, r = table.solve(alpha)
        return sqrt(table.w @ (r / (1 - table.precision * table.variances(C))) ** 2 / table.n)

    def error():
        solved = table.backward_error(table.terms(model.coef_, model.intercept_), model.alpha_)
        scored = table.error(
            np.sqrt(-model.scores_[tried]),
            lambda table: [left_out(table, alpha) for alpha in model.alphas_[tried]],
            float(1e-10 * table.spread(table.y) + sqrt(table.w @ table.rounding(model) ** 2))
            / float(table.n) ** 0.5,
        )
        return np.max([solved, scored, 2 * (model.scores_[tried[0]] < model.scores_.max())])

    return model, error


def judge_ridge_path(rng):
    """The coefficients at three penalties. A path has no certificate, so it counts as always ok."""
    (X, y, weights), table, _ = problem(rng, penalised=True)
    options = {"fit_intercept": table.intercept, "sample_weight": weights}
    path = gramian.ridge_path(X, y, penalties(rng, table), **options)
    tried = [0, *rng.integers(len(path.alphas), size=2)]

    def error(k):
        return table.backward_error(table.terms(path.coef[k], path.intercept[k]), path.alphas[k])

    model = SimpleNamespace(certificate_=SimpleNamespace(ok=True), coef_=path.coef)
    return model, lambda: np.max([error(k) for k in tried])


def judge_bayesian_ridge(rng):
    """The posterior mean and deviations, the log evidence, and its slopes per observation."""
    data, table, kept = problem(rng, penalised=True)
    y_spread, x_spread = float(table.spread(table.y)), float(max(map(table.spread, table.A.T)))
    noise, prior = (y_spread or 1) ** 2 / 100, ((y_spread or 1) / (x_spread or 1)) ** 2
    given = [{}, {}, {"noise_variance": noise}, {"prior_variance": prior}][rng.integers(4)]
    if rng.random() < 0.3:
        given |= {"alpha_1": 2.0, "alpha_2": noise, "lambda_1": 1.0, "lambda_2": prior}
    model = gramian.BayesianRidge(fit_intercept=table.intercept, **given).fit(*data)
    N = max(table.n - table.intercept, 1)
    # The default rates, as docs/regression.md gives them.
    rounding = EPS * (float(sqrt(table.w @ table.y**2)) or 1)
    X = np.array(table.A[:, table.slopes], dtype=float)
    X = (X - X[0] * table.intercept) * np.sqrt(table.w.astype(float))[:, None]
    root = np.sqrt((table.w / table.w.sum()).astype(float))
    largest = np.linalg.norm(X - table.intercept * np.outer(root, root @ X), 2) or 1
    noise_rate = given.get("alpha_2", rounding**2)
    prior_rate = given.get("lambda_2", 1e-12 * ((y_spread or rounding) / largest) ** 2 / N)

    def figures(table):
        alpha, lam = exact([model.alpha_, model.lambda_])
        C, pivots, theta, r = table.solve(lam / alpha)
        rss, length = table.w @ r**2, table.slopes @ theta**2
        gamma = table.slopes @ (1 - lam / alpha * C.diagonal())
        along_noise = N - gamma + 2 * model.alpha_1 - alpha * (rss + 2 * noise_rate)
        along_prior = gamma + 2 * model.lambda_1 - lam * (length + 2 * prior_rate)
        volume = log(table.precision).sum() - log(pivots[table.slopes] * alpha / lam).sum()
        return [
            ("noise_variance" not in given) * along_noise / (1 + abs(N - gamma)),
            ("prior_variance" not in given) * along_prior / (1 + gamma),
            (N * log(alpha / (2 * mp.pi)) + volume - alpha * rss - lam * length) / 2,
            *sqrt((1 + table.variances(C)) / alpha),
        ]

    def error():
        found = np.r_[0, 0, model.log_evidence_, model.predict(data[0], return_std=True)[1][kept]]
        blur = sqrt(table.w @ table.rounding(model) ** 2 * model.alpha_ / N)
        blur = 1e-6 + blur * (2 + blur)
        unseen = 100 * EPS * abs(table.A) @ table.slopes / np.sqrt(model.lambda_)
        floor = np.r_[blur, blur, blur * N, unseen].astype(float)
        theta = table.terms(model.coef_, model.intercept_)
        solved = table.backward_error(theta, model.lambda_ / model.alpha_)
        return np.max([solved, table.error(found, figures, floor)])

    return model, error


def judge_student(rng):
    """The gradient in log σ and 1/ν, and the reweighted step in σ, to 10⁻⁵; the log likelihood."""

    def outliers(rng, y):
        return y + y.std() * rng.choice([0, 0.1, 100]) * rng.standard_t(1, len(y))

    data, table, _ = problem(rng, outliers)
    df = [None, None, 1.0, 4.0][rng.integers(4)]
    model = gramian.StudentTRegressor(df, fit_intercept=table.intercept).fit(*data)

    def error():
        scale, nu = exact([model.scale_, model.df_])
        theta, share = table.terms(model.coef_, model.intercept_), table.w / table.w.sum()
        z = (table.y - table.A @ theta) / scale

        def likelihood(s=0, t=0):
            n = 1 / (1 / nu + t)
            front = mp.loggamma((n + 1) / 2) - mp.loggamma(n / 2) - log(n * mp.pi) / 2
            return (
                front - s - log(scale) - (n + 1) / 2 * (share @ log(1 + (z / mp.exp(s)) ** 2 / n))
            )

        h, here, pull = mp.mpf(10) ** -40, likelihood(), share / (1 + z**2 / nu)
        along_scale, along_tail = (likelihood(s=h) - here) / h, (likelihood(t=h) - here) / h
        # ν may rest on a bound: 1,000 above, and below 1 or, with few rows, 2k / (n − k).
        k = len(theta) + (not table.intercept)
        lowest = max(1, 2 * k / (table.n - k)) if table.n > k else 1000
        if df or (nu > 999.999 and along_tail < 0) or (nu < lowest + 1e-5 and along_tail > 0):
            along_tail = 0
        slope = (pull * z) @ table.A * (not table.is_vague)
        step = sqrt(slope @ sweep(product(table.A.T * pull, table.A))[0] @ slope / pull.sum())
        blur = sqrt(pull @ table.rounding(model) ** 2 / pull.sum()) / scale
        value = model.log_likelihood_ / table.w.sum() - here
        errors = np.array([step, along_scale, along_tail, value], float)
        return np.abs(errors).max() / float(1e-5 + blur)

    return model, error


def judge_inference(rng):
    """Standard errors of three kinds, intervals and influence, wherever the data determine them."""
    data, table, kept = problem(rng)
    model = gramian.LinearRegression(fit_intercept=table.intercept).fit(*data)
    groups = np.arange(len(kept)) % 3

    def figures(table):
        C, pivots, _, r = table.solve(0)
        rank, v = np.count_nonzero(pivots), table.variances(C)
        variance, h, df = table.w @ r**2 / (table.n - rank), table.precision * v, table.n - rank
        free = np.where(h < 1 - mp.mpf(1e-14), 1 - h, mp.nan)
        determined = np.abs(product(C, table.G) - np.eye(len(C))).max(axis=1) < 1e-40
        pulls, member = product(table.A, C).T * table.precision * r, groups[kept]
        copies, g = table.w / table.precision, len(set(member))
        sums = sum((pulls @ (copies * (member == k))) ** 2 for k in range(3))
        errors = [C.diagonal() * variance, (pulls / free) ** 2 @ copies]
        errors.append(sums * g / (g - 1) * (table.n - 1) / df)
        errors = np.where(determined, sqrt(np.array(errors)), mp.nan)
        margin = stats.t.ppf(0.975, float(df)) * sqrt(variance * (1 + v))
        scaled = r * sqrt(table.precision / free / variance) if variance else r * mp.nan
        return np.r_[
            errors.ravel(), margin, h, scaled, sqrt(scaled**2 * h / free / (rank or mp.nan))
        ]

    def error():
        _, pivots, _, r = table.solve(0)
        if (rank := model.rank_ + table.intercept) != np.count_nonzero(pivots):
            return 2 * (not table.is_vague)
        if table.n == rank or len(table.y) < table.slopes.sum():
            return 2 * np.isfinite(model.summary().std_error).any() * (table.n == rank)
        kinds = {}, {"covariance": "HC3"}, {"groups": groups}
        errors = np.array([model.summary(*data, **kind).std_error for kind in kinds])
        bands, rows = model.predict_interval(data[0]), model.influence(*data)
        by_row = [bands.std_error * stats.t.ppf(0.975, float(table.n - rank)), rows.leverage]
        by_row = np.array([*by_row, rows.standardized, np.sqrt(rows.cooks_distance)])[:, kept]
        found = np.r_[errors.ravel(), by_row.ravel()]
        blur = (
            float(sqrt(table.w @ table.rounding(model) ** 2 / (table.w @ r**2))) if r.any() else 1
        )
        if blur > 0.01:
            return table.error(by_row[1], lambda t: t.precision * t.variances(t.solve(0)[0]), 1e-12)
        scales = np.r_[np.tile(errors[0], 3), by_row[0], np.repeat([0, 1, 1], kept.sum())]
        return table.error(
            found, figures, np.nan_to_num(scales) * (blur + 1e-7) + 1e-12 * ~(scales > 0)
        )

    return model, error


JUDGES = {
    "RidgeCV": judge_ridge_cv,
    "ridge_path": judge_ridge_path,
    "BayesianRidge": judge_bayesian_ridge,
    "StudentTRegressor": judge_student,
    "LinearRegression.summary": judge_inference,
}
