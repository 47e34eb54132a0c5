"""How the kernels read each form of `dedal.dp.forms`, a row at a time.

`begin` is called once a pair, then `row` for consecutive rows from a multiple of PANEL.
"""

from typing import NamedTuple, Protocol

import numpy as np

from dedal.dp.cpu import simd
from dedal.dp.cpu.compiling import compiled_methods, inline
from dedal.dp.cpu.simd import LANES, Floats, Pointer, address, load, splat, store

PANEL = 16  # rows of a low-rank product computed at once
TILE = 2 * LANES  # and its columns


class Row(Protocol):
    def at(self, j: int, m: int, fill: float) -> Floats: ...


class Source(Protocol):
    def row(self, b: int, i: int, n: int, m: int) -> Row: ...


class Cells(Source, Protocol):
    """A source of S, O or E."""

    def begin(self, b: int, m: int) -> None: ...


@compiled_methods
class Stored(NamedTuple):
    values: Pointer

    def at(self, j: int, m: int, fill: float) -> Floats:
        return simd.load_until(self.values, j, m, fill)


@compiled_methods
class _Flat(NamedTuple):
    value: Floats

    def at(self, j: int, m: int, fill: float) -> Floats:
        return self.value


@compiled_methods
class _Crossed(NamedTuple):
    x: Floats
    y: Pointer
    best_only: bool

    def at(self, j: int, m: int, fill: float) -> Floats:
        y = simd.load_until(self.y, j, m, fill)
        return simd.maximum(self.x, y) if self.best_only else self.x + y


@compiled_methods
class Dense(NamedTuple):
    values: np.ndarray

    def begin(self, b: int, m: int) -> None:
        pass

    def row(self, b: int, i: int, n: int, m: int) -> Row:
        return Stored(address(self.values, (b, i, 0)))


@compiled_methods
class Constant(NamedTuple):
    value: np.ndarray

    def begin(self, b: int, m: int) -> None:
        pass

    def row(self, b: int, i: int, n: int, m: int) -> Row:
        return _Flat(splat(self.value[b]))


@compiled_methods
class Free(NamedTuple):
    """The ends of a local alignment: zero, known at compile time, so that it costs nothing."""

    unused: bool = True

    def row(self, b: int, i: int, n: int, m: int) -> Row:
        return _Flat(splat(-0.0))


@compiled_methods
class Overhangs(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    best_only: bool

    def row(self, b: int, i: int, n: int, m: int) -> Row:
        return _Crossed(splat(self.x[b, i]), address(self.y, (b, 0)), self.best_only)


@compiled_methods
class Lookup(NamedTuple):
    matrix: np.ndarray
    x: np.ndarray
    y: np.ndarray
    profile: np.ndarray  # scratch: each letter's scores along y

    def begin(self, b: int, m: int) -> None:
        # The extra row, and any code outside the matrix, read as NaN.
        for letter in range(self.matrix.shape[1] + 1):
            self.profile[letter, 0] = np.inf  # not filled yet

    def row(self, b: int, i: int, n: int, m: int) -> Row:
        letters, others = self.matrix.shape[1:]
        letter = self.x[b, i] if 0 <= self.x[b, i] < letters else letters
        scores = address(self.profile, (letter, 0))
        if scores[0] == np.inf:
            codes, entries = address(self.y, (b, 0)), address(self.matrix, (b, letter, 0))
            for j in range(m):
                scores[j] = (
                    entries[codes[j]] if letter < letters and 0 <= codes[j] < others else np.float32(np.nan)
                )
        return Stored(scores)


@compiled_methods
class LowRank(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    softplus: bool
    tiles: np.ndarray  # scratch: y as [m / TILE, rank, TILE]
    panel: np.ndarray  # scratch: [PANEL, m]

    def begin(self, b: int, m: int) -> None:
        rank = self.y.shape[2]
        whole = rank - rank % LANES
        for j in range(0, m, LANES):
            if j + LANES <= m:
                for r in range(0, whole, LANES):
                    block = address(self.tiles, (j // TILE, r, j % TILE))
                    simd.transpose(address(self.y, (b, j, r)), rank, block, TILE)
            for r in range(whole if j + LANES <= m else 0, rank):
                column = address(self.tiles, (j // TILE, r, j % TILE))
                for k in range(LANES):
                    column[k] = self.y[b, j + k, r] if j + k < m else 0

    def row(self, b: int, i: int, n: int, m: int) -> Row:
        if i % PANEL == 0:
            for j in range(0, m, TILE if simd.is_one_register() else LANES):
                for k in range(0, min(PANEL, n - i), 4):
                    _multiply_tile(self, b, i + k, n - 1, j)
        return Stored(address(self.panel, (i % PANEL, 0)))


@inline
def _multiply_tile(form: LowRank, b: int, i: int, last: int, j: int) -> None:
    """Four rows by two registers or more: eight sums hide the latency of each, and sixteen would spill."""
    x0, x1 = address(form.x, (b, i, 0)), address(form.x, (b, min(i + 1, last), 0))
    x2, x3 = address(form.x, (b, min(i + 2, last), 0)), address(form.x, (b, min(i + 3, last), 0))
    y = address(form.tiles, (j // TILE, 0, j % TILE))
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0.0)
    for r in range(form.x.shape[2]):
        left = load(y, r * TILE)
        right = load(y, r * TILE + LANES) if simd.is_one_register() else left
        a0, b0 = a0 + splat(x0[r]) * left, b0 + splat(x0[r]) * right
        a1, b1 = a1 + splat(x1[r]) * left, b1 + splat(x1[r]) * right
        a2, b2 = a2 + splat(x2[r]) * left, b2 + splat(x2[r]) * right
        a3, b3 = a3 + splat(x3[r]) * left, b3 + splat(x3[r]) * right
    _store_products(form, i, j, a0, b0)
    _store_products(form, i + 1, j, a1, b1)
    _store_products(form, i + 2, j, a2, b2)
    _store_products(form, i + 3, j, a3, b3)


@inline
def _store_products(form: LowRank, i: int, j: int, left: Floats, right: Floats) -> None:
    if form.softplus:
        left, right = simd.softplus(left), simd.softplus(right)
    row = address(form.panel, (i % PANEL, j))
    store(row, 0, left)
    if simd.is_one_register():  # otherwise the compiler drops all the work on the right
        store(row, LANES, right)
