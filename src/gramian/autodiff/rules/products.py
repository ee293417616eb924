"""Matrix products and Einstein summation."""

import operator
from collections import Counter
from functools import partial, reduce
from itertools import combinations
from math import prod
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gramian.autodiff.errors import NotDifferentiableError
from gramian.autodiff.primitives import Bilinear, align, spread, sum_to_shape
from gramian.autodiff.rules.table import implements
from gramian.autodiff.tracer import RULES, as_real, record


def _packed(g: Any) -> Any:
    """BLAS cannot take the repeated entries of a broadcast array."""
    return g.copy() if type(g) is np.ndarray and 0 in g.strides else g


def _matmul_left(g: Any, _out: Any, _a: Any, b: Any) -> Any:
    if b.ndim == 1:
        return g[..., None] * b if g.ndim else g * b
    if _a.ndim == 1:
        return b @ _packed(g) if b.ndim == 2 else sum_to_shape((b @ g[..., None])[..., 0], _a.shape)
    return sum_to_shape(_packed(g) @ b.mT, _a.shape)


def _matmul_right(g: Any, _out: Any, a: Any, _b: Any) -> Any:
    if a.ndim == 1:
        return g * a if _b.ndim == 1 else a[:, None] * g[..., None, :]
    if _b.ndim == 1:
        return (
            _packed(g) @ a
            if a.ndim == 2
            else sum_to_shape((g[..., None, :] @ a)[..., 0, :], _b.shape)
        )
    return sum_to_shape(a.mT @ _packed(g), _b.shape)


def _matmul_stack(position: int, stack: Any, a: Any, b: Any) -> Any:
    stack, other = _packed(stack), (b, a)[position]
    if stack.ndim == 2:  # a stack of vectors is a matrix
        product = stack @ (other.mT if position and other.ndim > 1 else other)
        return np.moveaxis(product, -2, 0) if other.ndim > 2 else product
    stack = align(stack, max(a.ndim, b.ndim))
    return a @ stack if position else stack @ b


MATMUL = Bilinear("matmul", operator.matmul, _matmul_left, _matmul_right, stacked=_matmul_stack)
RULES[np.matmul] = RULES[np.linalg.matmul] = partial(record, MATMUL)

# The subscripts of two factors and of their product. Each letter is in at least two of the three,
# at most once in each, and has one length.
Terms = tuple[str, str, str]


def _contract(a: Any, b: Any, terms: Terms) -> Any:
    # Planning lets BLAS do the work, but takes tens of microseconds.
    product = np.einsum("{},{}->{}".format(*terms), a, b, optimize=a.size * b.size > 1 << 22)
    return np.asarray(product, order="C")[()]


def _contract_stack(position: int, stack: Any, a: Any, b: Any, terms: Terms) -> Any:
    left, right, result = terms
    new = next(letter for letter in ascii_letters if letter not in left + right)
    if position:
        return CONTRACT(a, stack, (left, new + right, new + result))
    return CONTRACT(stack, b, (new + left, right, new + result))


CONTRACT: Bilinear = Bilinear(
    "einsum",
    _contract,
    lambda g, _o, _a, b, terms: CONTRACT(g, b, (terms[2], terms[1], terms[0])),
    lambda g, _o, a, _b, terms: CONTRACT(a, g, (terms[0], terms[2], terms[1])),
    stacked=_contract_stack,
    settings=1,
)


def _parse(subscripts: str, operands: list[Any]) -> tuple[list[str], str]:
    """The subscripts of each operand and of the result, with letters in place of an ellipsis."""
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    if len(terms) != len(operands):
        raise ValueError(f"einsum has {len(terms)} subscripts for {len(operands)} operands.")
    spare = "".join(letter for letter in ascii_letters if letter not in subscripts)
    hidden = [
        a.ndim - len(t) + 3 if "..." in t else 0 for t, a in zip(terms, operands, strict=True)
    ]
    dots = spare[: max(*hidden, 0)]
    if not arrow:
        counts = Counter(filter(str.isalpha, given))
        result = "..." + "".join(sorted(letter for letter in counts if counts[letter] == 1))
    terms = [t.replace("...", dots[len(dots) - n :]) for t, n in zip(terms, hidden, strict=True)]
    result = result.replace("...", dots)
    if [len(term) for term in terms] != [a.ndim for a in operands] or not (
        set(dots) <= set(result) <= set("".join(terms)) and len(set(result)) == len(result)
    ):
        shapes = [a.shape for a in operands]
        raise ValueError(f"einsum subscripts {subscripts!r} do not fit the shapes {shapes}.")
    return terms, result


