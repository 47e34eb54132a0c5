"""A table of a search's hits, which opens the chosen one."""

from collections.abc import Callable, Iterable

import ipywidgets as w

from dedal import formats
from dedal.pairwise.decoding import Decoded
from dedal.search.hits import Hits
from dedal.widgets import picture, scene
from dedal.widgets.controls import Choice, parameter_panels, side_of
from dedal.widgets.explorer import PairView
from dedal.widgets.listing import Listing
from dedal.widgets.pairs import Pair
from dedal.widgets.view import row


class HitTable(PairView):
    """A hit opens as the search aligned it. `model` is for aligning its pair afresh."""

    def __init__(self, results: Hits | Iterable[Hits], *, model: Choice = "base"):
        super().__init__(model, None)
        found = [results] if isinstance(results, Hits) else list(results)
        self._workings: list[Callable[[], Decoded] | None] = [
            one for hits in found for one in (*hits.workings, *[None] * (len(hits) - len(hits.workings)))
        ]
        self.table = Listing(found)
        self.afresh = w.Checkbox(description="Align this pair afresh", indent=False, layout={"width": "auto"})
        download = self.button("Download the rows", lambda: self.board.offer("hits.tsv", self.export("tsv")))
        self.box.children = [
            self.table,
            row(download, self.afresh, self.compare),
            self._sides,
            self.board,
            self._saving,
        ]
        self.watch(self._open_hit, self.table, self.afresh)
        self.table.observe(self._changed, "_view")
        if self._workings:
            self.guarded(self._open_hit)()
        else:
            self.box.children = [self.board]
            self.board.clear("There are no hits.")

    def export(self, kind: str) -> bytes:
        """As "tsv", the rows that pass the filters, in the table's order."""
        if kind == "tsv":
            return "".join(
                formats.render((self.table.alignments[k] for k in self.table.order), "tsv")
            ).encode()
        return super().export(kind)

    def _bands(self) -> list[picture.Band]:
        return self.table.bands() + super()._bands()

    def _open_hit(self) -> None:
        self._pair = None
        hit, working = self.table.alignments[self.table.value], self._workings[self.table.value]
        afresh = self.afresh.value = self.afresh.value or not working
        self._sides.layout.display = self.compare.layout.display = None if afresh else "none"
        pair = Pair(hit.query, hit.target).checked()
        if afresh or not working:
            return self._open(pair)
        decoded, settings = working(), f"temperature 1, as the search of {hit.trials:,} targets aligned it"
        side = side_of(hit, decoded, parameter_panels(decoded), settings)
        self.board.show(scene.Scene(hit.query, hit.target, [side]))
