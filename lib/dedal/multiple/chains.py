"""The alignment that earns the most, when gaps are free and few cells earn anything.

Two alignments with long flanks have far too many cells for a table of them all.
"""

import numpy as np
from scipy import sparse

from dedal.dp.cpu.compiling import kernel


def heaviest(earnings: sparse.coo_array) -> np.ndarray:
    """Each row's column, or -1. A cell that is listed twice earns both."""
    cells = earnings.tocsr()
    starts, columns = cells.indptr.astype(np.int64), cells.indices.astype(np.int64)
    totals = np.append(cells.data, 0.0)  # the last stands for the empty chain
    previous = np.full(cells.nnz, -1)
    _link(starts, columns, totals, previous, np.full(cells.shape[1] + 1, -1))
    chain, cell = [], totals.argmax() if totals.any() else -1
    while cell >= 0:
        chain.append(cell)
        cell = previous[cell]
    partners = np.full(cells.shape[0], -1)
    partners[starts.searchsorted(chain, "right") - 1] = columns[chain]
    return partners


@kernel
def _link(
    starts: np.ndarray, columns: np.ndarray, totals: np.ndarray, previous: np.ndarray, ends: np.ndarray
) -> None:
    """Adds to each cell the best chain before it. `ends` is a Fenwick tree of the best cells by column."""
    for row in range(len(starts) - 1):
        for cell in range(starts[row], starts[row + 1]):
            run = columns[cell]
            while run:
                if totals[ends[run]] > totals[previous[cell]]:
                    previous[cell] = ends[run]
                run &= run - 1
            totals[cell] += totals[previous[cell]]
        for cell in range(starts[row], starts[row + 1]):
            run = columns[cell] + 1
            while run < len(ends):
                if totals[cell] > totals[ends[run]]:
                    ends[run] = cell
                run += run & -run
