"""What each kind of search costs: the scan, a first query, a batch, and a larger database."""

import math
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

from dedal.bio.sequences import STANDARD, Record
from dedal.evaluation import peers, search
from dedal.experiments.speed.interfaces import command
from dedal.experiments.speed.timing import race
from dedal.pairwise.scorers import LearnedScorer
from dedal.runtime.caches import cache_folder
from dedal.runtime.threads import THREADS, in_order
from dedal.search import prefilter, scanning, words
from dedal.search.database import CANDIDATES, Database
from dedal.search.index import Index

# Round figures: sequences and residues.
DATABASES = {"Swiss-Prot": (5.7e5, 2.1e8), "UniRef50": (6.5e7, 1.9e10)}


def scan(scorer: LearnedScorer, queries: list[str], targets: list[str]) -> pd.DataFrame:
    """Billions of cells a second, on all cores. The peers, where installed, have constant gaps."""
    plain = [target for target in targets if set(target) <= set(STANDARD)]
    ours, others, rows = Database(plain, model=scorer).sequences, _scanners(plain), []
    for query in queries:
        profile = scorer.prepare(query, with_profile=True).profile
        assert profile
        runners = {name: partial(other, query) for name, other in others.items()}
        times = race({"ours": partial(scanning.first_pass, profile, ours), **runners}, 2)
        cells = len(query) * ours.residue_starts[-1] / 1e9
        rows.append({"query's residues": len(query), **{name: cells / t for name, t in times.items()}})
    return pd.DataFrame(rows)


def _scanners(targets: list[str]) -> dict[str, Callable[[str], object]]:
    found: dict[str, Callable[[str], object]] = {}
    with suppress(ImportError):
        import pyopal

        database = pyopal.Database(targets)
        found["pyopal"] = lambda query: list(
            pyopal.align(
                query, database, "BLOSUM62", gap_open=12, overflow="simple", algorithm="sw", threads=THREADS
            )
        )
    with suppress(ImportError):
        import parasail

        def striped(query: str, some: list[str]) -> list[int]:
            profile = parasail.profile_create_8(query, parasail.blosum62)
            return [parasail.sw_striped_profile_8(profile, target, 12, 1).score for target in some]

        shares = [targets[k::THREADS] for k in range(THREADS)]
        found["parasail"] = lambda query: list(in_order(partial(striped, query), shares))
    return found


def from_nothing(scorer: LearnedScorer, queries: list[Record], targets: list[Record]) -> float:
    """Mean seconds to rank the targets with no index, and none embedded yet."""
    times = []
    for query in queries:
        with TemporaryDirectory() as place, patch.dict(os.environ, DEDAL_CACHE=place):
            database, began = Database(targets, model=scorer), time.perf_counter()
            list(database.rank([query], progress=False))
            times.append(time.perf_counter() - began)
    return float(np.mean(times))


def first_queries(model: str, queries: list[str], targets: list[str]) -> pd.DataFrame:
    """`dedal search` of a FASTA file in a new process: with no target embedded yet, and then again."""
    rows = []
    with TemporaryDirectory() as place:
        one, many = Path(place) / "query.fasta", Path(place) / "database.fasta"
        many.write_text("".join(f">{k}\n{target}\n" for k, target in enumerate(targets)))
        for k, query in enumerate(queries):
            one.write_text(f">query\n{query}\n")
            with patch.dict(
                os.environ,
                DEDAL_CACHE=f"{place}/cache{k}",
                JAX_COMPILATION_CACHE_DIR=str(cache_folder() / "xla"),
            ):
                first, again = (command("search", one, many, "--model", model) for _ in range(2))
            rows.append((len(targets), len(query), *first, again[0]))
    return pd.DataFrame(rows, columns=["targets", "query's residues", "seconds", "MB", "seconds, again"])


def batch(index: Index, queries: list[Record]) -> pd.DataFrame:
    """Seconds a query. Each row includes the one above."""
    jobs = {
        "embedding the query": lambda: list(index.scorer.prepare_many(query.sequence for query in queries)),
        "the defaults": lambda: list(index.search(queries, progress=False)),
        "100 hits aligned": lambda: list(index.search(queries, evalue=np.inf, progress=False)),
    }
    return pd.DataFrame(
        [(name, seconds / len(queries)) for name, seconds in race(jobs, 1).items()],
        columns=["with", "seconds a query"],
    )


def enlarged(index: Index, others: list[str], count: int, folder: Path) -> Index:
    """A copy, filled up to `count` distinct sequences with the shortest of `others`, which embed soonest."""
    if not folder.exists():
        shutil.copytree(index.folder, folder)
    new = sorted(set(others) - {record.sequence for record in index.sequences}, key=lambda s: (len(s), s))
    return Index.build(new[: max(count - len(index), 0)], folder, model=index.scorer, append=True)


def larger(benchmark: search.Benchmark, index: Index) -> pd.DataFrame:
    """Beside the peers, and with the share of the vectors that a query would read in Swiss-Prot."""
    share = prefilter.READ / math.sqrt(_vectors(*DATABASES["Swiss-Prot"]))

    def ours(read: float) -> list[np.ndarray]:
        with patch.object(prefilter, "READ", read):
            return [ranking.targets for ranking in index.rank(benchmark.queries)]

    methods: dict[str, search.Method] = {
        search.INDEXED: partial(ours, prefilter.READ),
        f"ours, reading {share:.0%} of the vectors": partial(
            ours, share * math.sqrt(index.sequences.vector_starts[-1])
        ),
    }
    with peers.prepared(list(index.sequences)) as tools:
        methods |= {name: partial(tool, benchmark.queries) for name, tool in tools.items()}
        return search.timed(benchmark, methods).assign(targets=len(index))


def bytes_a_residue(index: Index) -> float:
    return sum(path.stat().st_size for path in index.folder.iterdir()) / int(
        index.sequences.residue_starts[-1]
    )


def on_paper(index: Index, queries: list[Record], proteins: list[str]) -> pd.DataFrame:
    """From indexing some whole proteins, and from the parts of a search that grow with the database."""
    with TemporaryDirectory() as place:
        began = time.perf_counter()
        size = bytes_a_residue(Index.build(proteins, place, model=index.scorer, progress=False))
        rate = sum(map(len, proteins)) / (time.perf_counter() - began)
    asked, held = [query.sequence for query in queries], index.sequences
    prepared = list(index.scorer.prepare_many(asked))
    jobs = {
        "all": lambda: list(index.search(queries, progress=False)),
        "words": lambda: list(words.sharing(asked, held)),
        "vectors": lambda: list(index.prefilter.candidates(prepared, CANDIDATES)),
    }
    times = {name: seconds / len(queries) for name, seconds in race(jobs, 1).items()}
    read = min(held.vector_starts[-1], prefilter.READ * math.sqrt(index.header.clustered or math.inf))
    rows = []
    for name, (count, residues) in DATABASES.items():
        seconds = times["all"] + times["words"] * residues / held.residue_starts[-1]
        seconds += times["vectors"] * prefilter.READ * math.sqrt(_vectors(count, residues)) / read
        rows.append((name, residues, size, residues * size / 1e9, residues / rate / 3600, seconds))
    columns = [
        "database, extrapolated",
        "residues",
        "bytes a residue",
        "GB",
        "hours to index",
        "seconds a query",
    ]
    return pd.DataFrame(rows, columns=columns)


def _vectors(count: float, residues: float) -> float:
    return count + residues / 64
