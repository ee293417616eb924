"""Linear algebra that SciPy leaves to the user: subspaces, solution sets and verdicts."""

from gramian.linalg.definite import (
    Cholesky,
    NotPositiveDefinite,
    cholesky,
    definiteness,
    square_root,
)
from gramian.linalg.dependence import rank
from gramian.linalg.eigen import Diagonalization, Eigenspace, diagonalize
from gramian.linalg.elimination import Elimination, RowOperation, determinant_terms, eliminate
from gramian.linalg.geometry import Frame, InnerProduct, orthonormalize, unit_ball
from gramian.linalg.lowrank import LowRank, low_rank
from gramian.linalg.maps import (
    change_basis,
    gimbal_locked,
    is_linear,
    matrix_of,
    reflection,
    rotation,
)
from gramian.linalg.markov import Stationary, pagerank, stationary_distribution
from gramian.linalg.power import Eigenpair, power_iteration
from gramian.linalg.structure import PROPERTIES, Structure, classify
from gramian.linalg.subspace import FourSubspaces, Subspace
from gramian.linalg.systems import SolutionSet, least_squares, solve

__all__ = [
    "PROPERTIES",
    "Cholesky",
    "Diagonalization",
    "Eigenpair",
    "Eigenspace",
    "Elimination",
    "FourSubspaces",
    "Frame",
    "InnerProduct",
    "LowRank",
    "NotPositiveDefinite",
    "RowOperation",
    "SolutionSet",
    "Stationary",
    "Structure",
    "Subspace",
    "change_basis",
    "cholesky",
    "classify",
    "definiteness",
    "determinant_terms",
    "diagonalize",
    "eliminate",
    "gimbal_locked",
    "is_linear",
    "least_squares",
    "low_rank",
    "matrix_of",
    "orthonormalize",
    "pagerank",
    "power_iteration",
    "rank",
    "reflection",
    "rotation",
    "solve",
    "square_root",
    "stationary_distribution",
    "unit_ball",
]
