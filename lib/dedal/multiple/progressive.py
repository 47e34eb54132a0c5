"""From posteriors to columns: up a guide tree, and then again for each of its branches."""

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from dedal.multiple import chains
from dedal.multiple.posteriors import Posteriors


def columns(posteriors: Posteriors) -> np.ndarray:
    """Each residue's column, for the greatest expected number of right pairs."""
    owners, count, cells = posteriors.owners, len(posteriors.accuracies), posteriors.cells
    places = np.arange(len(owners)) - posteriors.starts[owners]
    shares = weights(posteriors.accuracies)[owners]

    def join(first: np.ndarray, second: np.ndarray) -> None:
        """Each is true for some sequences, whose columns among themselves stay."""
        a, b = sorted((np.flatnonzero(side[owners]) for side in (first, second)), key=len)
        i, j = _closed_up(places[a]), _closed_up(places[b])
        between, n, m = cells[a][:, b].tocoo(), i.max() + 1, j.max() + 1
        each = between.data * shares[a[between.row]] * shares[b[between.col]]
        earnings = sparse.coo_array((each, (i[between.row], j[between.col])), (n, m))
        left, right = interleaved(chains.heaviest(earnings), int(m))
        places[a], places[b] = left[i], right[j]

    groups = list(np.eye(count, dtype=bool))
    for a, b, *_ in hierarchy.average(squareform(1 - posteriors.accuracies, checks=False)).astype(int):
        join(groups[a], groups[b])
        groups.append(groups[a] | groups[b])
    for group in reversed(groups[:-2] if count > 2 else []):
        join(group, ~group)
    return places


def weights(accuracies: np.ndarray) -> np.ndarray:
    """Close relatives share one vote."""
    return 1 / (accuracies**8).sum(axis=1)


def _closed_up(places: np.ndarray) -> np.ndarray:
    """Without the columns that are empty."""
    return (np.cumsum(np.bincount(places) > 0) - 1)[places]


def interleaved(partners: np.ndarray, m: int) -> tuple[np.ndarray, np.ndarray]:
    """The new place of each column of the two alignments that `partners` joins."""
    paired, alone = partners >= 0, np.ones(m, bool)
    alone[partners[paired]] = False
    latest = np.maximum.accumulate(partners)
    left = np.arange(len(partners)) + np.append(0, alone.cumsum())[latest + 1]
    right = np.empty(m, int)
    right[partners[paired]] = left[paired]
    right[alone] = np.setdiff1d(np.arange(len(partners) + alone.sum()), left)
    return left, right
