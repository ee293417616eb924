"""How far each headline is from this machine's limits, and what ten times the rows cost.

    python -m benchmarks.limits

The floor of a job is the longer of two times: to read X once for each pass that the method needs,
and to do its arithmetic at the rate of a large float64 matrix product. Exits with 1 if time or
memory grows faster than the method calls for.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import measure
from gramian import PCA, SVC, CertificateWarning, GaussianMixture, LinearRegression
from gramian.core.blocks import summarise_rows

STEPS, EXP_FLOPS = 20, 20
SLACK = 1.5  # a small input sits in the cache, and a large one does not


@dataclass(frozen=True)
class Job:
    """`flops(model, n, d)` is the arithmetic it cannot avoid. That grows as n to the `power`."""

    fit: Callable
    flops: Callable
    shapes: tuple
    passes: int = 1
    power: int = 1


def gram_flops(model, n, d):
    return n * d * (d + 1)


def em_flops(model, n, d):
    """Each row's density under every component, and its share in the moments of one."""
    return STEPS * n * (model.n_components * (d * (d + 2) + EXP_FLOPS) + d * (d + 1))


def svm_flops(model, n, d):
    """Each row against each support vector once, as checking the answer alone would take."""
    return n * len(model.support_) * (2 * d + EXP_FLOPS)


def em_steps(X, y):
    model = GaussianMixture(8, init_params="random_from_data", max_iter=STEPS, tol=0)
    with warnings.catch_warnings(action="ignore", category=CertificateWarning):
        return model.set_params(random_state=0).fit(X)


TALL = ((2_000_000, 20), (400_000, 100), (50_000, 1000))
JOBS = {
    "least squares": Job(LinearRegression().fit, gram_flops, TALL),
    "PCA, 5 axes": Job(PCA(5).fit, gram_flops, TALL),
    "20 EM steps, K = 8": Job(em_steps, em_flops, ((1_000_000, 2), (200_000, 16)), STEPS),
    "RBF SVC": Job(lambda X, y: SVC().fit(X, y > 0), svm_flops, ((40_000, 10),), power=2),
}


def timed(call):
    return measure(call, lambda result: np.nan, warm_up=True, budget=0.5)


def machine():
    """Bytes read and operations done in a second, on all cores."""
    rows, square = np.ones((400_000, 256)), np.ones((3000, 3000))
    read = timed(lambda: summarise_rows(lambda block: rows[block].max(), len(rows), 100))
    return rows.nbytes / read.seconds, 2 * 3000**3 / timed(lambda: square @ square).seconds


def problem(n, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    X *= np.arange(1, d + 1) ** -0.5
    return X, X[:, 0] + X[:, 1] ** 2 - 0.5 + rng.normal(0, 0.3, n)


def report(name, job, n, d, bandwidth, peak):
    """Print one row, and say whether the cost grows too fast."""
    X, y = problem(n, d)
    tenth, whole = timed(lambda: job.fit(X[: n // 10], y[: n // 10])), timed(lambda: job.fit(X, y))
    floors = {
        "memory": job.passes * X.nbytes / bandwidth,
        "arithmetic": job.flops(job.fit(X, y), n, d) / peak,
    }
    limit, growth = max(floors, key=floors.get), whole.seconds / tenth.seconds
    figures = f"{whole.seconds:.3g} | {limit} | {whole.seconds / floors[limit]:.1f} | {growth:.1f}"
    memory = f"{tenth.peak_bytes / 1e6:.0f} → {whole.peak_bytes / 1e6:.0f}"
    print(f"| {name} | {n:,} × {d:,} | {figures} | {memory} |", flush=True)
    return growth > SLACK * 10**job.power or whole.peak_bytes > 10 * max(tenth.peak_bytes, 2e6)


if __name__ == "__main__":
    limits = machine()
    print(f"{limits[0] / 1e9:.0f} GB/s, {limits[1] / 1e9:.0f} GFLOP/s\n")
    print("| work | input | seconds | bound by | times the floor | times a tenth | MB beyond X |")
    print("|---|---|--:|---|--:|--:|--:|")
    steep = [report(k, job, *shape, *limits) for k, job in JOBS.items() for shape in job.shapes]
    sys.exit(any(steep))
