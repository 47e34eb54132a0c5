"""Scoring aligners on reference alignments, beside other methods' published results."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from dedal.bio import cigar, pairing
from dedal.bio.families import Reference, read_families
from dedal.bio.pairing import identity, to_partners
from dedal.bio.sequences import Record, clean
from dedal.data import benchmarks, pfam, splits
from dedal.data.manifests import locate
from dedal.errors import DedalError
from dedal.evaluation import measures
from dedal.model.embedding import Embedder
from dedal.pairwise.aligner import Aligner
from dedal.pairwise.scorers import LearnedScorer
from dedal.training.cache import EmbeddingCache

DEDAL_LIMIT = 511  # the released DEDAL is wrong on longer sequences
PAIRS_PER_FAMILY = 200
KEY = ["set", "group", "query", "target"]

Sets = Mapping[str, list[Reference]]


def test_sets() -> dict[str, list[Reference]]:
    sets = {name: benchmarks.references(name) for name in benchmarks.MANIFEST_OF}
    return sets | {"SCOP test folds": splits.scop_references("test")}


def sample_set() -> dict[str, list[Reference]]:
    """One pair from each of a few bundled families: enough to check the wiring, and no more."""
    families = [family for family in pfam.families("sample") if splits.split_of(family.clan) == "test"]
    return {"sample": [next(family.references()) for family in families[:12]]}


def own_set(path: Path, most: int = PAIRS_PER_FAMILY) -> dict[str, list[Reference]]:
    """The pairs in a user's alignments. A family with more than `most` gives a fixed draw of them."""
    references, rng = [], np.random.default_rng(0)
    for family in read_families(path):
        members = [member for member in family.rows if family.sequence(member)]
        for member in members:
            clean(family.sequence(member), f"{path}, family {family.name}, row {member!r}")
        count = len(members) * (len(members) - 1) // 2
        for k in np.sort(rng.choice(count, min(count, most), replace=False)).tolist():
            later = (1 + math.isqrt(1 + 8 * k)) // 2  # the k-th pair, without listing them all
            references.append(family.reference(members[k - later * (later - 1) // 2], members[later]))
    if references := [reference for reference in references if len(reference.pairs)]:
        return {path.name: references}
    raise DedalError(f"{path}: no two rows of one family have a column in common")


def aligner(model: str) -> Aligner:
    """Reads ESM-2's states from the embedding cache, for the sequences that it happens to hold."""
    found = Aligner(model)
    scorer = found.scorer
    if (
        isinstance(scorer, LearnedScorer)
        and isinstance(scorer.states, Embedder)
        and "encoder" not in scorer.model.params
    ):
        scorer.states = EmbeddingCache(scorer.states).__getitem__
    return found


def contamination(aligner: Aligner) -> str:
    """For a caption. The paper's recipe, known by its one S, may train on the benchmarks' families."""
    model = getattr(aligner.scorer, "model", None)
    return (
        " (contaminated: trained without the leak filter)"
        if model and not model.config.head.separate_homology
        else ""
    )


def _keys(sets: Sets) -> pd.DataFrame:
    rows = [
        (name, r.group, r.query_id, r.target_id, r) for name, references in sets.items() for r in references
    ]
    table = pd.DataFrame(rows, columns=[*KEY, "reference"])
    return table.assign(
        longest=[max(len(r.query), len(r.target)) for r in table.reference],
        identity=[identity(r.query, r.target, r.pairs) for r in table.reference],
    )


def score(aligner: Aligner, method: str, sets: Sets) -> pd.DataFrame:
    """Each pair's F1, aligned as `dedal align --paired` aligns it.

    `columns` has a row for each predicted pair of residues: its confidence, and whether it is right.
    """
    table, rows = _keys(sets), []
    queries = [Record(r.query_id, r.query) for r in table.reference]
    targets = [Record(r.target_id, r.target) for r in table.reference]
    for a, r in zip(aligner.align_many(queries, targets, paired=True), table.reference, strict=True):
        right = to_partners(r.pairs, len(r.query))[a.pairs[:, 0]] == a.pairs[:, 1]
        counts = int(right.sum()), len(a.pairs), len(r.pairs)
        rows.append(
            (method, measures.pooled(*counts)["F1"], *counts, np.stack([a.confidence, right], axis=1))
        )
    found = pd.DataFrame(rows, columns=["method", "f1", "correct", "predicted", "known", "columns"])
    return table.drop(columns="reference").join(found)


def pooled(scores: pd.DataFrame) -> pd.DataFrame:
    """The paper's equation 6 for each method, from the rows that `score` gives."""
    sums = scores.groupby("method", sort=False)[["correct", "predicted", "known"]].sum()
    return pd.DataFrame([{"method": method, **measures.pooled(*row)} for method, row in sums.iterrows()])


def published(sets: Sets) -> pd.DataFrame:
    """The same for DEDAL, PEbA and vcMSA, from their alignments; for EBA, from its precision and recall."""
    keys, tables = _keys(sets), []
    for method in ("DEDAL", "PEbA", "vcMSA"):
        rows = pd.read_csv(locate("published", method), sep="\t", keep_default_na=False).query(
            "status == 'ok'"
        )
        paths = {}
        for row in rows.to_dict("records"):
            pairs = cigar.to_pairs(row["cigar"], int(row["start1"]), int(row["start2"]))
            paths[row["set"], row["case"], row["id1"], row["id2"]] = pairs
            paths[row["set"], row["case"], row["id2"], row["id1"]] = pairs[:, ::-1]
        table = keys[keys.set.isin(rows.set)]
        found = (paths[key] for key in table[KEY].itertuples(index=False, name=None))
        table = table.assign(
            method=method, f1=[pairing.f1(p, r.pairs) for p, r in zip(found, table.reference, strict=True)]
        )
        tables.append(table[table.longest <= DEDAL_LIMIT] if method == "DEDAL" else table)
    for name in ("Malidup", "Malisam"):
        rows = pd.read_csv(locate("published", name), sep="\t").query("method == 'EBA'").set_index("pair")
        f1 = (2 * rows.precision * rows.recall / (rows.precision + rows.recall)).fillna(0)
        table = keys[keys.set == name]
        tables.append(table.assign(method="EBA", f1=f1.loc[table.group].to_numpy()))
    return pd.concat(tables).drop(columns="reference")


def summarize(scores: pd.DataFrame) -> pd.DataFrame:
    """Mean F1 with a 95% interval over families. BAliBASE's pairs past 511 residues are set apart."""
    long = scores.set.isin(["RV11", "RV12"]) & (scores.longest > DEDAL_LIMIT)
    scores = scores.assign(set=scores.set.where(~long, scores.set + f", past {DEDAL_LIMIT}"))
    rows = [
        (*key, len(part), part.f1.mean(), *measures.bootstrap_interval(part.f1, part.group))
        for key, part in scores.groupby(["set", "method"], sort=False)
    ]
    return pd.DataFrame(rows, columns=["set", "method", "pairs", "f1", "low", "high"])


def advantage(scores: pd.DataFrame, method: str) -> pd.DataFrame:
    """How far `method` is ahead of each other one on the same pairs, with an interval over families."""
    ours = scores[scores.method == method].set_index(KEY).f1
    others = scores[scores.method != method].set_index(KEY)
    return summarize(others.assign(f1=ours.loc[others.index] - others.f1).reset_index())
