"""Vectors of 16 floats for Numba, which cannot vectorize a recurrence by itself.

These are plain LLVM vectors, so they compile for any processor: one AVX-512 register, two AVX2, four NEON.
A few operations take a shortcut where there is AVX-512.
"""

import math
import operator
import platform
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.extending import intrinsic, models, overload, register_model

from dedal.dp.cpu.compiling import OPTIONS, has_feature, inline

LANES = 16


class Mask(Protocol):
    """A truth value for each lane. Like the next two, it exists only in compiled code."""


class Floats(Protocol):
    def __add__(self, other: Self) -> Self: ...
    def __sub__(self, other: Self) -> Self: ...
    def __mul__(self, other: Self) -> Self: ...
    def __truediv__(self, other: Self) -> Self: ...
    def __ge__(self, other: Self) -> Mask: ...
    def __lt__(self, other: Self) -> Mask: ...


class Pointer(Protocol):
    def __getitem__(self, index: int) -> int: ...  # or a float, by the array that it points into
    def __setitem__(self, index: int, value: float | np.float32) -> None: ...


type _Build = Callable[..., ir.Value | None]
type _Primitive = Callable[..., Any]  # what it takes and gives is declared to Numba, beside each one


class Vector(types.Type):
    def __init__(self, vector: ir.VectorType):
        self.vector = vector
        super().__init__(f"Vector{vector.count}x{vector.element}")


_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
FLOATS, INTS, _MASK = (ir.VectorType(element, LANES) for element in (_FLOAT, _INT, ir.IntType(1)))
floats, _mask = Vector(FLOATS), Vector(_MASK)
_float_pointer = types.CPointer(types.float32)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: object, vector: Vector):
        super().__init__(manager, vector, vector.vector)


def primitive(result: types.Type, *parameters: types.Type) -> Callable[[_Build], _Primitive]:
    """Makes a function that builds LLVM instructions callable from compiled code."""

    def decorate(build: _Build) -> _Primitive:
        def generate(
            context: BaseContext, builder: ir.IRBuilder, signature: object, arguments: Sequence[ir.Value]
        ) -> ir.Value:
            value = build(builder, *arguments)
            return context.get_dummy_value() if value is None else value

        typed = result(*parameters), generate
        typers = (
            lambda context: typed,
            lambda context, a: typed,
            lambda context, a, b: typed,
            lambda context, a, b, c: typed,
            lambda context, a, b, c, d: typed,
        )
        return intrinsic(typers[len(parameters)])

    return decorate


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _avx512(builder: ir.IRBuilder, name: str, *arguments: ir.Value) -> ir.Value:
    unmasked = arguments[0], ir.IntType(LANES)(-1), _INT(4)  # and with the usual rounding
    return call(builder, f"llvm.x86.avx512.mask.{name}.ps.512", FLOATS, *arguments, *unmasked)


def _splat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(vector, vector, INTS(0))


def _operator(python: Callable[..., object], result: types.Type, build: _Build) -> None:
    compiled = primitive(result, floats, floats)(build)

    @overload(python, jit_options=OPTIONS)
    def resolve(a, b):  # type: ignore[no-untyped-def]  # Numba compares this signature with the next
        return (lambda a, b: compiled(a, b)) if a == b == floats else None


