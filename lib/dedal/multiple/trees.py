"""A tree of an alignment's rows."""

import re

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
    found = [np.zeros(0, np.float32)]
    for k in range(0, len(rows), ROWS_AT_ONCE):
        some = slice(k, k + ROWS_AT_ONCE)
        scores = sum(
            table[a][rows[some]] @ (rows[k:] == a).T.astype(np.float32) for a in range(len(STANDARD))
        )
        best = (own[some] @ present[k:].T + present[some] @ own[k:].T) / 2
        shares = np.clip(scores / np.maximum(best, 1), np.exp(-FURTHEST / PER_SITE), 1)
        found += [PER_SITE * np.log(1 / row[j + 1 :]) for j, row in enumerate(shares)]
    return np.concatenate(found)


def newick(names: list[str], letters: np.ndarray) -> str:
    """By UPGMA. The rows are taken in sorted order, so that their given order settles no tie."""
    order = sorted(range(len(names)), key=lambda k: (letters[k].tobytes(), names[k]))
    nodes = {node: (_quoted(names[k]), 0.0) for node, k in enumerate(order)}
    merges = hierarchy.average(distances(letters[order])) if len(names) > 1 else ()
    for node, (a, b, distance, _) in enumerate(merges, len(names)):
        children = nodes.pop(int(a)), nodes.pop(int(b))
        branches = (f"{text}:{max(distance / 2 - height, 0):.4f}" for text, height in children)
        nodes[node] = f"({','.join(branches)})", distance / 2
    ((text, _),) = nodes.values()
    return f"{text};\n" if len(names) > 1 else f"({text}:0);\n"


def _quoted(name: str) -> str:
    return "'" + name.replace("'", "''") + "'" if re.search(r"[][(),:;']", name) else name
