"""Aligning proteins with a trained model or a fixed matrix."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, get_args

import numpy as np

from dedal import scorers
from dedal.alignment import Alignment
from dedal.decoding import USUAL, Decoded, Reading, spelt_out
from dedal.dp.cpu import THREADS
from dedal.dp.problem import Mode
from dedal.errors import DedalError
from dedal.jobs import Job, Protein, as_record, as_records
from dedal.model.head import Task
from dedal.progress import bar
from dedal.sequences import MAX_CELLS, Record
from dedal.store import FeatureStore


class Aligner:
    """`model` is a shipped model's name, a checkpoint folder, or a matrix's name such as "BLOSUM62".

    `esm` is a local folder with ESM-2's weights. The gap penalties are for a matrix only.
    """

    def __init__(
        self,
        model: str | Path | scorers.Scorer = "base",
        *,
        mode: Mode = "local",
        esm: str | Path | None = None,
        gap_open: float | None = None,
        gap_extend: float | None = None,
    ):
        if mode not in get_args(Mode):
            raise DedalError(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}")
        self.mode = mode
        self.scorer = (
            scorers.resolve(model, esm, gap_open, gap_extend) if isinstance(model, str | Path) else model
        )

    @property
    def id(self) -> str:
        return self.scorer.id

    def __repr__(self) -> str:
        return f"<Aligner {self.id}, {self.mode}>"

    def align(self, query: Protein, target: Protein) -> Alignment:
        return self._align(*self._prepare(query, target))

    def align_many(
        self,
        queries: Iterable[Protein],
        targets: Iterable[Protein],
        *,
        paired: bool = False,
        progress: bool = True,
    ) -> Iterator[Alignment]:
        """Every query against every target, or the k-th against the k-th, in order and as they are ready."""
        records = as_records(queries, "query")
        job = Job(records, records if targets is queries else as_records(targets, "target"), paired)
        return iter(bar(self._stream(job), "Aligning", total=len(job), unit="pair", disable=not progress))

    def embed(self, sequences: Iterable[Protein]) -> list[np.ndarray]:
        """For each sequence, a row for each residue: what S, O and E are computed from."""
        records = as_records(sequences, "sequence")
        return [self.scorer.embed(r.sequence) for r in bar(records, "Embedding")]

    def parameters(self, x: Protein, y: Protein, task: Task = "alignment") -> tuple[np.ndarray, ...]:
        """S, O and E, each [len(x), len(y)]. Those of "homology" give an alignment's `score`."""
        if task not in get_args(Task):
            raise DedalError(f"task must be one of {', '.join(get_args(Task))}, not {task!r}")
        *_, of_x, of_y = self._prepare(x, y)
        return tuple(spelt_out(self.scorer.matrices(of_x, of_y, task)))

    def _prepare(self, query: Protein, target: Protein) -> tuple[Record, Record, Any, Any]:
        ((x, y),) = Job([as_record(query, "query")], [as_record(target, "target")], paired=True)
        prepare = cache(self.scorer.prepare)
        return x, y, prepare(x.sequence), prepare(y.sequence)

    def _stream(self, job: Job) -> Iterator[Alignment]:
        """This thread embeds while the others align, with a bounded number of cells under way."""
        waiting: deque[tuple[Future[Alignment], int]] = deque()
        with (
            closing(FeatureStore(self.scorer.prepare, job.uses())) as store,
            ThreadPoolExecutor(THREADS) as pool,
        ):
            for query, target in job:
                cells = len(query.sequence) * len(target.sequence)
                while waiting and (
                    waiting[0][0].done()
                    or len(waiting) > 4 * THREADS
                    or cells + sum(size for _, size in waiting) > MAX_CELLS // 8
                ):
                    yield waiting.popleft()[0].result()
                features = store.take(query.sequence), store.take(target.sequence)
                waiting.append((pool.submit(self._align, query, target, *features), cells))
            yield from (future.result() for future, _ in waiting)

    def _align(self, query: Record, target: Record, x: Any, y: Any) -> Alignment:
        return self.explain(query, target, x, y)[0]

    def explain(
        self, query: Record, target: Record, x: Any, y: Any, reading: Reading = USUAL
    ) -> tuple[Alignment, Decoded]:
        """An alignment and what it was read from. x and y are what the scorer prepared from the two."""
        # Equation 1 is not symmetric, so each pair goes through in one order: the shorter first.
        if (len(query.sequence), query.sequence) > (len(target.sequence), target.sequence):
            alignment, decoded = self.explain(target, query, y, x, reading)
            return alignment.mirrored(), decoded._replace(transposed=True)
        verdict, decoded = self.scorer.judge(x, y, self.mode), self.scorer.decode(x, y, self.mode, reading)
        return Alignment(
            query, target, decoded.pairs, decoded.confidence, *verdict, self.id, self.mode
        ), decoded


def align(query: Protein, target: Protein, *, model: str | Path = "base", mode: Mode = "local") -> Alignment:
    """Aligns two proteins. A named model is loaded on the first call, and kept."""
    # A folder's contents can change between calls.
    load = Aligner if Path(model).expanduser().is_dir() else _named
    return Aligner(load(model).scorer, mode=mode).align(query, target)


_named = cache(Aligner)
