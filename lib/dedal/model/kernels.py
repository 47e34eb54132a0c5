"""One layer of ESM-2 for CPUs that multiply in 16 bits: the twin of `dedal.model.encoder`'s.

Tokens lie along the vector lanes, in blocks of 32: an array is [blocks, features, 32]. So normalization and
softmax never cross lanes. What goes into a product holds two features in each 32 bits, as `halves.pair` does.
Without an instruction for bfloat16, the large products are of integers.
"""

import math
from typing import NamedTuple

import numpy as np

from dedal.dp.cpu import halves, simd
from dedal.dp.cpu.compiling import inline, kernel, shared
from dedal.dp.cpu.simd import LANES, Floats, Pointer, address, load, splat, store

BLOCK = 2 * LANES
ROWS = 8  # of a product at once; with two vectors each, their sums fill half of the registers
CHUNK = 4  # blocks that stay in cache while the weights stream past
# Of a vector of integers. So each fits in 16 bits, and by Cauchy and Schwarz a dot product fits in 32.
NORM = 32_000


type Sums = tuple[Floats, ...]  # one for each of ROWS


class Linear(NamedTuple):
    pairs: np.ndarray  # [outputs, inputs / 2]
    bias: np.ndarray
    units: np.ndarray  # what 1 is worth in each output's integers


class Layer(NamedTuple):
    attention_norm: np.ndarray  # [2, width]: scale and offset
    mlp_norm: np.ndarray
    query: Linear
    key: Linear
    value: Linear
    attention_out: Linear
    mlp_in: Linear
    mlp_out: Linear


class Workspace(NamedTuple):
    rotation: np.ndarray  # [blocks, head size, 32]: cosines, then sines
    queries: np.ndarray  # [blocks, width / 2, 32]
    keys: np.ndarray
    values: np.ndarray  # [width, tokens / 2], paired along the tokens
    scores: np.ndarray  # [tokens, 32]
    inputs: np.ndarray  # [CHUNK, width / 2, 32]
    outputs: np.ndarray  # [CHUNK, width, 32]
    hidden: np.ndarray  # [CHUNK, 2 width, 32]
    units: np.ndarray  # [CHUNK, 32]: what 1 is worth in each token's integers


