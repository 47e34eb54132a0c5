"""Two numbers of 16 bits in each lane of a vector: bfloat16, or integers where those multiply faster."""

from llvmlite import binding, ir
from numba import types

from dedal.dp.cpu.compiling import has_feature
from dedal.dp.cpu.simd import FLOATS, INTS, LANES, call, floats, primitive

_HIGH = INTS(-0x10000)


def integers_pay() -> bool:
    return has_feature("avx2") and not has_feature("avx512bf16")


uses_integers = primitive(types.boolean)(lambda builder: ir.IntType(1)(integers_pay()))
integer_value = primitive(floats, floats)(lambda builder, a: builder.sitofp(builder.bitcast(a, INTS), FLOATS))


@primitive(floats, floats, floats)
def pair(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """Rounds both to bfloat16."""
    low, high = (builder.add(builder.bitcast(x, INTS), INTS(0x8000)) for x in (a, b))
    return builder.bitcast(builder.or_(builder.lshr(low, INTS(16)), builder.and_(high, _HIGH)), FLOATS)


def _first(builder: ir.IRBuilder, both: ir.Value) -> ir.Value:
    return builder.bitcast(builder.shl(builder.bitcast(both, INTS), INTS(16)), FLOATS)


def _second(builder: ir.IRBuilder, both: ir.Value) -> ir.Value:
    return builder.bitcast(builder.and_(builder.bitcast(both, INTS), _HIGH), FLOATS)


first, second = (primitive(floats, floats)(build) for build in (_first, _second))


@primitive(floats, floats, floats, floats)
def add_products(builder: ir.IRBuilder, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """Adds to each lane the dot product of a's pair and b's."""
    if has_feature("avx512bf16"):
        binding.initialize_native_asmparser()
        kind = ir.FunctionType(FLOATS, [FLOATS] * 3)
        return builder.asm(kind, "vdpbf16ps $3, $2, $0", "=v,0,v,v", [total, a, b], False)
    for half in _first, _second:
        total = call(builder, "llvm.fmuladd.v16f32", FLOATS, half(builder, a), half(builder, b), total)
    return total


@primitive(floats, floats, floats)
def integer_pair(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """Rounds both to integers, which must fit."""
    low, high = (builder.fptosi(call(builder, "llvm.rint.v16f32", FLOATS, x), INTS) for x in (a, b))
    return builder.bitcast(builder.or_(builder.and_(low, INTS(0xFFFF)), builder.shl(high, INTS(16))), FLOATS)


@primitive(floats, floats, floats, floats)
def add_integer_products(builder: ir.IRBuilder, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """As `add_products`, into a total that `integer_value` reads. Only where `uses_integers`."""
    if not integers_pay():
        return total
    shorts, sums = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(INTS.element, LANES // 2)

    def part(x: ir.Value, start: int) -> ir.Value:
        lanes = sums(list(range(start, start + LANES // 2)))
        return builder.bitcast(builder.shuffle_vector(x, x, lanes), shorts)

    parts = (call(builder, "llvm.x86.avx2.pmadd.wd", sums, part(a, k), part(b, k)) for k in (0, LANES // 2))
    products = builder.shuffle_vector(*parts, INTS(list(range(LANES))))
    return builder.bitcast(builder.add(builder.bitcast(total, INTS), products), FLOATS)