def _simplify(a: Any, term: str, needed: str) -> tuple[Any, str]:
    """Take the diagonal of repeated letters, and sum over those that are not needed."""
    for letter in dict.fromkeys(term):
        while term.count(letter) > 1:
            i, j = term.index(letter), term.rindex(letter)
            a = np.diagonal(a, 0, i, j)
            term = term[:i] + term[i + 1 : j] + term[j + 1 :] + letter
    unneeded = tuple(i for i, letter in enumerate(term) if letter not in needed)
    return a.sum(unneeded) if unneeded else a, "".join(x for x in term if x in needed)


@implements(np.einsum)
def _einsum(subscripts: Any, *arrays: Any, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        raise NotDifferentiableError("numpy.einsum is differentiable with a string of subscripts.")
    operands = [as_real(array) for array in arrays]
    terms, result = _parse(subscripts, operands)
    lengths: dict[str, int] = {}
    for term, a in zip(terms, operands, strict=True):
        lengths |= {x: n for x, n in zip(term, a.shape, strict=True) if lengths.get(x, 1) == 1}
    factors = [
        (spread(a, tuple(lengths[letter] for letter in term)), term)
        for a, term in zip(operands, terms, strict=True)
    ]

    def needed_after(i: int, j: int) -> str:
        return result + "".join(term for k, (_, term) in enumerate(factors) if k not in (i, j))

    def product_size(pair: tuple[int, int]) -> int:
        letters = set(factors[pair[0]][1] + factors[pair[1]][1]) & set(needed_after(*pair))
        return prod(lengths[letter] for letter in letters)

    while len(factors) > 1:
        i, j = min(combinations(range(len(factors)), 2), key=product_size)
        needed = needed_after(i, j)
        b, right = _simplify(*factors.pop(j), needed + factors[i][1])
        a, left = _simplify(*factors.pop(i), needed + right)
        term = "".join(x for x in dict.fromkeys(needed) if x in left + right)
        factors.append((CONTRACT(a, b, (left, right, term)), term))
    a, term = _simplify(*factors[0], result)
    return a if term == result else a.transpose([term.index(letter) for letter in result])


@implements(np.tensordot, np.linalg.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_real(a), as_real(b)
    pair: Any = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    ours, theirs = normalize_axis_tuple(pair[0], a.ndim), normalize_axis_tuple(pair[1], b.ndim)
    if [a.shape[i] for i in ours] != [b.shape[j] for j in theirs]:
        raise ValueError(f"Shapes {a.shape} and {b.shape} do not match along the summed axes.")
    left, right = ascii_letters[: a.ndim], list(ascii_letters[a.ndim : a.ndim + b.ndim])
    for i, j in zip(ours, theirs, strict=True):
        right[j] = left[i]
    result = "".join(x for x in [*left, *right] if (x in left) != (x in right))
    return CONTRACT(a, b, (left, "".join(right), result))[...]


@implements(np.dot)
def _dot(a: Any, b: Any) -> Any:
    a, b = as_real(a), as_real(b)
    if not (a.ndim and b.ndim):
        return a * b
    return MATMUL(a, b) if b.ndim <= 2 else _tensordot(a, b, (-1, -2))


@implements(np.inner)
def _inner(a: Any, b: Any) -> Any:
    a, b = as_real(a), as_real(b)
    return _tensordot(a, b, (-1, -1))[()] if a.ndim and b.ndim else a * b


@implements(np.kron)
def _kron(a: Any, b: Any) -> Any:
    a, b = as_real(a), as_real(b)
    ndim = max(a.ndim, b.ndim)
    left, right = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    a, b = (
        a.reshape([k for n in left for k in (n, 1)]),
        b.reshape([k for n in right for k in (1, n)]),
    )
    return (a * b).reshape([m * n for m, n in zip(left, right, strict=True)])


@implements(np.cross, np.linalg.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = as_real(a), as_real(b)
    if not a.shape[-1] == b.shape[-1] == 3:
        raise NotDifferentiableError("numpy.cross is differentiable for vectors of length 3.")
    pairs = (1, 2), (2, 0), (0, 1)
    return np.stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs], -1)


@implements(np.trace)
def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1)


def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    a, b = as_real(a), as_real(b)
    return ufunc(a.reshape(a.shape + (1,) * b.ndim), b)


for _ufunc in (np.add, np.subtract, np.multiply, np.divide, np.power, np.maximum, np.minimum):
    RULES[_ufunc, "outer"] = partial(_outer, _ufunc)
RULES[np.outer] = RULES[np.linalg.outer] = lambda a, b: (
    as_real(a).reshape(-1, 1) * as_real(b).ravel()
)
RULES[np.vdot] = lambda a, b: as_real(a).ravel() @ as_real(b).ravel()
RULES[np.vecdot] = RULES[np.linalg.vecdot] = lambda a, b: _einsum("...i,...i", a, b)
RULES[np.linalg.trace] = lambda x, *, offset=0: _trace(x, offset, -2, -1)
RULES[np.linalg.multi_dot] = lambda arrays: reduce(_dot, arrays)
