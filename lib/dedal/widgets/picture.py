"""A scene as a still picture, for reports and for export."""

import io
import textwrap
import warnings
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure, SubFigure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from dedal.widgets.scene import (
    AGREES,
    DIFFERS,
    MARKED,
    SURE,
    Column,
    Framing,
    Panel,
    Scene,
    Side,
    Window,
    diagonals,
)

INCHES = 13
BLOCKS = 300  # the most along a panel's side
LINE, MOST_LINES = 120, 8  # of the alignment


class Band(NamedTuple):
    """A part of the picture, as wide as all of it."""

    inches: float
    draw: Callable[[SubFigure], object]


def render(bands: list[Band], kind: str) -> bytes:
    """`kind` is "png" or "svg"."""
    heights = [band.inches for band in bands]
    figure, file = Figure(figsize=(INCHES, sum(heights)), layout="constrained"), io.BytesIO()
    for band, part in zip(
        bands, figure.subfigures(len(bands), squeeze=False, height_ratios=heights).flat, strict=True
    ):
        band.draw(part)
    if kind == "svg":  # its text stays text, which the viewer's own fonts draw
        with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(action="ignore"):
            figure.savefig(file, format=kind)
    else:
        for text in figure.findobj(Text):
            _make_legible(text)
        figure.savefig(file, format=kind, dpi=100)
    return file.getvalue()


def _make_legible(text: Text) -> None:
    """An id may be in any script. A letter that no installed font has is written as its code."""
    if fonts := {letter: _font_with(letter) for letter in text.get_text() if not letter.isascii()}:
        text.set_fontfamily([*text.get_fontfamily(), *sorted(set(fonts.values()) - {""})])
        text.set_text(text.get_text().translate({ord(a): f"[U+{ord(a):04X}]" for a in fonts if not fonts[a]}))


@cache
def _font_with(letter: str) -> str:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != "DejaVu Sans")
    real = (font for font in fonts if "Last Resort" not in font.name)  # which draws boxes
    return next(
        (font.name for font in real if font_manager.get_font(font.fname).get_char_index(ord(letter))), ""
    )


def words(*lines: str, colour: str = "black") -> Band:
    text = "\n".join(textwrap.fill(line, 165) for line in lines)
    return Band(
        0.2 * text.count("\n") + 0.35,
        lambda part: part.text(0.01, 0.5, text, va="center", color=colour, parse_math=False),
    )


def bands(scene: Scene, framing: Framing) -> list[Band]:
    return [band for side in scene.sides for band in _side(scene, side, framing)] + [
        words(scene.legend, colour="dimgrey")
    ]


def _side(scene: Scene, side: Side, framing: Framing) -> list[Band]:
    def panels(part: SubFigure) -> None:
        for axes, panel in zip(part.subplots(1, len(side.panels)), side.panels, strict=True):
            part.colorbar(_heatmap(axes, panel, scene, framing.window), ax=axes, aspect=30, pad=0.02)
            if panel.paths and framing.paths:
                boxed = bool(panel.digits(framing.window))  # a line would cross the numbers out
                _paths(axes, scene.reference, side.path, boxed, 1 if boxed else panel.paths)
            for row, column, main in panel.marks:
                _outline(axes, (row, row + 1, column, column + 1), "-" if main else ":")
            if framing.selection:
                _outline(axes, framing.selection, "-")

    found = [words(*side.caption), Band(INCHES / len(side.panels), panels)]
    if columns := side.alignment and _in_window(scene.columns(side.alignment), framing.window):
        found.append(
            Band(0.5 * _lines(columns), lambda part: _strip(part.add_axes((0.01, 0, 0.98, 1)), columns))
        )
        if len(columns) > LINE * MOST_LINES:
            found.append(words(f"The first {LINE * MOST_LINES} of {len(columns):,} columns are shown."))
    return found


