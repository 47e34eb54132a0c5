"""Scoring a search: its sensitivity on SCOP40, and whether its E-values hold."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from dedal.bio import pairing
from dedal.bio.families import Reference
from dedal.bio.sequences import Record
from dedal.data import pfam, scop, splits, synthetic
from dedal.data.manifests import locate, manifest
from dedal.evaluation import peers, sensitivity
from dedal.pairwise.aligner import Aligner
from dedal.runtime.threads import in_order
from dedal.search import scanning
from dedal.search.aligning import HitAligner
from dedal.search.database import Database, Ranking
from dedal.search.index import Index

THRESHOLDS = (10, 1, 0.1, 0.01)
INDEXED, DIRECT = "ours, with an index", "ours, no index, targets kept"


@dataclass(frozen=True)
class Benchmark:
    domains: dict[str, scop.Domain]
    query_ids: list[str]
    doubtful: frozenset[str] = frozenset()  # domains that are plainly homologous to another fold

    @classmethod
    def scop40(cls) -> Benchmark:
        """Foldseek's queries that lie in the test folds, against every domain."""
        domains = scop.domains()
        held_out = splits.scop_domains("test")
        distinct = scop.distinct()
        doubtful = frozenset(name for name, domain in domains.items() if domain.sequence not in distinct)
        return cls(domains, [name for name in _published("Foldseek").index if name in held_out], doubtful)

    @classmethod
    def sample(cls, families: int = 24, members: int = 3) -> Benchmark:
        """A few bundled domains, for checking the wiring. A clan stands for both superfamily and fold."""
        held_out = [f for f in pfam.families("sample") if splits.split_of(f.clan) == "test"][:families]
        domains = {
            m: scop.Domain(f.sequence(m), f.clan, f.clan, f.name)
            for f in held_out
            for m in list(f.rows)[:members]
        }
        return cls(domains, list(domains)[:: 4 * members])

    @property
    def targets(self) -> list[Record]:
        return [Record(name, domain.sequence) for name, domain in self.domains.items()]

    @property
    def queries(self) -> list[Record]:
        return [Record(name, self.domains[name].sequence) for name in self.query_ids]

    @cached_property
    def kinship(self) -> np.ndarray:
        return sensitivity.kinship(
            [self.domains[name] for name in self.query_ids], list(self.domains.values())
        )

    def sensitivity(self, orders: Iterable[np.ndarray]) -> dict[str, float]:
        """From each query's targets, as positions, best first. Those past our own are skipped."""
        each = zip(self.kinship, orders, strict=True)
        found = [sensitivity.up_to_first_error(kin, order[order < len(kin)]) for kin, order in each]
        return pd.DataFrame(found, columns=sensitivity.LEVELS).mean().to_dict()

    def published(self) -> pd.DataFrame:
        means = {
            name: _published(name).loc[self.query_ids].mean() for name in manifest("scop40_searches").files
        }
        return pd.DataFrame(means).T.rename_axis("method").reset_index()


def _published(method: str) -> pd.DataFrame:
    table = pd.read_csv(locate("scop40_searches", method), sep="\t", index_col="NAME")
    return table[["FAM", "SFAM", "FOLD"]].set_axis(sensitivity.LEVELS, axis=1)


type Method = Callable[[], list[np.ndarray]]  # gives each query's targets, best first


def timed(benchmark: Benchmark, methods: dict[str, Method]) -> pd.DataFrame:
    rows = []
    for name, method in methods.items():
        began = time.perf_counter()
        orders = method()
        seconds = (time.perf_counter() - began) / len(orders)
        rows.append({"method": name, **benchmark.sensitivity(orders), "seconds a query": seconds})
    return pd.DataFrame(rows)


def compare(benchmark: Benchmark, index: Index, others: bool) -> tuple[pd.DataFrame, list[Ranking]]:
    """Each method's sensitivity and time, with the query's embedding counted; and the index's rankings."""
    queries, scorer, ranked = benchmark.queries, index.scorer, list[Ranking]()
    direct = Database(benchmark.targets, model=scorer)
    direct.ranker = index.ranker  # which holds the codes that it would make and keep

    def indexed() -> list[np.ndarray]:
        ranked.extend(index.rank(queries))
        return [ranking.targets for ranking in ranked]

    def by_profile(query: Record) -> np.ndarray:
        profile = scorer.prepare(query.sequence, with_profile=True).profile
        assert profile
        return scanning.shortlist(profile, direct.sequences, 200)

    for database in index, direct:
        list(database.search(queries[:1]))  # compiles
    methods: dict[str, Method] = {
        INDEXED: indexed,
        DIRECT: lambda: [ranking.targets for ranking in direct.rank(queries)],
    }
    if others:
        methods["ours, the profile alone"] = lambda: list(in_order(by_profile, queries))
        with peers.prepared(benchmark.targets) as tools:
            table = timed(benchmark, methods | {name: partial(tool, queries) for name, tool in tools.items()})
        return table, ranked
    return timed(benchmark, methods), ranked


