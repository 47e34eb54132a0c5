"""Local Smith-Waterman of one profile against many sequences: 32 at a time, in saturating bytes."""

from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba import types

from dedal.dp.cpu import memory
from dedal.dp.cpu.compiling import has_feature, kernel
from dedal.dp.cpu.simd import Vector, address, call, primitive
from dedal.runtime.threads import in_order

LANES = 32
HALF = LANES // 2
FLOOR = -128  # stands for a score of 0, so that saturation does the local alignment's restart
CEILING = 255  # a score that reaches this may be higher
CELLS_AT_ONCE = 2**27

_BYTE, _INT = ir.IntType(8), ir.IntType(32)
_BYTES = ir.VectorType(_BYTE, LANES)
_bytes, _pointer = Vector(_BYTES), types.CPointer(types.int8)


def best_scores(
    S: np.ndarray, O: np.ndarray, E: np.ndarray, text: np.ndarray, starts: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """S is [n, 26], and O and E are [n], all whole numbers. In `text`, the low five bits are 1 for A."""
    table = np.full((len(S), 2, HALF), FLOOR, np.int8)
    table.reshape(-1, LANES)[:, 1:27] = S.clip(FLOOR, 127)
    gaps = np.stack([O, E], axis=1).clip(0, 127).astype(np.int8)[..., None]
    rows = _aligned(len(S), 4, LANES)
    rows[:, :2], rows[:, 2:] = np.tile(table, 2), gaps
    order, scores, text = np.argsort(-lengths), np.zeros(len(lengths), np.int64), text.view()
    text.flags.writeable = False  # one array type, so one compilation

    def scan(some: np.ndarray) -> None:
        _scan(rows, text, starts[some], lengths[some], some, _aligned(len(S) + 1, 2, LANES), scores)

    cells = np.cumsum(lengths[order][::LANES]) * LANES * len(S)
    parts = np.split(order, LANES * (1 + np.flatnonzero(np.diff(cells // CELLS_AT_ONCE))))
    list(map(scan, parts) if len(parts) == 1 else in_order(scan, parts))
    return scores


def _aligned(*shape: int) -> np.ndarray:
    return memory.scratch(*shape[:-1], shape[-1] // 4).view(np.int8)


def _at(builder: ir.IRBuilder, pointer: ir.Value, k: ir.Value) -> ir.Value:
    return builder.gep(builder.bitcast(pointer, _BYTES.as_pointer()), [k], source_etype=_BYTES)


def _operation(name: str) -> Callable[[object, object], object]:
    return primitive(_bytes, _bytes, _bytes)(
        lambda builder, a, b: call(builder, f"llvm.{name}.v32i8", _BYTES, a, b)
    )


_add, _subtract, _maximum = map(_operation, ("sadd.sat", "ssub.sat", "smax"))
_floor = primitive(_bytes)(lambda builder: _BYTES(FLOOR))
_load = primitive(_bytes, _pointer, types.intp)(
    lambda builder, pointer, k: builder.load(_at(builder, pointer, k), align=LANES, typ=_BYTES)
)


@primitive(types.none, _pointer, types.intp, _bytes)
def _store(builder: ir.IRBuilder, pointer: ir.Value, k: ir.Value, value: ir.Value) -> None:
    builder.store(value, _at(builder, pointer, k), align=LANES)


@primitive(_bytes, _bytes, _bytes, _bytes)
def _look_up(builder: ir.IRBuilder, low: ir.Value, high: ir.Value, letters: ir.Value) -> ir.Value:
    """Letters 0 to 15 in `low`, and 16 to 31 in `high`. Each table holds its entries twice over."""
    if has_feature("avx2"):  # whose shuffle gives 0 for a negative index
        indices = builder.add(letters, _BYTES(0x70)), builder.sub(letters, _BYTES(HALF))
        each = zip((low, high), indices, strict=True)
        return builder.or_(*(call(builder, "llvm.x86.avx2.pshuf.b", _BYTES, *two) for two in each))

    def half(vector: ir.Value, start: int) -> ir.Value:
        return builder.shuffle_vector(vector, vector, _lanes(range(start, start + HALF)))

    def shuffled(table: ir.Value, indices: ir.Value) -> ir.Value:
        found = table
        for k in map(_INT, range(HALF)):
            entry = builder.extract_element(table, builder.extract_element(indices, k))
            found = builder.insert_element(found, entry, k)
        return found

    within = builder.and_(letters, _BYTES(HALF - 1))
    both = (
        builder.shuffle_vector(
            *(shuffled(half(t, 0), half(within, k)) for k in (0, HALF)), _lanes(range(LANES))
        )
        for t in (low, high)
    )
    return builder.select(builder.icmp_signed("<", letters, _BYTES(HALF)), *both)


def _lanes(which: range) -> ir.Constant:
    return ir.VectorType(_INT, len(which))(list(which))


@kernel
def _scan(
    rows: np.ndarray,
    text: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    places: np.ndarray,
    state: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The longest come first. Past its end, a sequence has the letter 0, which matches nothing."""
    n = len(rows)
    profile, column, lanes = address(rows, (0, 0, 0)), address(state, (0, 0, 0)), address(state, (n, 0, 0))
    for first in range(0, len(starts), LANES):
        best, count = _floor(), min(LANES, len(starts) - first)
        for i in range(2 * n):
            _store(column, i, _floor())
        for j in range(lengths[first]):
            for k in range(LANES):
                lanes[k] = text[starts[first + k] + j] & 31 if k < count and j < lengths[first + k] else 0
            letters, diagonal, above, down = _load(lanes, 0), _floor(), _floor(), _floor()
            for i in range(n):
                paired = _add(diagonal, _look_up(_load(profile, 4 * i), _load(profile, 4 * i + 1), letters))
                diagonal, across = _load(column, 2 * i), _load(column, 2 * i + 1)
                opening, extension = _load(profile, 4 * i + 2), _load(profile, 4 * i + 3)
                down = _maximum(_subtract(down, extension), _subtract(above, opening))
                either = _maximum(paired, down)
                _store(column, 2 * i, _maximum(either, across))
                _store(column, 2 * i + 1, _maximum(_subtract(across, extension), _subtract(either, opening)))
                best, above = _maximum(best, paired), paired
        _store(lanes, 0, best)
        for k in range(count):
            scores[places[first + k]] = lanes[k] - FLOOR
