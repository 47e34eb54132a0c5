"""From posteriors to columns: up a guide tree, and then again for each of its branches."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from dedal.dp import single
from dedal.multiple.posteriors import Posteriors


def columns(posteriors: Posteriors) -> np.ndarray:
    """Each residue's column, for the greatest expected number of right pairs."""
    owners, count, cells = posteriors.owners, len(posteriors.accuracies), posteriors.cells
    places = np.arange(len(owners)) - posteriors.starts[owners]
    if count < 2:
        return places
    shares = weights(posteriors.accuracies)

    def join(first: np.ndarray, second: np.ndarray) -> None:
        """Each is true for some sequences, whose columns among themselves stay."""
        a, b = np.flatnonzero(first[owners]), np.flatnonzero(second[owners])
        i, j = (np.unique(places[side], return_inverse=True)[1] for side in (a, b))
        between, n, m = cells[a][:, b].tocoo(), i.max() + 1, j.max() + 1
        each = between.data * shares[owners[a]][between.row] * shares[owners[b]][between.col]
        earnings = np.bincount(i[between.row] * m + j[between.col], each, n * m).reshape(n, m)
        left, right = interleaved(path(earnings), int(m))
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


def path(earnings: np.ndarray) -> np.ndarray:
    """Each row's column, or -1."""
    return single.best_path(earnings[None], 0.0, 0.0)[1]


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
