"""Targets that share exact words with a query. Pooled vectors can miss a fragment or a buried domain."""

from collections.abc import Iterator, Sequence

import numpy as np

from dedal.bio.words import SIZE, words
from dedal.dp.cpu.compiling import kernel
from dedal.search.sequences import Sequences

SLOTS = 2**19 - 1
BYTES_AT_ONCE = 2**20


def sharing(queries: Sequence[str], targets: Sequences) -> Iterator[np.ndarray]:
    """For each query, the targets that have any of its words, those with the most first.

    One pass over the text serves all the queries.
    """
    asked = [words(query) for query in queries]
    known, wanted = np.unique(np.concatenate(asked)), np.zeros(SLOTS, bool)
    wanted[known % SLOTS] = True
    found, kept = np.empty((BYTES_AT_ONCE + SIZE, 2), np.int64), []
    for start in range(0, len(targets.text), BYTES_AT_ONCE):
        some = found[: _scan(targets.text[start : start + BYTES_AT_ONCE + SIZE - 1], wanted, found)]
        places, met = some[np.isin(some[:, 1], known)].T
        owners = np.searchsorted(targets.text_starts, places + start, side="right") - 1
        kept.append(np.unique(owners * len(known) + np.searchsorted(known, met)))
    owners, met = np.divmod(np.unique(np.concatenate(kept)), max(len(known), 1))
    for own in asked:
        candidates, counts = np.unique(owners[np.isin(known, own)[met]], return_counts=True)
        yield candidates[np.argsort(-counts, kind="stable")]


@kernel
def _scan(text: np.ndarray, wanted: np.ndarray, found: np.ndarray) -> int:
    """Fills `found` with the place and the word wherever one may be wanted, and counts them."""
    word = count = 0
    for place in range(len(text)):
        word = (word << 5 | text[place] & 31) & (32**SIZE - 1)
        if wanted[word % SLOTS]:
            found[count, 0], found[count, 1] = place, word
            count += 1
    return count
