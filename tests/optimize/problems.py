"""Problems with known answers, and the same problems in other units."""

from dataclasses import dataclass, replace

import numpy as np

from gramian.optimize import check_kkt, minimize


@dataclass(frozen=True)
class Known:
    f: object
    start: list
    answer: list | None = None
    ineq: tuple = ()
    eq: tuple = ()

    def rescaled(self, height, units):
        """The same problem, with f in units of 1/height and x in units of 1/units."""
        units = np.resize(units, len(self.start))

        def scaled(function, factor):
            return lambda z: factor * function(z / units)

        return replace(
            self,
            f=scaled(self.f, height),
            start=units * self.start,
            answer=self.answer and units * self.answer,
            ineq=[scaled(g, 1 / height) for g in self.ineq],
            eq=[scaled(h, 1 / height) for h in self.eq],
        )

    def solve(self, **options):
        return minimize(self.f, self.start, ineq=self.ineq, eq=self.eq, **options)

    def check(self, x):
        return check_kkt(self.f, x, ineq=self.ineq, eq=self.eq)


UNITS = [(1.0, [1.0]), (1e8, [1e-8]), (1e-8, [1e8]), (1e-8, [1e8, 1e-8]), (1e8, [1e-8, 1e8])]
SAMPLE = np.array([1.0, 2.0, 4.0, 9.0])


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def bowl(x):
    return (x[0] ** 2 + 10 * x[1] ** 2) / 2


def on_circle(x):
    return x @ x - 1


SOLVABLE = {
    "rosenbrock": Known(rosenbrock, [-1.2, 1], [1, 1]),
    "minimum at zero": Known(bowl, [1, 2], [0, 0]),
    "quartic": Known(lambda x: (x[0] - 1) ** 4 + x[1] ** 4, [3, 2], [1, 0]),
    "Brown's badly scaled": Known(
        lambda x: (x[0] - 1e6) ** 2 + (x[1] - 2e-6) ** 2 + (x[0] * x[1] - 2) ** 2,
        [1, 1],
        [1e6, 2e-6],
    ),
    "bounded domain": Known(
        lambda x: np.mean((SAMPLE - x[0]) ** 2) / (2 * x[1] ** 2) + np.log(x[1]),
        [0, 30],
        [4, 9.5**0.5],
    ),
    "zero up to rounding": Known(
        lambda x: np.sum((x[0] - np.array([-0.3, 0.1, 0.2])) ** 2), [0], [0]
    ),
    "large offset": Known(lambda x: 1e12 + (x[0] - 1) ** 2, [0], [1]),
    "nearly linear": Known(lambda x: np.logaddexp(x[0] - 3, 3 - x[0]), [50], [3]),
    "steep": Known(lambda x: np.cosh(x[0] - 1), [200], [1]),
    "half-plane": Known(lambda x: x @ x, [3, -1], [0.5, 0.5], [lambda x: 1 - x[0] - x[1]]),
    "circle": Known(lambda x: x[0], [1, 1], [-1, 0], eq=[on_circle]),
    "circle from its maximum": Known(lambda x: x[0], [1, 0], [-1, 0], eq=[on_circle]),
    "bound at zero": Known(
        lambda x: (x[0] + 1) ** 2 + (x[1] - 1) ** 2, [3, 3], [0, 1], [np.negative]
    ),
    "bound without force": Known(lambda x: x @ x, [3, 1], [0, 0], [np.negative]),
    "repeated constraint": Known(
        lambda x: x @ x, [3, 1], [0.5, 0.5], eq=[lambda x: np.array([1, 2]) * (x[0] + x[1] - 1)]
    ),
    "entropy": Known(
        lambda x: np.sum(x * np.log(x)),
        [0.7, 0.2, 0.1],
        [1 / 3] * 3,
        [np.negative],
        [lambda x: np.sum(x) - 1],
    ),
    "saddle in a corner": Known(
        lambda x: -x[0] * x[1], [0, 0], [1, 1], [np.negative, lambda x: x - 1]
    ),
}
