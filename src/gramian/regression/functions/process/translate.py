"""scikit-learn's kernels as ours, with the same hyperparameters in the same order."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.gaussian_process import kernels as theirs

from gramian import kernels as ours
from gramian.core.arrays import Array

DEFAULT_BOUNDS = np.log([1e-5, 1e5])


@dataclass(frozen=True, repr=False)
class _Bias(ours.Kernel):
    """The constant σ² of `DotProduct`, which is tuned as σ."""

    sigma: float

    tunable = ("sigma",)

    def block(self, X: Any, centres: Any) -> Array:
        return np.full((len(X), len(centres)), self.sigma**2)

    def diagonal(self, X: Any) -> Array:
        return np.full(len(X), self.sigma**2)


@dataclass(frozen=True, repr=False)
class _Foreign(ours.Custom):
    """A kernel that we have no twin of. It is called as it is, and differentiated numerically."""

    function: Any

    noisy = True

    def noise(self, X: Any) -> Array:
        return np.maximum(self.function.diag(X) - self.diagonal(X), 0)

    def hyperparameters(self) -> list[tuple[str, float]]:
        return [("", value) for value in np.exp(self.function.theta)]

    def _with(self, values: Iterator[float]) -> Self:
        theta = np.log(list(islice(values, self.function.n_dims)))
        return self._changed(function=self.function.clone_with_theta(theta))


def translate(kernel: Any, n_columns: int) -> ours.Kernel:
    kind = type(kernel)  # a subclass may compute anything
    if kind is theirs.Sum or kind is theirs.Product:
        combination = ours.Sum if kind is theirs.Sum else ours.Product
        return combination.of(translate(kernel.k1, n_columns), translate(kernel.k2, n_columns))
    if kind is theirs.ConstantKernel:
        return ours.Constant(**_options(kernel, variance="constant_value"))
    if kind is theirs.WhiteKernel:
        return ours.White(**_options(kernel, variance="noise_level"))
    scale = {"length_scale": "length_scale"}
    if kind is theirs.RBF or (kind is theirs.Matern and kernel.nu == np.inf):
        return ours.RBF(**_options(kernel, **scale))
    if kind is theirs.Matern and kernel.nu <= 30:
        return ours.Matern(nu=kernel.nu, **_options(kernel, **scale))
    if kind is theirs.RationalQuadratic:
        return ours.RationalQuadratic(**_options(kernel, alpha="alpha", **scale))
    if kind is theirs.ExpSineSquared and n_columns == 1:
        return ours.Periodic(**_options(kernel, period="periodicity", **scale))
    if kind is theirs.DotProduct:
        fixed = _options(kernel, sigma="sigma_0")["fixed"]
        return _Bias(max(abs(kernel.sigma_0), 1e-150), fixed=fixed) + ours.Linear()
    if kind is theirs.Exponentiation and kernel.exponent >= 1 and kernel.exponent % 1 == 0:
        return translate(kernel.kernel, n_columns) ** int(kernel.exponent)
    if isinstance(kernel, ours.Kernel):
        return kernel
    if isinstance(kernel, theirs.Kernel):
        return _Foreign(kernel)
    raise TypeError(
        "kernel must come from gramian.kernels or sklearn.gaussian_process.kernels, not "
        f"{kernel!r}. Wrap a function in gramian.kernels.Custom."
    )


def _options(kernel: Any, **names: str) -> dict[str, Any]:
    """Our parameters from those that they name, and which of them are fixed."""
    options: dict[str, Any] = {"fixed": ()}
    for name, their_name in names.items():
        options[name] = getattr(kernel, their_name)
        if isinstance(getattr(kernel, f"{their_name}_bounds"), str):
            options["fixed"] += (name,)
    return options


def bounds_of(kernel: Any, natural: Array) -> Array:
    """The user's own bounds hold. Those left at their default grow to take in the data's scale."""
    if isinstance(kernel, ours.Kernel):
        return natural
    given = kernel.bounds.reshape(-1, 2)
    wide = np.column_stack([np.minimum(given, natural)[:, 0], np.maximum(given, natural)[:, 1]])
    return np.where((given == DEFAULT_BOUNDS).all(1, keepdims=True), wide, given)


def with_theta(kernel: Any, theta: Array | None) -> Any:
    """A copy of the user's kernel, of the user's kind."""
    if theta is None:
        return copy.deepcopy(kernel)
    if isinstance(kernel, ours.Kernel):
        return kernel.with_theta(theta)
    return kernel.clone_with_theta(theta)
