"""Proteins labelled by family, and two ways to split them."""

from pathlib import Path

import numpy as np
import pandas as pd

from dedal import dp
from dedal.bio.fasta import placed_entries
from dedal.bio.sequences import clean, letter_codes
from dedal.data import pfam
from dedal.errors import DedalError
from dedal.model.head import Residues
from dedal.pairwise.scorers import resolve
from dedal.runtime.files import read_lines
from dedal.runtime.progress import bar
from dedal.runtime.threads import in_order

TRAINING_SHARE = 0.4
CLUSTER_IDENTITY = 0.5


def read(path: Path) -> pd.DataFrame:
    """The columns id, family and sequence, from FASTA whose headers are `>id family`."""
    rows = []
    for header, text, where, aligned in placed_entries(read_lines(path), str(path)):
        words = header.split()
        if len(words) < 2:
            raise DedalError(f"{where}: it has no label; write each header as >id family")
        rows.append((*words[:2], clean(text, where, aligned), " ".join(words[1:])))
    table = pd.DataFrame(rows, columns=["id", "family", "sequence", "phrase"])
    for family, phrases in table.pop("phrase").groupby(table.family):
        counts = phrases.value_counts()
        # Descriptions differ from protein to protein, and the names of families recur.
        if len(counts) > 1 and counts.median() > 1:
            raise DedalError(
                f"{path}: {counts.index[0]!r} and {counts.index[1]!r} would both be the family {family!r}, "
                "which is a header's second word; join a name's words with _, or remove what follows it"
            )
    if (table.family.value_counts() >= 4).sum() < 2:
        raise DedalError(
            f"{path}: two families need at least 4 proteins each; a header's second word is its family"
        )
    return table


def sample(families: int) -> pd.DataFrame:
    """Bundled domains, for checking the wiring."""
    rows = [(m, f.name, f.sequence(m)) for f in list(pfam.families("sample"))[:families] for m in f.rows]
    return pd.DataFrame(rows, columns=["id", "family", "sequence"])


def thinned(table: pd.DataFrame, most: int | None, seed: int) -> pd.DataFrame:
    """About `most` proteins, with each family's share kept."""
    if not most or most >= len(table):
        return table
    shuffled = table.sample(frac=1, random_state=seed).groupby("family")
    kept = shuffled.cumcount() < np.maximum(shuffled.family.transform("size") * most / len(table), 4)
    return table[kept.sort_index()].reset_index(drop=True)


def clusters(table: pd.DataFrame) -> np.ndarray:
    """Longest first, each protein joins its family's closest representative, or becomes one.

    It joins if their BLOSUM62 alignment has identical pairs for half of its residues.
    """
    matrix, found = resolve("BLOSUM62", None, None, None).matrix, np.arange(len(table))  # type: ignore[union-attr]

    def cluster(family: pd.Series) -> None:
        ordered = family.iloc[np.argsort(-family.str.len().to_numpy(), kind="stable")]
        letters = np.maximum(Residues.of(ordered.tolist(), len(ordered.iloc[0])).letters, 0)
        lengths, leaders = ordered.str.len().to_numpy(), [0]
        for k in range(1, len(ordered)):
            x, y = np.tile(letter_codes(ordered.iloc[k]), (len(leaders), 1)), letters[leaders]
            sizes = np.stack([np.full(len(y), lengths[k]), lengths[leaders]], axis=1)
            partners = np.asarray(dp.best_path(dp.Lookup(matrix, x, y), 11, 1, sizes, backend="cpu")[1])
            same = ((np.take_along_axis(y, partners, axis=1) == x) & (partners >= 0)).mean(axis=1)
            if same.max() >= CLUSTER_IDENTITY:
                found[ordered.index[k]] = ordered.index[leaders[same.argmax()]]
            else:
                leaders.append(k)

    families = [family for _, family in table.groupby("family").sequence]
    list(bar(in_order(cluster, families), "Clustering", total=len(families)))
    return found


def split(families: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """True for training: whole groups, as near 40% of each family as they allow. A lone group trains."""
    rng, training = np.random.default_rng(seed), np.zeros(len(families), bool)
    for family in np.unique(families):
        names, sizes = np.unique(groups[families == family], return_counts=True)
        order = rng.permutation(len(names))
        shares = np.cumsum(sizes[order])[: max(len(names) - 1, 1)] / sizes.sum()
        training |= np.isin(groups, names[order[: 1 + abs(shares - TRAINING_SHARE).argmin()]])
    return training
