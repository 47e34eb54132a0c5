"""`dedal.Index`: a database that is embedded once, and searched many times."""

import sys
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from dedal.bio.sequences import Record
from dedal.errors import DedalError
from dedal.model import checkpoint
from dedal.pairwise.scorers import Embedded, LearnedScorer
from dedal.search.codes import Codec
from dedal.search.database import Database, Effort, Proteins, Search, Searcher, records_of, searcher
from dedal.search.prefilter import Prefilter
from dedal.search.ranking import Ranker
from dedal.search.storage import HEADER, Header, Snapshot, StoredCodes


class Index(Database):
    """Opens an index. `model` is needed only if the checkpoint that built it has moved."""

    def __init__(self, folder: str | Path, *, model: Searcher = None, esm: str | Path | None = None):
        self.folder = Path(folder).expanduser()
        self.header = header = Header.read(self.folder)
        if not header.embedded:
            raise DedalError(f"{folder}: unfinished; run the same `dedal index` again, and it will go on")
        self._files = Snapshot(self.folder, header)
        self.sequences = self._files.sequences().first(header.embedded)
        self._model, self._esm = model or header.model, esm
        self._scans = not header.codec
        if self._scans:
            _tell(f"{folder}: it is of an earlier format, and searched slowly until you run `dedal reindex`")
        if header.embedded < header.stored:
            _tell(
                f"{folder}: only its first {len(self):,} of {header.stored:,} sequences are ready to search"
            )

    @classmethod
    def build(
        cls,
        proteins: Proteins,
        folder: str | Path,
        *,
        model: Searcher = None,
        append: bool = False,
        skip_invalid: bool = False,
        esm: str | Path | None = None,
        progress: bool = True,
    ) -> Index:
        """From a FASTA file's name, or proteins. `model` defaults to the index's own, or else to "base"."""
        records = records_of(proteins, skip_invalid)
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
        """Repairs it, or moves it to another model. The old one works until the new one is whole."""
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
        scorer = searcher(model, esm)
        from dedal.search import building  # it needs JAX, and a search does not

        building.build(place, records, scorer, _name(model), how, progress)
        return cls(folder, model=scorer)

    def __repr__(self) -> str:
        return f"<Index {self.folder}: {self._sizes}, model {self.header.model_id}>"

    @cached_property
    def ranker(self) -> Ranker:
        if self._scans:
            return super().ranker
        codec = Codec.of(self.scorer.model)
        if codec.id != self.header.codec:
            raise DedalError(
                f"{self.folder}: it was built by the model {self.header.model_id}, not {self.scorer.id}; "
                "`dedal reindex` rebuilds it in place"
            )
        return Ranker(self.scorer, codec, self.sequences, StoredCodes(self._files, self.sequences, codec))

    @cached_property
    def prefilter(self) -> Prefilter:
        return Prefilter(self._files, self.sequences, self.ranker.codec)

    def _searches(self, queries: list[Embedded], alike: list[np.ndarray], effort: Effort) -> Iterator[Search]:
        if self._scans:
            yield from super()._searches(queries, alike, effort)
            return
        near: Iterable[np.ndarray] = [self.ranker.everything()] * len(queries)
        if not effort.exhaustive and effort.candidates < len(self):
            near = self.prefilter.candidates(queries, effort.candidates)
        for x, some, sharing in zip(queries, near, alike, strict=True):
            targets = np.union1d(some, sharing[: effort.candidates])
            yield partial(self.ranker.rank, x, targets, sharing, effort.evalue, effort.max_hits)


def _tell(notice: str) -> None:
    print(notice, file=sys.stderr)


def _name(model: str | Path | LearnedScorer) -> str:
    """By which the model can be found again from any folder."""
    if isinstance(model, LearnedScorer):
        return checkpoint.name_of(model.id)
    return model if model in checkpoint.shipped_names() else str(Path(model).expanduser().resolve())