def from_the_index(index: Index, references: list[Reference]) -> pd.DataFrame:
    """The mean F1 of a hit's alignment, by default and with `realign`. The index must hold each target."""
    ranker, prepare = index.ranker, cache(index.scorer.prepare)
    places = {record.sequence: k for k, record in enumerate(index.sequences)}

    def f1(r: Reference) -> tuple[float, float]:
        query, x, target = Record("", r.query), prepare(r.query), np.array([places[r.target]])
        hit = HitAligner(ranker, np.inf, 1, False)(query, x, ranker.rank(x, target, target))[0]
        afresh, _ = next(Aligner(index.scorer).explain(query, hit.target, x, prepare(r.target)))
        return pairing.f1(hit.pairs, r.pairs), pairing.f1(afresh.pairs, r.pairs)

    means = np.mean(list(in_order(f1, references)), axis=0)
    return pd.DataFrame(
        {"aligned": ["from the index", "with --realign"], "pairs": len(references), "F1": means}
    )


def false_hits(
    benchmark: Benchmark, index: Index, decoys: int, ranked: list[Ranking] | None = None
) -> pd.DataFrame:
    """The mean number a query at each E-value: from other folds, and for decoys from anywhere.

    Doubtful domains are neither queries nor false hits. `ranked` saves searching again.
    """
    rng = np.random.default_rng(0)
    sure = np.flatnonzero([name not in benchmark.doubtful for name in benchmark.query_ids])
    false = (benchmark.kinship == sensitivity.UNRELATED) & [
        n not in benchmark.doubtful for n in benchmark.domains
    ]
    chosen, ranked = rng.permutation(sure)[:decoys], ranked or list(index.rank(benchmark.queries))
    real = [benchmark.domains[benchmark.query_ids[k]].sequence for k in chosen]

    def shuffled(sequence: str) -> str:
        return "".join(rng.permutation(list(sequence)))

    def unrelated(found: Iterable[Ranking], asked: np.ndarray) -> list[np.ndarray]:
        return [r.evalues[false[k, r.targets]] for r, k in zip(found, asked, strict=True)]

    with_runs = index.rank([synthetic.with_run(sequence, rng) for sequence in real])
    long = [shuffled("".join(rng.choice(real, 12))) for _ in range(1 + decoys // 10)]
    evalues = {
        "test folds": unrelated((ranked[k] for k in sure), sure),
        "the same, with a low-complexity run": unrelated(with_runs, chosen),
        "shuffled": [r.evalues for r in index.rank(list(map(shuffled, real)))],
        "shuffled, twelve times as long": [r.evalues for r in index.rank(long)],
    }
    rows = [
        {
            "queries": name,
            "number": len(each),
            **{f"E ≤ {t}": np.mean([(e <= t).sum() for e in each]) for t in THRESHOLDS},
        }
        for name, each in evalues.items()
    ]
    return pd.DataFrame(rows)


def planted(benchmark: Benchmark, count: int) -> tuple[list[Record], pd.DataFrame]:
    """Targets to append, and the query that should find each.

    They are mutants of queries, and their relatives in the middle of a protein of five unrelated domains.
    """
    rng, domains, rows = np.random.default_rng(0), list(benchmark.domains.values()), []

    def buried(sequence: str, kin: np.ndarray) -> str:
        others = [domains[k].sequence for k in rng.choice(np.flatnonzero(kin == sensitivity.UNRELATED), 4)]
        return "".join([*others[:2], sequence, *others[2:]])

    for k in rng.permutation(len(benchmark.query_ids))[:count]:
        query, kin = benchmark.domains[benchmark.query_ids[k]].sequence, benchmark.kinship[k]
        relatives = [domains[j].sequence for j in np.flatnonzero(kin == sensitivity.FAMILY)]
        relative = str(rng.choice([sequence for sequence in relatives if sequence != query] or relatives))
        mutant, long = synthetic.mutate(query, 0.05, 1, rng)[0], buried(relative, kin)
        rows += [
            ("a mutant", query, mutant),
            ("a mutant, in a long target", query, buried(mutant, kin)),
            ("a relative", query, relative),
            ("a relative, in a long target", query, long),
            ("a relative, both in long proteins", buried(query, kin), long),
        ]
    table = pd.DataFrame(rows, columns=["planted", "query", "target"])
    return [Record(f"planted{k}", sequence) for k, sequence in enumerate(table.target.unique())], table


def recovery(index: Index, table: pd.DataFrame) -> pd.DataFrame:
    """The share of planted targets that are among the first 100, with an E-value of at most 1."""
    queries = table["query"].unique().tolist()
    found = {
        query: {index.sequences[k].sequence for k in r.targets[r.evalues <= 1][:100]}
        for query, r in zip(queries, index.rank(queries), strict=True)
    }
    hit = [target in found[query] for query, target in zip(table["query"], table.target, strict=True)]
    return (
        table.assign(found=hit)
        .groupby("planted", sort=False)
        .found.agg(number="size", found="mean")
        .reset_index()
    )
