"""Explicit vectors for compiled kernels.

Numba vectorises simple loops by itself, but it neither keeps a tile of sums in registers nor
vectorises `exp`. A vector here may have any constant number of lanes: LLVM splits it over the
registers that the processor has, so one kernel serves every processor.

    total = splat(0.0, LANES)
    for t in range(0, n, LANES):
        total = fma(load(x, t, LANES), weight, total)

`+ - * /`, `fma`, `maximum`, `minimum`, `where_less` and `exp` take vectors, scalars or a mix, and
round exactly as written. `load` and `store` check no bounds.

Numba's disk cache does not notice an edit to this file from kernels in other files.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

# float64 lanes in one register; float32 has twice as many.
LANES = 8 if "+avx512f" in _FEATURES else 4 if "+avx" in _FEATURES else 2
# float64 lanes in a vector of which six can be summed into at once without leaving the registers.
PANEL = 32 if LANES == 8 else 8
# A vector of which twelve can be: one register, or two of the narrow ones.
VECTOR_BYTES = max(8 * LANES, 32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _spread(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), lanes)(None))


def _convert(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if isinstance(wanted, Vector) and not isinstance(given, Vector):
        return _spread(builder, context.cast(builder, value, given, wanted.dtype), wanted.lanes)
    return context.cast(builder, value, given, wanted)


def _call(builder: Any, name: str, *values: Any) -> Any:
    """Call the LLVM intrinsic `name` on values of one type."""
    kind = values[0].type
    is_vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
    signature = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _lanewise(emit: Callable[..., Any], *given: Any) -> Any:
    """Type and code of `emit(builder, *values)`: as the first vector, or else the first scalar."""
    result = next((kind for kind in given if isinstance(kind, Vector)), types.unliteral(given[0]))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_convert(context, builder, v, kind, result) for v, kind in pairs))

    return result(*given), generate


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    pointer = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(array.data, [offset]), pointer)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`lanes` adjacent elements, `offset` elements past the array's first."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(array, offset, lanes), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector`, `offset` elements past the array's first."""
    if vector.dtype != array.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return types.void(array, offset, vector), generate


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start reading the cache line at `offset`, which may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, Vector(array.dtype, 1))
        operands = [builder.bitcast(address, cgutils.voidptr_t), *map(ir.IntType(32), (0, 2, 1))]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, operands)

    return types.void(array, offset), generate


@intrinsic
def widen(typing: Any, vector: Any) -> Any:
    """`vector` in float64."""
    wide = Vector(types.float64, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fpext(values[0], context.get_value_type(wide))

    return wide(vector), generate


@intrinsic(prefer_literal=True)
def gather(typing: Any, array: Any, offset: Any, step: Any, lanes: Any) -> Any:
    """`lanes` elements that lie `step` apart."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        at, found = values[1], ir.Constant(context.get_value_type(vector), ir.Undefined)
        for lane in range(vector.lanes):
            element = builder.load(builder.gep(data, [at]))
            found = builder.insert_element(found, element, ir.IntType(32)(lane))
            at = builder.add(at, values[2])
        return found

    return vector(array, types.intp, types.intp, lanes), generate


@intrinsic(prefer_literal=True)
def splat(typing: Any, scalar: Any, lanes: Any) -> Any:
    """A vector with `scalar` in each lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, values[0], lanes.literal_value)

    return Vector(scalar, lanes.literal_value)(scalar, lanes), generate


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, whose number is a power of two."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, lanes = values[0], vector.lanes
        while lanes := lanes // 2:
            kind = ir.VectorType(ir.IntType(32), lanes)
            halves = (kind(list(range(start, start + lanes))) for start in (0, lanes))
            total = builder.fadd(*(builder.shuffle_vector(total, total, half) for half in halves))
        return builder.extract_element(total, ir.IntType(32)(0))

    return vector.dtype(vector), generate


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, in one instruction where the processor has it."""
    return _lanewise(lambda builder, *values: _call(builder, "fmuladd", *values), a, b, c)


@intrinsic
def product_error(typing: Any, a: Any, b: Any, product: Any) -> Any:
    """a·b − product, rounded once on any processor: exact when `product` is the rounded a·b."""

    def emit(builder: Any, a: Any, b: Any, product: Any) -> Any:
        return _call(builder, "fma", a, b, builder.fneg(product))

    return _lanewise(emit, a, b, product)


def _select_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a < b, and `otherwise` elsewhere."""
    return _lanewise(_select_less, a, b, then, otherwise)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger; `a` if either is NaN."""
    return _lanewise(lambda builder, a, b: _select_less(builder, a, b, b, a), a, b)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The smaller; `a` if either is NaN."""
    return _lanewise(lambda builder, a, b: _select_less(builder, b, a, b, a), a, b)


def _emit_exp(builder: Any, x: Any) -> Any:
    """2ᵏ·exp(r), where x = k·ln 2 + r, with a Taylor polynomial for |r| ≤ ½ ln 2."""
    lanes = x.type.count if isinstance(x.type, ir.VectorType) else 0
    single = isinstance(x.type.element if lanes else x.type, ir.FloatType)
    bits, fraction_bits, bias, degree = (32, 23, 127, 7) if single else (64, 52, 1023, 13)
    integer = ir.VectorType(ir.IntType(bits), lanes) if lanes else ir.IntType(bits)

    def constant(value: float, kind: Any = x.type) -> Any:
        return kind([value] * lanes if lanes else value)

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return _call(builder, "fmuladd", a, b, c)

    lowest = constant((2 - bias) * math.log(2))
    clamped = _select_less(builder, x, lowest, lowest, x)
    k = _call(builder, "rint", builder.fmul(clamped, constant(1 / math.log(2))))
    # ln 2 in two parts, the first so short that its product with k is exact.
    r = multiply_add(k, constant(-0.693359375), clamped)
    r = multiply_add(k, constant(2.121944400546905827679e-4), r)
    polynomial = constant(1 / math.factorial(degree))
    for power in reversed(range(degree)):
        polynomial = multiply_add(polynomial, r, constant(1 / math.factorial(power)))
    # Adding 2^fraction_bits leaves k + bias in the low bits, to be shifted into the exponent.
    low_bits = builder.bitcast(builder.fadd(k, constant(2.0**fraction_bits + bias)), integer)
    two_to_k = builder.bitcast(builder.shl(low_bits, constant(fraction_bits, integer)), x.type)
    return _select_less(builder, x, lowest, constant(0.0), builder.fmul(polynomial, two_to_k))


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    """eˣ to 2 ulps for x up to 709 (float32: 88), and 0 where it would be nearly subnormal."""
    return _lanewise(_emit_exp, x)


def _define_arithmetic(instruction: str, *operators: Callable[..., Any]) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b), a, b)

    def implement(a: Any, b: Any) -> Any:
        if isinstance(a, Vector) or isinstance(b, Vector):
            return lambda a, b: apply(a, b)
        return None

    for python_operator in operators:
        overload(python_operator, strict=False)(implement)  # strict would compare annotations


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)
