"""What a shipped model must pass: never below PFASUM60 on any kind of pair, and honest column confidence."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from dedal.bio.families import Family, Reference
from dedal.bio.pairing import identity
from dedal.data import synthetic
from dedal.data.examples import Example
from dedal.evaluation import measures

IDENTITIES: list[float] = [0, 10, 15, 20, 30, 40, 60, 80, 101]
LENGTHS = [0, 75, 150, 250, 512, 1024, np.inf]
MOST_CALIBRATION_ERROR = 0.05
FLANKED, CLOSE = "with flanks", "close"
CLOSE_IDENTITY, CLOSE_PER_FAMILY = 0.6, 3


def flanked(references: list[Reference], count: int) -> list[Reference]:
    """Some of the pairs, with a piece of a protein from another group at each end of both sequences."""
    rng, donors, found = np.random.default_rng(0), {r.query: r.group for r in references}, []
    for k in rng.permutation(len(references))[:count]:
        r = references[k]
        flanks = (
            synthetic.foreign_flanks(sequence, r.group, donors, rng) for sequence in (r.query, r.target)
        )
        e = Example("flanked", r.group, r.query, r.target, r.pairs, True).flanked(*flanks)
        found.append(replace(r, query=e.x, target=e.y, pairs=e.pairs))
    return found


def close(families: list[Family]) -> list[Reference]:
    """A few pairs of each family, at the identities that the benchmarks lack."""
    rng, found = np.random.default_rng(0), []
    for family in families:
        pairs = [r for r in family.references() if identity(r.query, r.target, r.pairs) >= CLOSE_IDENTITY]
        found += [pairs[k] for k in rng.permutation(len(pairs))[:CLOSE_PER_FAMILY]]
    return found


def by_bin(scores: pd.DataFrame) -> pd.DataFrame:
    """Mean F1 of "ours" and "PFASUM60", from the rows that `alignment.score` gives for all the sets."""

    def binned(values: pd.Series, edges: list[float], unit: str) -> pd.Series:
        names = [
            f"{low}–{min(high, 100) if unit else high}{unit}".replace("–inf", "+")
            for low, high in pairwise(edges)
        ]
        return pd.cut(values, edges, right=False, labels=names)

    scores = scores[scores.method.isin(["ours", "PFASUM60"])].reset_index(drop=True)
    bare = scores[scores.set != FLANKED]
    bins = {
        "identity": binned(100 * bare.identity, IDENTITIES, "%"),
        "length": binned(bare.longest[bare.set != CLOSE], LENGTHS, ""),
        "flanks": scores.set[scores.set == FLANKED],
    }
    rows = [
        (kind, name, len(part) // 2, *part.groupby("method").f1.mean()[["ours", "PFASUM60"]])
        for kind, labels in bins.items()
        for name, part in scores.groupby(labels, observed=True)
    ]
    table = pd.DataFrame(rows, columns=["by", "bin", "pairs", "ours", "PFASUM60"])
    return table.assign(passed=table.ours >= table.PFASUM60)


def confidence(scores: pd.DataFrame) -> pd.DataFrame:
    """The reliability of our columns' confidence, in ten bins: in each set, and in all of them together."""
    ours = scores[(scores.method == "ours") & (scores.set != CLOSE)]  # those would flatter the total
    tables = []
    for name, part in [("all", ours), *ours.groupby("set", sort=False)]:
        claimed, right = np.concatenate(part["columns"].tolist()).T
        tables.append(measures.reliability(claimed, right, np.ones(len(right))).assign(set=name))
    return pd.concat(tables, ignore_index=True)


def calibration(reliability: pd.DataFrame) -> pd.DataFrame:
    rows = [(name, measures.calibration_error(part)) for name, part in reliability.groupby("set", sort=False)]
    table = pd.DataFrame(rows, columns=["set", "error"])
    return table.assign(passed=table.error < MOST_CALIBRATION_ERROR)
