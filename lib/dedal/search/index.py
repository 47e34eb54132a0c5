"""`dedal.Index`: a database that is embedded once, and searched many times."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dedal.bio.fasta import stream_fasta
from dedal.bio.sequences import Record
from dedal.errors import DedalError
from dedal.model import checkpoint
from dedal.pairwise import scorers
from dedal.pairwise.jobs import Protein, as_records
from dedal.pairwise.scorers import Embedded, LearnedScorer
from dedal.runtime.progress import bar
from dedal.runtime.threads import in_order
from dedal.search import building, words
from dedal.search.aligning import HitAligner
from dedal.search.hits import Hits
from dedal.search.ranking import Ranked, Ranker
from dedal.search.storage import HEADER, Header

CANDIDATES = 1000
QUERY_RESIDUES = 2**13  # that share one pass over the vectors

Searcher = str | Path | LearnedScorer | None


class Ranking(NamedTuple):
    query: Record
    targets: np.ndarray  # positions in the index, best first
    evalues: np.ndarray


class Index:
    """Opens an index. `model` is needed only if the checkpoint that built it has moved."""

    def __init__(self, folder: str | Path, *, model: Searcher = None, esm: str | Path | None = None):
        self.folder = Path(folder).expanduser()
        self.header = Header.read(self.folder)
        if not self.header.stored or self.header.embedded < self.header.stored:
            raise DedalError(f"{folder}: unfinished; run the same `dedal index` again, and it will go on")
        self.ranker = Ranker(self.folder, self.header)
        self.sequences, self._model, self._esm = self.ranker.sequences, model, esm

    @classmethod
    def build(
        cls,
        proteins: str | Path | Iterable[Protein],
        folder: str | Path,
        *,
        model: Searcher = None,
        append: bool = False,
        skip_invalid: bool = False,
        esm: str | Path | None = None,
        progress: bool = True,
    ) -> Index:
        """From a FASTA file's name, or proteins. `model` defaults to the index's own, or else to "base"."""
        records: Iterable[Record]
        if isinstance(proteins, str | Path) and not str(proteins).lstrip().startswith(">"):
            records = stream_fasta(Path(proteins).expanduser(), skip_invalid=skip_invalid)
        else:
            records = as_records(proteins, "target")
        return cls._built(folder, records, model, esm, "append" if append else "extend", progress)

    @classmethod
    def rebuild(
        cls,
        folder: str | Path,
        *,
        model: Searcher = None,
        esm: str | Path | None = None,
        progress: bool = True,
    ) -> Index:
        """From the sequences that it keeps. The old index can be searched until the new one is whole."""
        Header.read(Path(folder).expanduser())
        return cls._built(folder, (), model, esm, "rebuild", progress)

    @classmethod
    def _built(
        cls,
        folder: str | Path,
        records: Iterable[Record],
        model: Searcher,
        esm: str | Path | None,
        how: str,
        progress: bool,
    ) -> Index:
        place = Path(folder).expanduser()
        model = model or (Header.read(place).model if (place / HEADER).exists() else "base")
        scorer = _scorer(model, esm)
        building.build(place, records, scorer, _name(model), how, progress)
        return cls(folder, model=scorer)

    def __len__(self) -> int:
        return len(self.sequences)

    def __repr__(self) -> str:
        sizes = f"{len(self):,} sequences, {self.sequences.residue_starts[-1]:,} residues"
        return f"<Index {self.folder}: {sizes}, model {self.header.model_id}>"

    @cached_property
    def scorer(self) -> LearnedScorer:
        scorer = _scorer(self._model or self.header.model, self._esm)
        if self.header.model_id not in (scorer.id, *scorer.model.refitted_from):
            raise DedalError(
                f"{self.folder}: it was built by the model {self.header.model_id}, not {scorer.id}; "
                "`dedal reindex` rebuilds it in place"
            )
        return scorer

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
        finish = HitAligner(self.scorer, self.ranker, evalue, max_hits, realign)
        return self._run(
            finish, queries, None if exhaustive else max(CANDIDATES, 2 * max_hits), evalue, progress
        )

    def rank(
        self, queries: Iterable[Protein] | Protein, *, exhaustive: bool = False, progress: bool = True
    ) -> Iterator[Ranking]:
        """Every target that was scored, without aligning any."""

        def finish(query: Record, x: Embedded, ranked: Ranked) -> Ranking:
            return Ranking(query, ranked.targets, ranked.evalues)

        return self._run(finish, queries, None if exhaustive else CANDIDATES, math.inf, progress)

    def _run[Result](
        self,
        finish: Callable[[Record, Embedded, Ranked], Result],
        queries: Iterable[Protein] | Protein,
        candidates: int | None,
        evalue: float,
        progress: bool,
    ) -> Iterator[Result]:
        records = as_records(queries, "query")

        def work(job: tuple[Record, Embedded, np.ndarray, np.ndarray]) -> Result:
            query, x, near, alike = job
            return finish(
                query,
                x,
                self.ranker.rank(self.scorer, x, np.union1d(near, alike[:candidates]), alike, evalue),
            )

        results = in_order(work, self._jobs(records, candidates), lambda job: len(job[0].sequence) / 8000)
        return iter(bar(results, "Searching", total=len(records), unit="query", disable=not progress))

    def _jobs(
        self, records: list[Record], candidates: int | None
    ) -> Iterator[tuple[Record, Embedded, np.ndarray, np.ndarray]]:
        batches = np.cumsum([len(record.sequence) for record in records]) // QUERY_RESIDUES
        for batch in (
            np.split(np.arange(len(records)), np.flatnonzero(np.diff(batches)) + 1) if records else ()
        ):
            some = [records[k] for k in batch]
            prepared = list(self.scorer.prepare_many(record.sequence for record in some))
            narrowed = candidates and candidates < len(self)
            near = (
                self.ranker.candidates(prepared, candidates or 0)
                if narrowed
                else repeat(self.ranker.everything())
            )
            alike = words.sharing([record.sequence for record in some], self.sequences)
            yield from zip(some, prepared, near, alike, strict=False)


def _scorer(model: str | Path | LearnedScorer, esm: str | Path | None) -> LearnedScorer:
    scorer = scorers.resolve(model, esm, None, None) if isinstance(model, str | Path) else model
    if not isinstance(scorer, LearnedScorer) or "search" not in scorer.model.params:
        raise DedalError(
            f"{model}: it can align, but was not trained to search; "
            f"use {', '.join(checkpoint.shipped_names())}, or a checkpoint of one of their recipes"
        )
    return scorer


def _name(model: str | Path | LearnedScorer) -> str:
    """By which the model can be found again from any folder."""
    if isinstance(model, LearnedScorer):
        return checkpoint.name_of(model.id)
    return model if model in checkpoint.shipped_names() else str(Path(model).expanduser().resolve())
