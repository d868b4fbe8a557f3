"""Vectors of float32 as a numba type, with +, -, * and /.

They are LLVM's generic vectors, which it maps to the registers of any CPU: 16 lanes are two
registers of AVX2, one of AVX-512, four of NEON. Loads and stores check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
WIDE_LANES = 64

Vector: TypeAlias = Any
Pointer: TypeAlias = Any

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_POINTER = types.CPointer(types.float32)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


def _instruction(result: Any, emit: Callable[..., Any]) -> Any:
    """A function for kernels. `emit(builder, *values)` gets every integer as an int64."""

    def typed(_: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            for n, kind in enumerate(arguments):
                if isinstance(kind, types.Array):
                    values[n] = context.make_array(kind)(context, builder, values[n]).data
                elif isinstance(kind, types.Integer):
                    values[n] = context.cast(builder, values[n], kind, types.int64)
                elif isinstance(kind, types.Float):
                    values[n] = context.cast(builder, values[n], kind, types.float32)
            value = emit(builder, *values)
            return context.get_dummy_value() if result is types.none else value

        return (result or arguments[0])(types.StarArgTuple.from_types(arguments)), generate

    return intrinsic(typed)


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    blank = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(blank, value, _INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT, lanes), None))


def _lanewise(emit: Callable[..., Any]) -> Any:
    """The first argument is a vector. The others may be floats, which go to every lane."""
    return _instruction(
        None, lambda b, x, *rest: emit(b, x, *(_spread(b, y, x.type.count) for y in rest))
    )


def _address(builder: Any, start: Any, offset: Any, lanes: int) -> Any:
    return builder.bitcast(builder.gep(start, [offset]), ir.VectorType(_FLOAT, lanes).as_pointer())


def _loader(lanes: int) -> Any:
    return _instruction(
        _VectorType(lanes), lambda b, p, i: b.load(_address(b, p, i, lanes), align=4)
    )


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    signature = ir.FunctionType(kind, [kind] * len(values))
    full_name = f"llvm.{name}.v{kind.count}f32"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, full_name), values
    )


def _bits(builder: Any, x: Any) -> Any:
    return builder.bitcast(x, ir.VectorType(_INT, x.type.count))


def _hashed(builder: Any, x: Any, rows: Any, column: Any, threshold: Any) -> Any:
    column, threshold = (
        _spread(builder, builder.trunc(n, _INT), LANES) for n in (column, threshold)
    )
    dropped = builder.icmp_signed("<", builder.mul(_bits(builder, rows), column), threshold)
    return builder.select(dropped, ir.Constant(x.type, None), x)


def _prefetch(builder: Any, start: Any, offset: Any) -> None:
    address = builder.bitcast(builder.gep(start, [offset]), cgutils.voidptr_t)
    signature = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, _INT(0), _INT(2), _INT(1)])  # data to read, into L2


def _halved(builder: Any, x: Any, y: Any, group: int) -> Any:
    """The lanes of x and then y, in groups, each group folded onto its first half."""
    low = [n for n in range(2 * x.type.count) if n % group < group // 2]
    masks = (ir.VectorType(_INT, len(low))([n + half for n in low]) for half in (0, group // 2))
    return builder.fadd(*(builder.shuffle_vector(x, y, mask) for mask in masks))


def _folded(builder: Any, x: Any, group: int) -> Any:
    """The sum of each group of lanes."""
    while group > 1:
        count = x.type.count // 2
        halves = (ir.VectorType(_INT, count)(list(range(n, n + count))) for n in (0, count))
        low, high = (builder.shuffle_vector(x, x, half) for half in halves)
        x = _halved(builder, low, high, group)
        group //= 2
    return x


def _totals(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    pairs = _halved(builder, a, b, LANES), _halved(builder, c, d, LANES)
    return _folded(builder, _halved(builder, *pairs, LANES // 2), LANES // 4)


# In these, `start` is a pointer or a contiguous array, and `offset` counts floats.
at = _instruction(_POINTER, lambda b, start, offset: b.gep(start, [offset]))
load = _loader(LANES)
load4 = _loader(4)
load_wide = _loader(WIDE_LANES)
store = _instruction(
    types.none, lambda b, start, offset, x: b.store(x, _address(b, start, offset, x.type.count), 4)
)
prefetch = _instruction(types.none, _prefetch)  # any offset is safe
splat = _instruction(_VectorType(LANES), lambda b, value: _spread(b, value, LANES))
splat4 = _instruction(_VectorType(4), lambda b, value: _spread(b, value, 4))


# fma(x, y, z) is x y + z. where_below(x, limit, a, b) is a where x < limit, else b (so for NaN).
fma = _lanewise(lambda b, x, y, z: _call(b, "fmuladd", x, y, z))
absolute = _lanewise(lambda b, x: _call(b, "fabs", x))
where_below = _lanewise(lambda b, x, limit, y, z: b.select(b.fcmp_ordered("<", x, limit), y, z))
# The float whose exponent field is the low bits of x.
low_bits_as_exponent = _lanewise(
    lambda b, x: b.bitcast(b.shl(_bits(b, x), _spread(b, _INT(23), x.type.count)), x.type)
)
# The sum of a vector's lanes, and those of four vectors as one vector of four.
total = _instruction(types.float32, lambda b, x: b.extract_element(_folded(b, x, LANES), _INT(0)))
totals = _instruction(_VectorType(4), _totals)
# drop(x, rows, column, threshold) is 0 where the hashes' int32 product is below the threshold.
drop = _instruction(None, _hashed)


def _define(symbol: Any, instruction: str) -> None:
    apply = _lanewise(lambda b, x, y: getattr(b, instruction)(x, y))
    overload(symbol)(
        lambda x, y: (lambda x, y: apply(x, y)) if isinstance(x, _VectorType) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
