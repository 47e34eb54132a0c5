"""A search's hits as rows that sort and filter, under a map of each query. browser/listing.js draws them."""

import json
import math
from itertools import islice
from typing import NamedTuple

import anywidget
import traitlets
from matplotlib.figure import SubFigure

from dedal.bio.alignment import Alignment
from dedal.bio.display import printable
from dedal.search.hits import Hits
from dedal.widgets import picture
from dedal.widgets.scripts import STYLE, script

HEADINGS = ("Query", "Target", "E-value", "Identity", "Pairs", "In the query", "In the target")
LANES = 5  # of hits under each query
GRADES = {1e-10: "#d55e00", 1e-3: "#e69f00", 1: "#56b4e9", math.inf: "#999999"}  # by the highest E-value
LEGEND = "Red: E ≤ 1e-10. Orange: E ≤ 0.001. Blue: E ≤ 1. Grey: above 1. The best hits at each place show."
PICTURED_QUERIES, PICTURED_ROWS = 8, 12


class Bar(NamedTuple):
    row: int
    start: int
    stop: int
    lane: int
    colour: str


class Track(NamedTuple):
    name: str
    length: int
    bars: list[Bar]


class Listing(anywidget.AnyWidget):
    """`order` is the rows that pass the filters, as they are sorted."""

    _esm, _css = script("listing.js"), STYLE

    _fixed = traitlets.Unicode().tag(sync=True)
    _view = traitlets.Unicode().tag(sync=True)
    words = traitlets.Unicode().tag(sync=True)  # each must be in the query's id or the target's
    evalue = traitlets.Float(None, allow_none=True).tag(sync=True)  # the highest that is shown
    sort: traitlets.List[int] = traitlets.List().tag(
        sync=True
    )  # a column, and 1 or -1; empty for the search's order
    value = traitlets.Int().tag(sync=True)  # the chosen row

    def __init__(self, results: list[Hits]):
        super().__init__()
        self._queries = [hits.query for hits in results]
        self._query_of = [k for k, hits in enumerate(results) for _ in hits]
        self.alignments = [alignment for hits in results for alignment in hits]
        self._keys = list(map(_key, self.alignments))
        self._texts = list(map(_texts, self._keys))
        self._fixed = json.dumps({"headings": HEADINGS, "rows": self._texts, "legend": LEGEND})
        self._arrange()

    @traitlets.observe("words", "evalue", "sort")
    def _arrange(self, change: object = None) -> None:
        words, most = self.words.casefold().split(), math.inf if self.evalue is None else self.evalue
        self.order = [
            k
            for k, (query, target, evalue, *_) in enumerate(self._keys)
            if evalue <= most and all(word in f"{query} {target}".casefold() for word in words)
        ]
        self.tracks = self._tracks(whole=not words and self.evalue is None)
        if self.sort:
            self.order.sort(key=lambda k: self._keys[k][self.sort[0]], reverse=self.sort[1] < 0)
        self._view = json.dumps({"order": self.order, "tracks": self.tracks})

    def _tracks(self, whole: bool) -> list[Track]:
        """Best first, each hit takes the highest lane that is free."""
        tracks = [Track(printable(query.id), len(query.sequence), []) for query in self._queries]
        taken = [[0] * LANES for _ in tracks]  # a bit for each residue
        for k in sorted(self.order, key=lambda k: self._keys[k].evalue):
            (start, stop), query = self._keys[k].in_query, self._query_of[k]
            residues = (1 << stop) - (1 << start)
            for lane in islice((lane for lane in range(LANES) if not taken[query][lane] & residues), 1):
                taken[query][lane] |= residues
                colour = next(colour for most, colour in GRADES.items() if self._keys[k].evalue <= most)
                tracks[query].bars.append(Bar(k, start, stop, lane, colour))
        return [track for track in tracks if whole or track.bars]

    def bands(self) -> list[picture.Band]:
        """The first queries, and the first rows with the chosen one."""
        tracks, first = self.tracks[:PICTURED_QUERIES], self.order[:PICTURED_ROWS]
        rows = first + [self.value] * (self.value in self.order[PICTURED_ROWS:])

        def draw_map(part: SubFigure) -> None:
            axes = part.add_axes((0.01, 0, 0.98, 1), xlim=(0, 1), ylim=(len(tracks), 0))
            axes.axis("off")
            for place, (name, length, bars) in enumerate(tracks):
                axes.text(0, place + 0.22, f"{name} ({length} aa)", parse_math=False)
                axes.barh(place + 0.31, 1, 0.04, color="black")
                for bar in bars:
                    left, width = bar.start / length, (bar.stop - bar.start) / length
                    edge = "black" if bar.row == self.value else "none"
                    axes.barh(
                        place + 0.43 + 0.11 * bar.lane, width, 0.08, left, color=bar.colour, edgecolor=edge
                    )

        def draw_rows(part: SubFigure) -> None:
            for line, (texts, bold) in enumerate(
                [(HEADINGS, True), *((self._texts[k], k == self.value) for k in rows)]
            ):
                for x, text in zip((0.01, 0.28, 0.6, 0.68, 0.75, 0.81, 0.9), texts, strict=True):
                    y, weight = 1 - (line + 0.8) / (len(rows) + 1), "bold" if bold else "normal"
                    part.text(
                        x, y, text, size=min(9, 380 / max(len(text), 1)), weight=weight, parse_math=False
                    )

        counts = (
            f"{len(tracks)} of {len(self._queries):,} queries, and {len(rows)} of {len(self._keys):,} rows."
        )
        filters = f" Ids with {self.words}." * bool(self.words) + f" E ≤ {self.evalue}." * (
            self.evalue is not None
        )
        return (
            [
                picture.Band(0.85 * len(tracks) + 0.01, draw_map),
                picture.Band(0.2 * len(rows) + 0.2, draw_rows),
                picture.words(f"{counts}{filters} {LEGEND}", colour="dimgrey"),
            ]
            if tracks
            else []
        )


class _Key(NamedTuple):
    query: str
    target: str
    evalue: float
    identity: float
    pairs: int
    in_query: tuple[int, int]
    in_target: tuple[int, int]


def _key(a: Alignment) -> _Key:
    query, target = ((part.start, part.stop) for part in a.span)
    return _Key(
        printable(a.query.id), printable(a.target.id), a.evalue, a.identity, len(a.pairs), query, target
    )


def _texts(key: _Key) -> list[str]:
    spans = (f"{start + 1}–{stop}" for start, stop in (key.in_query, key.in_target))
    return [key.query, key.target, f"{key.evalue:.2g}", f"{key.identity:.1%}", str(key.pairs), *spans]
