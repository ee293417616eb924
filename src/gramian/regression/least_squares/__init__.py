"""Least squares and ridge, as pure functions from a `Problem` to a `Solution`."""

from gramian.regression.least_squares.positive import check_positive, solve_positive
from gramian.regression.least_squares.problem import Problem, Solution
from gramian.regression.least_squares.solve import check_least_squares, solve_least_squares

__all__ = [
    "Problem",
    "Solution",
    "check_least_squares",
    "check_positive",
    "solve_least_squares",
    "solve_positive",
]
