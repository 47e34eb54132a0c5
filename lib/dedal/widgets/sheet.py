"""A multiple alignment's rows beside their tree. browser/sheet.js draws the part that is in view."""

import json

import anywidget
import matplotlib
import numpy as np
import traitlets
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from dedal.bio.display import LABEL_WIDTH, printable
from dedal.errors import DedalError
from dedal.multiple import writing
from dedal.multiple.alignment import MultipleAlignment
from dedal.multiple.trees import Tree
from dedal.widgets import picture
from dedal.widgets.scripts import STYLE, script

MOST_CELLS = 50_000_000
PICTURED_ROWS, PICTURED_COLUMNS = 40, 160  # with more, the picture has no names, or no letters
KINDS = {
    "AILMVC": "#9ec9ec",
    "FWYH": "#8fdccb",
    "KR": "#f5a188",
    "DE": "#e3b1d5",
    "NQST": "#bfe3a0",
    "G": "#f7c873",
    "P": "#f3ec8a",
}
UNKNOWN = 101  # follows the percentages of confidence
PALETTES = {
    "residue": [next((KINDS[kind] for kind in KINDS if chr(code) in kind), "#ffffff") for code in range(128)],
    "confidence": [*map(to_hex, matplotlib.colormaps["Blues"](np.linspace(0, 0.6, UNKNOWN))), "#ffffff"],
}
LEGENDS = {
    "residue": "Blue: hydrophobic. Teal: aromatic. Red: basic. Pink: acidic. Green: polar. "
    "Orange: glycine. Yellow: proline. Lower case is aligned with nothing.",
    "confidence": "Stronger blue is surer. Lower case is aligned with nothing.",
}


class Sheet(anywidget.AnyWidget):
    """`value` is the chosen rows, at most two, by their places in the alignment."""

    _esm, _css = script("sheet.js"), STYLE

    _fixed = traitlets.Unicode().tag(sync=True)
    _letters = traitlets.Bytes().tag(sync=True)
    _percents = traitlets.Bytes().tag(sync=True)
    colours = traitlets.Enum(list(PALETTES), "residue").tag(sync=True)
    value: traitlets.List[int] = traitlets.List(maxlen=2).tag(sync=True)

    def __init__(self, alignment: MultipleAlignment):
        if alignment.letters.size > MOST_CELLS:
            raise DedalError(
                f"{alignment.letters.size:,} cells is past the widget's limit of {MOST_CELLS:,}; "
                "show `alignment.trimmed(0.3)`"
            )
        super().__init__()
        self.order, self.rows = alignment.branching.order(), writing.cased(alignment)
        self._names = [printable(alignment.ids[k]) for k in self.order]
        self._forks = _forks(alignment.branching, self.order)
        self._letters = "".join(self.rows[k] for k in self.order).encode()
        percents = np.nan_to_num(100 * alignment.confidence[self.order], nan=UNKNOWN)
        self._percents = percents.round().astype(np.uint8).tobytes()
        self._fixed = json.dumps(
            {"order": self.order, "names": self._names, "forks": self._forks}
            | {"palettes": PALETTES, "legends": LEGENDS, "unknown": UNKNOWN}
        )

    def bands(self) -> list[picture.Band]:
        """All of it, however small that makes a cell."""
        letters, percents = (
            np.frombuffer(cells, np.uint8).reshape(len(self.order), -1)
            for cells in (self._letters, self._percents)
        )
        count, width = letters.shape
        few = count <= PICTURED_ROWS

        def draw(part: SubFigure) -> None:
            tree, cells = part.subplots(1, 2, width_ratios=(1, 9))
            lines = [[(xa, ya), (x, ya), (x, yb), (xb, yb)] for x, xa, ya, xb, yb in self._forks]
            tree.add_collection(LineCollection(lines, color="black", linewidth=0.6))
            tree.set(xlim=(1.02, 0), ylim=(count - 0.5, -0.5))
            tree.axis("off")
            palette = (255 * to_rgba_array(PALETTES[self.colours])).astype(np.uint8)
            image = palette[letters if self.colours == "residue" else percents]
            cells.imshow(image, aspect="auto", extent=(0.5, width + 0.5, count - 0.5, -0.5))
            names = [name[:LABEL_WIDTH] for name in self._names] * few
            cells.set_yticks(range(len(names)), names, size=8, parse_math=False)
            cells.grid(False)
            if few and width <= PICTURED_COLUMNS:
                _spell(cells, letters)

        counts = f"{count:,} sequences in {width:,} columns. "
        return [
            picture.Band(0.5 + 0.16 * min(count, PICTURED_ROWS), draw),
            picture.words(counts + LEGENDS[self.colours], colour="dimgrey"),
        ]


def _spell(cells: Axes, letters: np.ndarray) -> None:
    """As markers, since thousands of texts take seconds to draw."""
    for code in np.unique(letters):
        glyph = TextPath((0, 0), chr(code), size=7, prop=FontProperties(family="monospace"))
        rows, columns = np.nonzero(letters == code)
        marks = cells.scatter(columns + 1, rows, s=1, color="black", linewidths=0, snap=False)
        marks.set_paths([glyph.transformed(Affine2D().translate(-2.1, -2.5))])


def _forks(tree: Tree, order: list[int]) -> list[tuple[float, ...]]:
    """Each join's height, as a share of the root's, and then each child's height and line."""
    lines, root = np.argsort(order), max((height for *_, height in tree.joins), default=0) or 1
    nodes, forks = [(0.0, float(lines[row])) for row in tree.leaves], list[tuple[float, ...]]()
    for a, b, height in tree.joins:
        forks.append((height / root, *nodes[a], *nodes[b]))
        nodes.append((height / root, (nodes[a][1] + nodes[b][1]) / 2))
    return forks
