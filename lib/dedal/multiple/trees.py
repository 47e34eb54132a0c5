"""A tree of an alignment's rows."""

import math
import re
from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy

from dedal.bio.sequences import STANDARD, blosum62

CHANCE = -0.52  # BLOSUM62's mean for two unrelated residues
PER_SITE = 1.337  # Sonnhammer and Hollich's factor, from their distance to substitutions a site
FURTHEST = 5.0
ROWS_AT_ONCE = 2**9


def distances(letters: np.ndarray) -> np.ndarray:
    """Scoredist (Sonnhammer and Hollich 2005), condensed. It counts similar letters too."""
    codes = np.full(256, len(STANDARD))
    codes[np.frombuffer(STANDARD.encode(), np.uint8)] = np.arange(len(STANDARD))
    rows, table = codes[letters], np.pad(blosum62() - CHANCE, (0, 1)).astype(np.float32)
    present, own = (rows < len(STANDARD)).astype(np.float32), table.diagonal()[rows]
    found, filled = np.empty(math.comb(len(rows), 2)), 0
    for k in range(0, len(rows), ROWS_AT_ONCE):
        some = slice(k, k + ROWS_AT_ONCE)
        scores = sum(
            table[a][rows[some]] @ (rows[k:] == a).T.astype(np.float32) for a in range(len(STANDARD))
        )
        best = (own[some] @ present[k:].T + present[some] @ own[k:].T) / 2
        shares = np.clip(scores / np.maximum(best, 1), np.exp(-FURTHEST / PER_SITE), 1)
        later = shares[np.triu(np.ones(shares.shape, bool), 1)]
        found[filled : (filled := filled + len(later))] = PER_SITE * np.log(1 / later)
    return found


class Tree(NamedTuple):
    leaves: list[int]  # the rows. These are the first nodes, and each join makes the next
    joins: list[tuple[int, int, float]]  # two nodes, and the height of their parent

    @classmethod
    def of(cls, names: list[str], letters: np.ndarray) -> Tree:
        """By UPGMA. The rows are taken in sorted order, so that their given order settles no tie."""
        order = sorted(range(len(names)), key=lambda k: (letters[k].tobytes(), names[k]))
        merges = hierarchy.average(distances(letters[order])) if len(names) > 1 else ()
        return cls(order, [(int(a), int(b), float(distance / 2)) for a, b, distance, _ in merges])

    def order(self) -> list[int]:
        """The rows, as the Newick text has them."""
        below = {node: [row] for node, row in enumerate(self.leaves)}
        for node, (a, b, _) in enumerate(self.joins, len(self.leaves)):
            below[node] = below.pop(a) + below.pop(b)
        return below.popitem()[1]

    def newick(self, names: list[str]) -> str:
        nodes = {node: (_quoted(names[row]), 0.0) for node, row in enumerate(self.leaves)}
        for node, (a, b, top) in enumerate(self.joins, len(names)):
            branches = (f"{text}:{max(top - height, 0):.4f}" for text, height in (nodes.pop(a), nodes.pop(b)))
            nodes[node] = f"({','.join(branches)})", top
        ((text, _),) = nodes.values()
        return f"{text};\n" if self.joins else f"({text}:0);\n"


def _quoted(name: str) -> str:
    return "'" + name.replace("'", "''") + "'" if re.search(r"[][(),:;']", name) else name
