"""`dedal.Database`: proteins that are searched as they are, with no index."""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dedal.bio.fasta import stream_fasta
from dedal.bio.sequences import MAX_LENGTH, Record
from dedal.errors import DedalError
from dedal.model import checkpoint
from dedal.pairwise import scorers
from dedal.pairwise.jobs import Protein, as_records
from dedal.pairwise.scorers import Embedded, LearnedScorer
from dedal.runtime.progress import bar
from dedal.runtime.threads import in_order
from dedal.search import scanning, words
from dedal.search.aligning import HitAligner
from dedal.search.codes import Codec
from dedal.search.hits import Hits
from dedal.search.kept import KeptCodes
from dedal.search.ranking import Ranked, Ranker
from dedal.search.sequences import Sequences, without_repeats, write

CANDIDATES = 1000
QUERY_RESIDUES = 2**13  # that share one pass over the database
ROUND = 2**13  # residues of candidates that are embedded at once
PATIENCE = 6 * ROUND  # and that may go by with no hit before a search gives up

type Searcher = str | Path | LearnedScorer | None
type Proteins = str | Path | Iterable[Protein]
type Search = Callable[[], Ranked]  # of one query


class Ranking(NamedTuple):
    query: Record
    targets: np.ndarray  # positions in the database, best first
    evalues: np.ndarray


class Effort(NamedTuple):
    exhaustive: bool
    evalue: float
    max_hits: int | None
    progress: bool

    @property
    def candidates(self) -> int:
        return max(CANDIDATES, 2 * (self.max_hits or 0))


class Database:
    """From a FASTA file's name, or proteins. A search embeds only the most promising, and keeps those."""

    _scans = True

    def __init__(
        self,
        proteins: Proteins,
        *,
        model: Searcher = None,
        skip_invalid: bool = False,
        esm: str | Path | None = None,
    ):
        text, starts = io.BytesIO(), [io.BytesIO() for _ in range(3)]
        if not write(records_of(proteins, skip_invalid), [0, 0, 0], text, *starts):
            raise DedalError("there are no sequences to search in")
        self.sequences = Sequences(
            np.frombuffer(text.getbuffer(), np.uint8),
            *(np.append(0, np.frombuffer(ends.getbuffer(), "<i8")) for ends in starts),
        )
        self._model, self._esm = model or "base", esm

    def __len__(self) -> int:
        return len(self.sequences)

    def __repr__(self) -> str:
        return f"<Database: {self._sizes}, model {self.scorer.id}>"

    @property
    def _sizes(self) -> str:
        return f"{len(self):,} sequences, {self.sequences.residue_starts[-1]:,} residues"

    @cached_property
    def scorer(self) -> LearnedScorer:
        return searcher(self._model, self._esm)

    @cached_property
    def ranker(self) -> Ranker:
        codec = Codec.of(self.scorer.model)
        return Ranker(self.scorer, codec, self.sequences, KeptCodes(self.scorer, codec, self.sequences))

    def search(
        self,
        queries: Iterable[Protein] | Protein,
        *,
        evalue: float = 10.0,
        max_hits: int = 100,
        exhaustive: bool = False,
        realign: bool = False,
        progress: bool = True,
    ) -> Iterator[Hits]:
        """Each query's hits, in order and as they are ready. `realign` aligns them as `Aligner` would."""
        if not evalue > 0 or max_hits < 1:
            raise DedalError(f"evalue must be above 0 and max_hits at least 1, not {evalue} and {max_hits}")
        finish = HitAligner(self.ranker, evalue, max_hits, realign)
        return self._run(finish, queries, Effort(exhaustive, evalue, max_hits, progress))

    def rank(
        self, queries: Iterable[Protein] | Protein, *, exhaustive: bool = False, progress: bool = True
    ) -> Iterator[Ranking]:
        """Every target that was scored, without aligning any."""

        def finish(query: Record, x: Embedded, ranked: Ranked) -> Ranking:
            return Ranking(query, ranked.targets, ranked.evalues)

        return self._run(finish, queries, Effort(exhaustive, math.inf, None, progress))

    def _run[Result](
        self,
        finish: Callable[[Record, Embedded, Ranked], Result],
        queries: Iterable[Protein] | Protein,
        effort: Effort,
    ) -> Iterator[Result]:
        records = as_records(queries, "query")
        prepare = partial(self.ranker.scorer.prepare, with_profile=self._scans)

        def jobs() -> Iterator[tuple[Record, Embedded, Search]]:
            batches = np.cumsum([len(record.sequence) for record in records]) // QUERY_RESIDUES
            for batch in np.unique(batches):
                some = [records[k] for k in np.flatnonzero(batches == batch)]
                asked = [record.sequence for record in some]
                prepared = list(in_order(prepare, asked, lambda sequence: len(sequence) / MAX_LENGTH))
                alike = list(words.sharing(asked, self.sequences))
                yield from zip(some, prepared, self._searches(prepared, alike, effort), strict=True)

        results = in_order(
            lambda job: finish(*job[:2], job[2]()), jobs(), lambda job: len(job[0].sequence) / 8000
        )
        return iter(bar(results, "Searching", total=len(records), unit="query", disable=not effort.progress))

    def _searches(self, queries: list[Embedded], alike: list[np.ndarray], effort: Effort) -> Iterator[Search]:
        return (partial(self._scan, x, some, effort) for x, some in zip(queries, alike, strict=True))

    def _scan(self, x: Embedded, alike: np.ndarray, effort: Effort) -> Ranked:
        """Goes down the shortlist until it has enough hits, or they have stopped coming."""
        order, telling, parts = self.ranker.everything(), min(effort.evalue, 1.0), []
        if not effort.exhaustive:
            assert x.profile
            contained = self.ranker.contained(x, alike[: effort.candidates])
            exact = [
                k
                for k, bits in contained.items()
                if len(self) * 2.0**-bits <= min(effort.evalue, len(self) / 2)
            ]
            exact.sort(key=lambda k: -contained[k])
            listed = scanning.shortlist(x.profile, self.sequences, effort.candidates)
            order = without_repeats(np.append(np.array(exact, int), listed))
        hits = barren = 0
        with bar(None, "Candidates", unit=" targets", leave=False, disable=not effort.progress) as shown:
            for some in self.sequences.batches(order, ROUND):
                parts.append(self.ranker.rank(x, some, alike, effort.evalue))
                shown.update(len(some))
                found = int((parts[-1].evalues <= telling).sum())
                # One giant must not end the search.
                spent = self.sequences.lengths(some).clip(max=ROUND).sum()
                hits, barren = hits + found, 0 if found else barren + int(spent)
                if not effort.exhaustive and (hits >= (effort.max_hits or math.inf) or barren >= PATIENCE):
                    break
        return Ranked.of(parts)


def records_of(proteins: Proteins, skip_invalid: bool) -> Iterable[Record]:
    if isinstance(proteins, str | Path) and not str(proteins).lstrip().startswith(">"):
        return stream_fasta(Path(proteins).expanduser(), skip_invalid=skip_invalid)
    return as_records(proteins, "target")


def searcher(model: str | Path | LearnedScorer, esm: str | Path | None) -> LearnedScorer:
    scorer = scorers.resolve(model, esm, None, None) if isinstance(model, str | Path) else model
    if not isinstance(scorer, LearnedScorer) or "search" not in scorer.model.params:
        raise DedalError(
            f"{model}: it can align, but was not trained to search; "
            f"use {', '.join(checkpoint.shipped_names())}, or a checkpoint of one of their recipes"
        )
    return scorer
