"""A multiple alignment, which opens any two of its rows."""

import ipywidgets as w

from dedal.bio.pairing import aligned_pairs, ungapped
from dedal.errors import DedalError
from dedal.multiple.alignment import MultipleAlignment
from dedal.pairwise.jobs import as_record
from dedal.widgets import picture
from dedal.widgets.controls import Choice
from dedal.widgets.explorer import PairView
from dedal.widgets.pairs import Pair
from dedal.widgets.sheet import PALETTES, Sheet
from dedal.widgets.view import choice, row


class FamilyView(PairView):
    """`model` aligns the two chosen rows alone. Their pairs in the family are drawn as the reference."""

    def __init__(self, alignment: MultipleAlignment, *, model: Choice = "base", colours: str = "residue"):
        if colours not in PALETTES:
            raise DedalError(f"colours must be one of {', '.join(PALETTES)}, not {colours!r}")
        super().__init__(model, None)
        self.sheet = Sheet(alignment)
        self._ids, self._rows = alignment.ids, self.sheet.rows
        self.sheet.colours, menu = colours, choice("Colour by", list(PALETTES))
        w.link((self.sheet, "colours"), (menu, "value"))
        self.box.children = [row(menu, self.compare), self.sheet, self._sides, self.board, self._saving]
        self.watch(self._open_rows, self.sheet)
        self.sheet.observe(self._changed, "colours")
        self._open_rows()

    def _bands(self) -> list[picture.Band]:
        return self.sheet.bands() + super()._bands()

    def _open_rows(self) -> None:
        self._pair, chosen = None, self.sheet.value
        self._sides.layout.display = self.compare.layout.display = None if len(chosen) == 2 else "none"
        if len(chosen) < 2:
            return self.board.clear(f"Click {'another row' if chosen else 'two rows'} to open the pair.")
        x, y = (as_record((self._ids[k], ungapped(self._rows[k])), "row") for k in chosen)
        self._open(Pair(x, y, aligned_pairs(*(self._rows[k] for k in chosen))).checked())
