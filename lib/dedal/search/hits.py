"""A query's hits, and the forms in which they are written."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from dedal import formats
from dedal.bio import cigar
from dedal.bio.alignment import Alignment
from dedal.bio.display import printable
from dedal.bio.sequences import Record
from dedal.runtime.files import write_text

if TYPE_CHECKING:
    import pandas

    from dedal.pairwise.decoding import Decoded

Format = Literal["blast", "a3m", "text", "tsv", "fasta", "json"]
BLAST = "qseqid sseqid pident length mismatch gapopen qstart qend sstart send evalue bitscore".split()  # noqa: SIM905


@dataclass(frozen=True)
class Hits:
    query: Record
    alignments: list[Alignment]  # best target first, with each target's rows together
    # For each alignment, what computes again the S, O, E and posteriors that it was read from.
    workings: Sequence[Callable[[], Decoded]] = field(default=(), compare=False)

    def __reduce__(self) -> tuple[type[Hits], tuple[Record, list[Alignment]]]:
        return Hits, (self.query, self.alignments)  # another process cannot use this one's index

    def __iter__(self) -> Iterator[Alignment]:
        return iter(self.alignments)

    def __len__(self) -> int:
        return len(self.alignments)

    def __getitem__(self, rank: int) -> Alignment:
        return self.alignments[rank]

    def __repr__(self) -> str:
        return self.blast() or f"{printable(self.query.id)}: no hits"

    def to_frame(self) -> pandas.DataFrame:
        """BLAST's columns, then the probability and the CIGAR."""
        import pandas

        rows = [(*_blast_row(a), a.probability, a.cigar) for a in self]
        return pandas.DataFrame(rows, columns=[*BLAST, "probability", "cigar"])

    def blast(self) -> str:
        def name(text: str) -> str:
            text = formats.as_text(text)
            return f"'{text}" if text.startswith("#") else text  # or the line would be read as a comment

        line = "{}\t{}\t{:.3f}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{:.2e}\t{:.1f}\n"
        return "".join(line.format(name(q), name(t), *rest) for q, t, *rest in map(_blast_row, self))

    def a3m(self) -> str:
        """The query, then each hit along it: lower case is an insertion."""
        records = [(self.query.id, self.query.sequence)]
        for a in self:
            query, target = a.span
            row = "".join(y.lower() if x == "-" else y for x, y in zip(*a.rows, strict=True))
            name = f"{a.target.id}/{target.start + 1}-{target.stop} evalue={a.evalue:.2e}"
            records.append((name, "-" * query.start + row + "-" * (len(self.query.sequence) - query.stop)))
        return "".join(f">{printable(name)}\n{row}\n" for name, row in records)


def render(results: Iterable[Hits], format: Format) -> Iterator[str]:
    if format == "blast":
        return map(Hits.blast, results)
    if format == "a3m":
        return map(Hits.a3m, results)
    return formats.render((alignment for hits in results for alignment in hits), format)


def saved_as_a3m(results: Iterable[Hits], folder: Path) -> Iterator[Hits]:
    """Passes the results on. A file's name has its query's number, since ids may repeat, and its id."""
    for number, hits in enumerate(results, 1):
        write_text(folder / f"{number}_{re.sub(r'[^A-Za-z0-9.-]', '_', hits.query.id)[:80]}.a3m", hits.a3m())
        yield hits


def _blast_row(a: Alignment) -> tuple[str, str, *tuple[float, ...]]:
    (query, target), columns, identity = a.span, a.columns, a.identity
    mismatches = len(a.pairs) - int(np.rint(identity * len(columns)))
    gaps = sum(letter != "M" for _, letter in cigar.runs(cigar.compress(columns)))
    ends = query.start + 1, query.stop, target.start + 1, target.stop
    return a.query.id, a.target.id, 100 * identity, len(columns), mismatches, gaps, *ends, a.evalue, a.bits
