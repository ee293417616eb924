"""Correct digits on NIST's 27 nonlinear regression sets, beside SciPy. Exits with 1 below target.

Run as `python -m benchmarks.nist_nonlinear`, with GRAMIAN_DATA naming the reference data.
"""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.optimize
from numpy import arctan, cos, exp, pi, sin

from gramian import optimize
from gramian.autodiff import jacobian

DIGITS, TARGET = 6, 24


def saturation(b, x):
    return b[0] * (1 - exp(-b[1] * x))


def chwirut(b, x):
    return exp(-b[0] * x) / (b[1] + b[2] * x)


def gauss(b, x):
    peaks = sum(b[k] * exp(-((x - b[k + 1]) ** 2) / b[k + 2] ** 2) for k in (2, 5))
    return b[0] * exp(-b[1] * x) + peaks


def lanczos(b, x):
    return sum(b[k] * exp(-b[k + 1] * x) for k in (0, 2, 4))


def rational(b, x):
    degree = len(b) // 2
    powers = x[:, None] ** np.arange(degree + 1)
    return powers @ b[: degree + 1] / (1 + powers[:, 1:] @ b[degree + 1 :])


def enso(b, x):
    cycles = ((12, b[1], b[2]), (b[3], b[4], b[5]), (b[6], b[7], b[8]))
    return b[0] + sum(c * cos(2 * pi * x / T) + s * sin(2 * pi * x / T) for T, c, s in cycles)


MODELS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": saturation,
    "Chwirut1": chwirut,
    "Chwirut2": chwirut,
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": enso,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1": gauss,
    "Gauss2": gauss,
    "Gauss3": gauss,
    "Hahn1": rational,
    "Kirby2": rational,
    "Lanczos1": lanczos,
    "Lanczos2": lanczos,
    "Lanczos3": lanczos,
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1a": saturation,
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x1, x2: b[0] - b[1] * x1 * exp(-b[2] * x2),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - arctan(b[2] / (x - b[3])) / pi,
    "Thurber": rational,
}


@dataclass(frozen=True)
class Case:
    name: str
    starts: np.ndarray
    certified: np.ndarray
    y: np.ndarray
    predictors: list

    def residuals(self, b):
        return MODELS[self.name](b, *self.predictors) - self.y

    def squares(self, b):
        return np.sum(self.residuals(b) ** 2)

    def digits(self, b):
        """Correct digits of the worst parameter. NIST certifies 11."""
        error = np.max(np.abs(b / self.certified - 1))
        return float(np.clip(-np.log10(max(error, 1e-11)), 0, 11)) if np.isfinite(error) else 0.0


def load(data, name):
    path = data / "nist_nonlinear" / f"{name}.dat"
    table = np.loadtxt(re.findall(r"^\s*b\d+\s*=(.*)$", path.read_text(), re.MULTILINE)).T
    y, *predictors = np.loadtxt(path, skiprows=60).T
    return Case(name, table[:2], table[2], np.log(y) if name == "Nelson" else y, predictors)


def tuned_scipy(case, b):
    """SciPy with our exact Jacobian, and its tolerances as tight as they go."""
    tight = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": 10_000}
    return scipy.optimize.least_squares(case.residuals, b, jacobian(case.residuals), **tight)


SOLVERS = {
    "least_squares": lambda case, b: optimize.least_squares(case.residuals, b),
    "minimize": lambda case, b: optimize.minimize(case.squares, b),
    "SciPy least_squares": lambda case, b: scipy.optimize.least_squares(case.residuals, b),
    "SciPy, tuned": tuned_scipy,
    "SciPy minimize": lambda case, b: scipy.optimize.minimize(case.squares, b),
}


@np.errstate(all="ignore")
def main():
    if "GRAMIAN_DATA" not in os.environ:
        sys.exit("Set GRAMIAN_DATA to the folder of reference data.")
    print("Correct digits from the first starting point")
    print(" " * 10 + "".join(f"{solver:>21}" for solver in SOLVERS))
    solved = np.zeros(len(SOLVERS), int)
    for name in MODELS:
        case = load(Path(os.environ["GRAMIAN_DATA"]), name)
        digits = np.array([case.digits(fit(case, case.starts[0]).x) for fit in SOLVERS.values()])
        solved += digits >= DIGITS
        print(f"{name:10}" + "".join(f"{d:21.1f}" for d in digits))
    print(f"{DIGITS} or more " + "".join(f"{count:21}" for count in solved))
    sys.exit(int(solved[0] < TARGET))


if __name__ == "__main__":
    main()
