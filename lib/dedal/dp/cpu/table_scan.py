"""Soft local scores of one query against many targets, where each row of S is a sum of a table's rows."""

import math
from typing import NamedTuple, cast

import numpy as np

from dedal.dp.cpu import kernels, memory, sources
from dedal.dp.cpu.compiling import compiled_methods
from dedal.dp.cpu.semirings import Quick, Semiring, Soft
from dedal.dp.cpu.simd import LANES, address, load, splat, store
from dedal.dp.cpu.sources import Row, Stored

STRIDE = 2 * LANES  # columns that are summed at once


class Terms(NamedTuple):
    """For each residue of the targets, end to end. Either may have one row, which then serves for all."""

    rows: np.ndarray  # [residues, terms]: which of the table's
    weights: np.ndarray  # [residues, terms]


class Table:
    """`values` is [rows, n], and O and E are [n] or scalars: all lie along the query."""

    def __init__(self, values: np.ndarray, O: np.ndarray | float, E: np.ndarray | float, tau: float):
        self._n, self._scale = values.shape[1], float(np.float32(1 / (tau * math.log(2))))
        self._values = memory.scratch(len(values), -(-self._n // STRIDE) * STRIDE)
        self._values[:, : self._n], self._values[:, self._n :] = values, 0
        self._gaps = O, E

    def scores(self, terms: Terms, lengths: np.ndarray) -> np.ndarray:
        width, count = self._values.shape[1], len(lengths)
        rows, weights = np.ascontiguousarray(terms.rows, np.uint16), np.ascontiguousarray(terms.weights, "f")
        S = _Summed(self._values, rows, weights, np.cumsum(lengths) - lengths, memory.scratch(width))
        sizes, free = np.stack([lengths, np.full(count, self._n)], axis=1), sources.Free()
        O, E = (
            _Along(np.array(gap, "f")) if np.ndim(gap) else sources.Constant(np.full(count, gap, "f"))
            for gap in self._gaps
        )
        inputs = kernels.Inputs(S, O, E, free, free, np.zeros(count, "f"), sizes)
        state, ends = (
            memory.scratch(2 * kernels.STATES * width),
            memory.scratch(2 * LANES * lengths.max(initial=1)),
        )
        scores = np.full(count, np.nan, np.float32)

        def fill(ring: Semiring, pairs: np.ndarray) -> None:
            if len(pairs):  # or it would be compiled for nothing
                kernels.score(ring, inputs, pairs, state, ends, scores)

        fill(cast(Semiring, Quick(self._scale)), np.arange(count))
        fill(Soft(self._scale), np.flatnonzero(np.isnan(scores)))
        return scores


@compiled_methods
class _Along(NamedTuple):
    values: np.ndarray

    def begin(self, b: int, m: int) -> None:
        pass

    def row(self, b: int, i: int, n: int, m: int) -> Row:
        return Stored(address(self.values, (0,)))


@compiled_methods
class _Summed(NamedTuple):
    table: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    starts: np.ndarray
    sums: np.ndarray  # scratch

    def begin(self, b: int, m: int) -> None:
        pass

    def row(self, b: int, i: int, n: int, m: int) -> Row:
        rows = address(self.rows, (min(self.starts[b] + i, len(self.rows) - 1), 0))
        weights = address(self.weights, (min(self.starts[b] + i, len(self.weights) - 1), 0))
        sums = address(self.sums, (0,))
        for j in range(0, m, STRIDE):
            left = right = splat(0.0)
            for k in range(self.rows.shape[1]):
                values, weight = address(self.table, (rows[k], j)), splat(weights[k])
                left, right = left + weight * load(values, 0), right + weight * load(values, LANES)
            store(sums, j, left)
            store(sums, j + LANES, right)
        return Stored(sums)
