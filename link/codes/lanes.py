"""A vector of signed bytes for compiled loops, with a lane for each check of half an LDPC layer.

numba has no saturating arithmetic, so these operations emit LLVM's own. None names an instruction
set: LLVM lowers them to AVX-512, AVX2, SSE2 or NEON, and all give the same bytes. Two vectors cover
a cycle of 360 lanes, and then repeat its first 24; one of twice the size would not stay in
registers. No operation checks its bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

CYCLE = 360
_PART_BYTES, _PARTS = 64, 3
HALF = _PART_BYTES * _PARTS
WIDTH = 2 * HALF
ROW_BYTES = WIDTH + _PART_BYTES
"""The room for a cycle of bytes and the copy of its start that lets a load run over its end."""

_BYTE, _INDEX = ir.IntType(8), ir.IntType(64)
_PART = ir.VectorType(_BYTE, _PART_BYTES)
_WHOLE = ir.ArrayType(_PART, _PARTS)
_ZERO = ir.Constant(_PART, None)
Lanes = Any


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _WHOLE)


_LANES = _LanesType()


def _split(builder: Any, lanes: Any) -> list[Any]:
    return [builder.extract_value(lanes, index) for index in range(_PARTS)]


def _llvm(name: str) -> Callable[..., Any]:
    """The emitter of a call to one of LLVM's intrinsics on parts."""

    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_PART, [value.type for value in values])
        full_name = f"llvm.{name}.v{_PART_BYTES}i8"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), values)

    return emit


def _lanewise(emit: Callable[..., Any], count: int = 2) -> Any:
    """The compiled function of `count` vectors that applies `emit` to each of their parts."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = zip(*(_split(builder, value) for value in values), strict=True)
        return cgutils.pack_array(builder, [emit(builder, *own) for own in parts])

    typed = _LANES(*[_LANES] * count), generate
    # numba reads the number of arguments from the function that it is given.
    by_count = {1: lambda _, a: typed, 2: lambda _, a, b: typed, 4: lambda _, a, b, c, d: typed}
    return intrinsic(by_count[count])


add_saturated = _lanewise(_llvm("sadd.sat"))
subtract_saturated = _lanewise(_llvm("ssub.sat"))
# These four take their bytes as unsigned; the magnitude of -128 is 128.
excess = _lanewise(_llvm("usub.sat"))
minimum = _lanewise(_llvm("umin"))
maximum = _lanewise(_llvm("umax"))
halve = _lanewise(lambda builder, a: builder.lshr(a, ir.Constant(_PART, 1)), 1)
magnitude = _lanewise(lambda builder, a: _llvm("abs")(builder, a, cgutils.false_bit), 1)
subtract = _lanewise(lambda builder, a, b: builder.sub(a, b))
xor = _lanewise(lambda builder, a, b: builder.xor(a, b))
where_equal = _lanewise(
    lambda builder, a, b, then, other: builder.select(builder.icmp_signed("==", a, b), then, other),
    4,
)
with_sign_of = _lanewise(
    lambda builder, a, sign: builder.select(
        builder.icmp_signed("<", sign, _ZERO), builder.sub(_ZERO, a), a
    )
)


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """`value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_ZERO, values[0], _INDEX(0))
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), _PART_BYTES), None)
        return cgutils.pack_array(
            builder, [builder.shuffle_vector(first, _ZERO, everywhere)] * _PARTS
        )

    return _LANES(types.int8), generate


@intrinsic
def any_negative(typing: Any, lanes: Any) -> Any:
    """Whether a lane has its sign bit set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        merged = _ZERO
        for part in _split(builder, values[0]):
            merged = builder.or_(merged, part)
        signs = builder.bitcast(builder.icmp_signed("<", merged, _ZERO), ir.IntType(_PART_BYTES))
        return builder.icmp_unsigned("!=", signs, signs.type(0))

    return types.boolean(_LANES), generate


def _addresses(context: Any, builder: Any, signature: Any, values: Any) -> Callable[[Any], Any]:
    """Where the part lies that is some bytes past a call's first two arguments: array and start."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    start = builder.gep(data, [values[1]])
    return lambda offset: builder.bitcast(builder.gep(start, [offset]), _PART.as_pointer())


_OFFSETS = [_INDEX(offset) for offset in range(0, HALF, _PART_BYTES)]


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """The `HALF` bytes of `array` from `start`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at = _addresses(context, builder, signature, values)
        return cgutils.pack_array(builder, [builder.load(at(x), align=1) for x in _OFFSETS])

    return _LANES(array, types.int64), generate


@intrinsic
def load_row(typing: Any, array: Any, start: Any, turn: Any) -> Any:
    """The row at `start`, turned so that lane m holds its byte (m + `turn`) mod 360.

    `turn` is from 0 to 360 + `HALF`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at, parts = _addresses(context, builder, signature, values), []
        for offset in _OFFSETS:
            ahead = builder.add(values[2], offset)
            wrapped = builder.sub(ahead, _INDEX(CYCLE))
            place = builder.select(builder.icmp_signed("<", wrapped, _INDEX(0)), ahead, wrapped)
            parts.append(builder.load(at(place), align=1))
        return cgutils.pack_array(builder, parts)

    return _LANES(array, types.int64, types.int64), generate


def _storer(copy_start: bool) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at, parts = _addresses(context, builder, signature, values), _split(builder, values[2])
        for part, offset in zip(parts, _OFFSETS, strict=True):
            builder.store(part, at(offset), align=1)
        if copy_start:
            builder.store(parts[0], at(_INDEX(CYCLE)), align=1)
        return context.get_dummy_value()

    return intrinsic(
        lambda _, array, start, lanes: (types.void(array, types.int64, _LANES), generate)
    )


store = _storer(copy_start=False)
# For the first half of a row.
store_with_copy = _storer(copy_start=True)