@kernel
def layer(weights: Layer, x: np.ndarray, tokens: int, work: Workspace) -> None:
    """Updates x, whose first `tokens` tokens are real."""
    mode = simd.flush_denormals()
    blocks, width = (tokens + BLOCK - 1) // BLOCK, x.shape[1]
    for first in range(0, blocks, CHUNK):
        count, left = min(CHUNK, blocks - first), tokens - first * BLOCK
        _normalize(x, first, count, weights.attention_norm, work.inputs)
        _ready(work.inputs, count, work.units)
        for linear, rotated in ((weights.query, work.queries), (weights.key, work.keys)):
            _project(linear, 0, work.inputs, work.units, left, work.outputs, 0, False)
            _rotate(work, first, count, rotated)
        _project(weights.value, 0, work.inputs, work.units, left, work.outputs, 0, False)
        for b in range(count):
            for f in range(width):
                row = address(work.outputs, (b, f, 0))
                low, high = load(row, 0), load(row, LANES)
                both = halves.pair(simd.evens(low, high), simd.odds(low, high))
                store(address(work.values, (f, 0)), (first + b) * LANES, both)

    for first in range(0, blocks, CHUNK):
        count, left = min(CHUNK, blocks - first), tokens - first * BLOCK
        for feature in range(0, width, work.rotation.shape[1]):
            for b in range(count):
                _attend(work, feature, first + b, tokens, address(work.inputs, (b, feature // 2, 0)))
        _ready(work.inputs, count, work.units)
        _project(weights.attention_out, 0, work.inputs, work.units, left, x, first, True)
        _normalize(x, first, count, weights.mlp_norm, work.inputs)
        _ready(work.inputs, count, work.units)
        for feature in range(0, 4 * width, width):
            _project(weights.mlp_in, feature, work.inputs, work.units, left, work.outputs, 0, False)
            for b in range(count):
                source, target = address(work.outputs, (b, 0, 0)), address(work.hidden, (b, feature // 2, 0))
                for k in range(0, width // 2 * BLOCK, LANES):
                    at = 2 * k - k % BLOCK
                    store(target, k, halves.pair(_gelu(load(source, at)), _gelu(load(source, at + BLOCK))))
        _ready(work.hidden, count, work.units)
        _project(weights.mlp_out, 0, work.hidden, work.units, left, x, first, True)
    simd.restore_float_mode(mode)


@shared
def _ready(inputs: np.ndarray, count: int, units: np.ndarray) -> None:
    """Turns pairs of bfloat16 into what `_project` takes."""
    for k in range(2 * count if halves.uses_integers() else 0):
        b, lane = k // 2, k % 2 * LANES
        pairs, squares = address(inputs, (b, 0, lane)), splat(1e-12)
        for f in range(0, inputs.shape[1] * BLOCK, BLOCK):
            u, v = halves.first(load(pairs, f)), halves.second(load(pairs, f))
            squares = squares + (u * u + v * v)
        scale = splat(NORM) / simd.root(squares)
        store(address(units, (b, lane)), 0, splat(1.0) / scale)
        for f in range(0, inputs.shape[1] * BLOCK, BLOCK):
            u, v = halves.first(load(pairs, f)), halves.second(load(pairs, f))
            store(pairs, f, halves.integer_pair(u * scale, v * scale))


@shared
def _project(
    linear: Linear,
    start: int,
    inputs: np.ndarray,
    units: np.ndarray,
    tokens: int,
    out: np.ndarray,
    first: int,
    add: bool,
) -> None:
    """As many outputs as `out` has features, from `start` on, into its blocks from `first` on."""
    size, whole = linear.pairs.shape[1], halves.uses_integers()
    for f in range(0, out.shape[1], ROWS):
        for b in range(min(CHUNK, (tokens + BLOCK - 1) // BLOCK)):
            rows, target = address(linear.pairs, (start + f, 0)), address(out, (first + b, f, 0))
            sums = _product(rows, size, 1, address(inputs, (b, 0, 0)), size, tokens - b * BLOCK, whole)
            for half in range(2):
                for k in range(ROWS):
                    at, total = k * BLOCK + half * LANES, sums[half][k]
                    if whole:
                        unit = splat(linear.units[start + f + k]) * load(address(units, (b, 0)), half * LANES)
                        total = halves.integer_value(total) * unit
                    total = total + splat(linear.bias[start + f + k])
                    store(target, at, total + load(target, at) if add else total)


@inline
def _product(
    rows: Pointer, row_step: int, step: int, x: Pointer, size: int, tokens: int, whole: bool
) -> tuple[Sums, Sums]:
    """Eight rows of `size` pairs, times a block. Its second vector is skipped if no token is in it."""
    zero, later = splat(0.0), 4 * row_step
    a: Sums = (zero, zero, zero, zero)
    b = c = d = a
    if simd.is_one_register() and tokens > LANES:
        for k in range(size):
            low, high = load(x, k * BLOCK), load(x, k * BLOCK + LANES)
            a = _add_column(a, rows, k * step, row_step, low, whole)
            b = _add_column(b, rows, k * step + later, row_step, low, whole)
            c = _add_column(c, rows, k * step, row_step, high, whole)
            d = _add_column(d, rows, k * step + later, row_step, high, whole)
    elif simd.is_one_register():
        for k in range(size):
            a = _add_column(a, rows, k * step, row_step, load(x, k * BLOCK), whole)
            b = _add_column(b, rows, k * step + later, row_step, load(x, k * BLOCK), whole)
    else:  # smaller registers hold only four sums at once
        for k in range(size):
            a = _add_column(a, rows, k * step, row_step, load(x, k * BLOCK), whole)
        for k in range(size):
            b = _add_column(b, rows, k * step + later, row_step, load(x, k * BLOCK), whole)
        if tokens > LANES:
            for k in range(size):
                c = _add_column(c, rows, k * step, row_step, load(x, k * BLOCK + LANES), whole)
            for k in range(size):
                d = _add_column(d, rows, k * step + later, row_step, load(x, k * BLOCK + LANES), whole)
    return a + b, c + d


@inline
def _add_column(sums: Sums, rows: Pointer, at: int, step: int, x: Floats, whole: bool) -> Sums:
    return (
        _add(sums[0], x, splat(rows[at]), whole),
        _add(sums[1], x, splat(rows[at + step]), whole),
        _add(sums[2], x, splat(rows[at + 2 * step]), whole),
        _add(sums[3], x, splat(rows[at + 3 * step]), whole),
    )


@inline
def _add(total: Floats, a: Floats, b: Floats, whole: bool) -> Floats:
    return halves.add_integer_products(total, a, b) if whole else halves.add_products(total, a, b)


@inline
def _attend(work: Workspace, feature: int, b: int, tokens: int, out: Pointer) -> None:
    """One head, for one block of queries."""
    size, left, scores = work.rotation.shape[1], tokens - b * BLOCK, address(work.scores, (0, 0))
    for j in range(0, tokens, ROWS):
        keys = address(work.keys, (j // BLOCK, feature // 2, j % BLOCK))
        sums = _product(keys, 1, BLOCK, address(work.queries, (b, feature // 2, 0)), size // 2, left, False)
        for k in range(ROWS):
            store(scores, (j + k) * BLOCK, sums[0][k])
            store(scores, (j + k) * BLOCK + LANES, sums[1][k])
    scale = splat(1 / (math.sqrt(size) * math.log(2)))
    inverses = _exponentiate(scores, 0, tokens, scale), _exponentiate(scores, LANES, tokens, scale)
    for f in range(0, size, ROWS):
        values = address(work.values, (feature + f, 0))
        sums = _product(values, work.values.shape[1], 1, scores, (tokens + 1) // 2, left, False)
        for half in range(2):
            for k in range(0, ROWS, 2):
                both = halves.pair(sums[half][k] * inverses[half], sums[half][k + 1] * inverses[half])
                store(out, (f + k) // 2 * BLOCK + half * LANES, both)


@inline
def _exponentiate(scores: Pointer, lane: int, tokens: int, scale: Floats) -> Floats:
    """Replaces scores by pairs of softmax's numerators, and gives one over its denominator."""
    store(scores, tokens * BLOCK + lane, splat(-1e30))  # the partner of an odd last token
    top, total = splat(-1e30), splat(0.0)
    for j in range(lane, tokens * BLOCK, 2 * BLOCK):
        top = simd.maximum(top, simd.maximum(load(scores, j), load(scores, j + BLOCK)))
    for j in range((tokens + 1) // 2):
        a = _exp2((load(scores, 2 * j * BLOCK + lane) - top) * scale)
        b = _exp2((load(scores, (2 * j + 1) * BLOCK + lane) - top) * scale)
        total = total + (a + b)
        store(scores, j * BLOCK + lane, halves.pair(a, b))
    return splat(1.0) / total


@inline
def _rotate(work: Workspace, first: int, count: int, out: np.ndarray) -> None:
    half = work.rotation.shape[1] // 2
    for b in range(count):
        turns = address(work.rotation, (first + b, 0, 0))
        for head in range(0, out.shape[1], half):
            source, target = address(work.outputs, (b, 2 * head, 0)), address(out, (first + b, head, 0))
            for k in range(0, half * BLOCK, LANES):
                u, v = load(source, k), load(source, k + half * BLOCK)
                cos, sin = load(turns, k), load(turns, k + half * BLOCK)
                store(target, k, halves.pair(u * cos - v * sin, v * cos + u * sin))


@inline
def _normalize(x: np.ndarray, first: int, count: int, norm: np.ndarray, out: np.ndarray) -> None:
    width = x.shape[1]
    for k in range(2 * count):
        b, lane = k // 2, k % 2 * LANES
        source, target = address(x, (first + b, 0, lane)), address(out, (b, 0, lane))
        mean = squares = splat(0.0)
        for f in range(width):
            value = load(source, f * BLOCK)
            mean, squares = mean + value, squares + value * value
        mean = mean / splat(width)
        inverse = splat(1.0) / simd.root(squares / splat(width) - mean * mean + splat(1e-5))
        for f in range(0, width, 2):
            u, v = (
                (load(source, f * BLOCK) - mean) * inverse,
                (load(source, (f + 1) * BLOCK) - mean) * inverse,
            )
            u, v = (
                u * splat(norm[0, f]) + splat(norm[1, f]),
                v * splat(norm[0, f + 1]) + splat(norm[1, f + 1]),
            )
            store(target, f // 2 * BLOCK, halves.pair(u, v))


@inline
def _gelu(x: Floats) -> Floats:
    """By the approximation through tanh, whose error is less than bfloat16's rounding."""
    power = x * (splat(-0.10294324) * x * x - splat(2.3022082))
    return x / (splat(1.0) + _exp2(simd.minimum(power, splat(100.0))))


@inline
def _exp2(x: Floats) -> Floats:
    """To one part in 10,000."""
    whole = simd.nearest(x)
    f = x - whole
    return simd.ldexp(
        ((splat(0.05500893) * f + splat(0.24221097)) * f + splat(0.69328293)) * f + splat(1.0), whole
    )
