"""Minimisation with automatic derivatives, the path taken and a KKT certificate."""

from gramian.optimize.convexity import Convexity, check_convexity
from gramian.optimize.curvature import Curvature, classify_hessian, classify_point
from gramian.optimize.fitting import least_squares
from gramian.optimize.kkt import KKT, check_kkt
from gramian.optimize.methods.descent import (
    AdaGrad,
    Adam,
    FirstOrder,
    GradientDescent,
    MiniBatch,
    Momentum,
    RMSProp,
)
from gramian.optimize.methods.from_scipy import LBFGS, SQP, InteriorPoint, TrustRegion
from gramian.optimize.methods.newton import Newton
from gramian.optimize.methods.penalties import AugmentedLagrangian, Penalty
from gramian.optimize.methods.proximal import ProximalGradient
from gramian.optimize.programs import linear_program
from gramian.optimize.quadratic import quadratic_program
from gramian.optimize.result import History, Result
from gramian.optimize.schedules import Cosine, PolynomialDecay, StepDecay
from gramian.optimize.sets import Ball, Box, ConvexSet, Polyhedron, Simplex
from gramian.optimize.solve import maximize, minimize

__all__ = [
    "KKT",
    "LBFGS",
    "SQP",
    "AdaGrad",
    "Adam",
    "AugmentedLagrangian",
    "Ball",
    "Box",
    "ConvexSet",
    "Convexity",
    "Cosine",
    "Curvature",
    "FirstOrder",
    "GradientDescent",
    "History",
    "InteriorPoint",
    "MiniBatch",
    "Momentum",
    "Newton",
    "Penalty",
    "Polyhedron",
    "PolynomialDecay",
    "ProximalGradient",
    "RMSProp",
    "Result",
    "Simplex",
    "StepDecay",
    "TrustRegion",
    "check_convexity",
    "check_kkt",
    "classify_hessian",
    "classify_point",
    "least_squares",
    "linear_program",
    "maximize",
    "minimize",
    "quadratic_program",
]