_operator(operator.add, floats, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_operator(operator.sub, floats, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_operator(operator.mul, floats, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_operator(operator.truediv, floats, lambda builder, a, b: builder.fdiv(a, b))
_operator(operator.ge, _mask, lambda builder, a, b: builder.fcmp_ordered(">=", a, b))
_operator(operator.lt, _mask, lambda builder, a, b: builder.fcmp_ordered("<", a, b))

splat = primitive(floats, types.float32)(_splat)
as_index = primitive(types.intp, types.intp)(lambda builder, a: a)  # one integer type, so one compilation
# Whether a vector is one register. Known at compile time, so a branch on it costs nothing.
is_one_register = primitive(types.boolean)(lambda builder: ir.IntType(1)(has_feature("avx512f")))
first_lane = primitive(types.float32, floats)(lambda builder, a: builder.extract_element(a, _INT(0)))
bits = primitive(types.uint16, _mask)(lambda builder, mask: builder.bitcast(mask, ir.IntType(LANES)))
negate = primitive(floats, floats)(lambda builder, a: builder.fneg(a))
nearest = primitive(floats, floats)(lambda builder, a: call(builder, "llvm.rint.v16f32", FLOATS, a))
root = primitive(floats, floats)(lambda builder, a: call(builder, "llvm.sqrt.v16f32", FLOATS, a))


@primitive(floats, floats, floats)
def maximum(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@primitive(floats, floats, floats)
def minimum(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _window(start: int) -> _Primitive:
    """16 consecutive lanes out of the 32 of two vectors."""

    def build(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        # For floats LLVM picks an instruction that overwrites its input, and so must copy it.
        if has_feature("avx512f"):
            binding.initialize_native_asmparser()
            kind = ir.FunctionType(FLOATS, [FLOATS, FLOATS])
            return builder.asm(kind, f"valignd $${start}, $1, $2, $0", "=v,v,v", [a, b], False)
        return builder.shuffle_vector(a, b, INTS(list(range(start, start + LANES))))

    return primitive(floats, floats, floats)(build)


def _spread(lane: int) -> _Primitive:
    return primitive(floats, floats)(lambda builder, a: builder.shuffle_vector(a, a, INTS(lane)))


def _every_other(first: int) -> _Primitive:
    lanes = INTS(list(range(first, 2 * LANES, 2)))
    return primitive(floats, floats, floats)(lambda builder, a, b: builder.shuffle_vector(a, b, lanes))


# after_k(before, vector) moves `vector` up by k lanes, and brings in the last k of `before`.
after_1, after_2, after_4, after_8 = (_window(LANES - k) for k in (1, 2, 4, 8))
# before_k(vector, after) moves `vector` down by k lanes, and brings in the first k of `after`.
before_1, before_2, before_4, before_8 = (_window(k) for k in (1, 2, 4, 8))
spread_first, spread_last = _spread(0), _spread(LANES - 1)
evens, odds = (_every_other(first) for first in (0, 1))


def _address(context: object, array: types.Array, index: types.BaseTuple) -> tuple[object, _Build]:
    """A pointer to array[index], for a full tuple of indices. Nothing is checked."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: object, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        values = zip(cgutils.unpack_tuple(builder, arguments[1]), index, strict=True)
        indices = [context.cast(builder, value, kind, types.intp) for value, kind in values]
        view = context.make_array(array)(context, builder, arguments[0])
        return cgutils.get_item_pointer(context, builder, array, view, indices)

    return types.CPointer(array.dtype)(array, index), generate


address: Callable[[np.ndarray, tuple[int, ...]], Pointer] = intrinsic(_address)


def _vector_at(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value) -> ir.Value:
    return builder.bitcast(builder.gep(pointer, [offset]), FLOATS.as_pointer())


def _first_lanes(builder: ir.IRBuilder, count: ir.Value) -> ir.Value:
    return builder.icmp_signed("<", INTS(list(range(LANES))), _splat(builder, builder.trunc(count, _INT)))


@primitive(floats, _float_pointer, types.intp)
def load(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value) -> ir.Value:
    return builder.load(_vector_at(builder, pointer, offset), align=4, typ=FLOATS)


@primitive(types.none, _float_pointer, types.intp, floats)
def store(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value, value: ir.Value) -> None:
    builder.store(value, _vector_at(builder, pointer, offset), align=4)


@primitive(floats, _float_pointer, types.intp, types.intp, floats)
def _load_masked(
    builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value, count: ir.Value, fill: ir.Value
) -> ir.Value:
    where, mask = _vector_at(builder, pointer, offset), _first_lanes(builder, count)
    return call(builder, "llvm.masked.load.v16f32.p0", FLOATS, where, _INT(4), mask, fill)


@primitive(types.none, _float_pointer, types.intp, types.intp, floats)
def _store_masked(
    builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value, count: ir.Value, value: ir.Value
) -> None:
    where, mask = _vector_at(builder, pointer, offset), _first_lanes(builder, count)
    call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), value, where, _INT(4), mask)


@primitive(types.none, _float_pointer, types.intp, _float_pointer, types.intp)
def transpose(
    builder: ir.IRBuilder,
    source: ir.Value,
    source_stride: ir.Value,
    target: ir.Value,
    target_stride: ir.Value,
) -> None:
    """A block of 16 x 16, by four rounds of interleaving each row with the one eight below."""

    def row(pointer: ir.Value, stride: ir.Value, k: int) -> ir.Value:
        return _vector_at(builder, pointer, builder.mul(stride, stride.type(k)))

    half = LANES // 2
    zips = [INTS([first + k + side for k in range(half) for side in (0, LANES)]) for first in (0, half)]
    rows = [builder.load(row(source, source_stride, k), align=4, typ=FLOATS) for k in range(LANES)]
    for _ in range(4):
        rows = [builder.shuffle_vector(rows[k], rows[k + half], lanes) for k in range(half) for lanes in zips]
    for k, value in enumerate(rows):
        builder.store(value, row(target, target_stride, k), align=4)


@inline
def load_until(pointer: Pointer, offset: int, end: int, fill: float) -> Floats:
    """Lanes from `end` on are `fill`, and their memory is not touched."""
    if offset + LANES <= end:
        return load(pointer, offset)
    return _load_masked(pointer, offset, end - offset, splat(fill))


@inline
def store_until(pointer: Pointer, offset: int, end: int, value: Floats) -> None:
    if offset + LANES <= end:
        store(pointer, offset, value)
    else:
        _store_masked(pointer, offset, end - offset, value)


@primitive(floats, floats, floats)
def ldexp(builder: ir.IRBuilder, value: ir.Value, exponent: ir.Value) -> ir.Value:
    """value * 2 ** exponent, for a whole exponent under 128. It may be as negative as it likes."""
    if has_feature("avx512f"):
        return _avx512(builder, "scalef", value, exponent)
    floor = FLOATS(-127.0)
    whole = builder.fptosi(builder.select(builder.fcmp_ordered(">", exponent, floor), exponent, floor), INTS)
    return builder.fmul(value, builder.bitcast(builder.shl(builder.add(whole, INTS(127)), INTS(23)), FLOATS))


@primitive(floats, floats)
def exponent_of(builder: ir.IRBuilder, positive: ir.Value) -> ir.Value:
    if has_feature("avx512f"):
        return _avx512(builder, "getexp", positive)
    biased = builder.lshr(builder.bitcast(positive, INTS), INTS(23))
    return builder.sitofp(builder.sub(biased, INTS(127)), FLOATS)


@primitive(floats, floats)
def mantissa_of(builder: ir.IRBuilder, positive: ir.Value) -> ir.Value:
    if has_feature("avx512f"):
        return _avx512(builder, "getmant", positive, _INT(0))
    fraction = builder.and_(builder.bitcast(positive, INTS), INTS(0x007FFFFF))
    return builder.bitcast(builder.or_(fraction, INTS(0x3F800000)), FLOATS)


@inline
def everywhere(mask: Mask) -> bool:
    return bits(mask) == 2**LANES - 1


@inline
def split_exp2(x: Floats) -> tuple[Floats, Floats]:
    """2 ** x as a factor near 1 and a whole exponent, for finite x."""
    whole = nearest(x)
    f = x - whole
    # A polynomial fit of 2 ** f on [-1/2, 1/2] that is exact at 0, with a relative error under 2e-7.
    p = splat(0.00132647423) * f + splat(0.00967151798)
    p = p * f + splat(0.0555073376)
    p = p * f + splat(0.24022242)
    p = p * f + splat(0.693146978)
    return p * f + splat(1.0), whole


@inline
def softplus(x: Floats) -> Floats:
    factor, whole = split_exp2(maximum(splat(-200.0), maximum(x, negate(x)) * splat(-1 / math.log(2))))
    t = ldexp(factor, whole)
    # A polynomial fit of log(1 + t) on [0, 1], with an error under 3e-7.
    p = splat(0.0107642114) * t + splat(-0.0551442379)
    p = p * t + splat(0.134673349)
    p = p * t + splat(-0.2258973)
    p = p * t + splat(0.328241989)
    p = p * t + splat(-0.499471755)
    p = p * t + splat(0.999981137)
    return p * t + maximum(splat(0.0), x)


@primitive(types.uint32, types.uint32, types.uint32)
def _swap_float_mode(builder: ir.IRBuilder, keep: ir.Value, add: ir.Value) -> ir.Value:
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return _INT(0)
    slot = cgutils.alloca_once(builder, _INT)
    call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))
    before = builder.load(slot)
    builder.store(builder.or_(builder.and_(before, keep), add), slot)
    call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))
    return before


@inline
def flush_denormals() -> int:
    """On x86 they are a hundred times slower. Returns the thread's mode, for `restore_float_mode`."""
    return _swap_float_mode(0xFFFFFFFF, 0x8040)


@inline
def restore_float_mode(mode: int) -> None:
    _swap_float_mode(0, mode)