def _heatmap(axes: Axes, panel: Panel, scene: Scene, window: Window) -> AxesImage:
    (tile, block), (top, bottom, left, right) = panel.tile(window, BLOCKS), window
    far_right, far_bottom = left + tile.shape[1] * block[1], top + tile.shape[0] * block[0]
    extent = left + 0.5, far_right + 0.5, far_bottom + 0.5, top + 0.5
    image = axes.imshow(
        tile,
        panel.colours,
        vmin=panel.low,
        vmax=panel.high,
        extent=extent,
        aspect="auto",
        interpolation="nearest",
    )
    axes.set(xlim=(left + 0.5, right + 0.5), ylim=(bottom + 0.5, top + 0.5), facecolor="0.9")
    axes.set_title(panel.title, fontsize=10)
    down, across = (scene.ticks(axis, window) for axis in range(2))
    axes.set_yticks(
        [k for k, *_ in down], [f"{number} {letter}".strip() for _, letter, number in down], fontsize=8
    )
    axes.set_xticks(
        [k for k, *_ in across], [f"{letter}\n{number}".strip() for _, letter, number in across], fontsize=8
    )
    for (i, j), text in np.ndenumerate(panel.digits(window) or [[]]):
        dark = np.dot(image.to_rgba(tile[i, j])[:3], (0.3, 0.6, 0.1)) < 0.5
        style = {"ha": "center", "va": "center", "size": min(66 / tile.shape[1] + 1, 10)}
        axes.text(left + j + 1, top + i + 1, text, style, color="white" if dark else "black", in_layout=False)
    return image


def _outline(axes: Axes, box: Window, dashes: str) -> None:
    top, bottom, left, right = box
    corner = left + 0.5, top + 0.5
    axes.add_patch(Rectangle(corner, right - left, bottom - top, fill=False, color=MARKED, lw=2, ls=dashes))


def _paths(axes: Axes, reference: np.ndarray | None, path: np.ndarray, boxed: bool, opacity: float) -> None:
    for pairs, colour, width in (reference, to_rgba(AGREES, 0.5 * opacity), 5), (path, (0, 0, 0, opacity), 1):
        if pairs is None:
            continue
        if boxed:
            lines = [np.add([(0, 0), (0, 1), (1, 1), (1, 0), (0, 0)], (j + 0.5, i + 0.5)) for i, j in pairs]
        else:
            lines = [np.add([(0, 0), (k, k)], (j + 0.5, i + 0.5)) for i, j, k in diagonals(pairs)]
        axes.add_collection(LineCollection(lines, colors=[colour], linewidths=width), autolim=False)


def _in_window(columns: list[Column], window: Window) -> list[Column]:
    rows, others = range(*window[:2]), range(*window[2:])
    inside = [(c.row is None or c.row in rows) and (c.column is None or c.column in others) for c in columns]
    seen = np.flatnonzero(inside).tolist()
    return columns[seen[0] : seen[-1] + 1] if seen else []


def _lines(columns: list[Column]) -> int:
    return min(-(-len(columns) // LINE), MOST_LINES)


def _strip(axes: Axes, columns: list[Column]) -> None:
    axes.set(xlim=(0, LINE), ylim=(3.4 * _lines(columns), 0))
    axes.axis("off")
    axes.set_in_layout(False)
    for k, column in enumerate(columns[: LINE * MOST_LINES]):
        x, y = k % LINE, 3.4 * (k // LINE)
        shade = 0.5 * (column.confidence or 0)
        axes.add_artist(Rectangle((x, y), 1, 2.4, color=SURE, alpha=shade, linewidth=0))
        axes.text(
            x + 0.5, y + 1.25, "\n".join(column.letters), family="monospace", size=9, ha="center", va="center"
        )
        if column.agrees is not None:
            mark, colour = ("•", AGREES) if column.agrees else ("×", DIFFERS)
            axes.text(x + 0.5, y + 2.85, mark, color=colour, size=9, ha="center", va="center")
