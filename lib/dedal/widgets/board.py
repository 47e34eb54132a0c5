"""Linked heatmaps. browser/board.js draws them, from only as many cells as a screen can show."""

import json
from functools import cache

import anywidget
import matplotlib
import numpy as np
import traitlets

from dedal.bio.display import printable
from dedal.widgets.scene import AGREES, DIFFERS, MARKED, SURE, Framing, Panel, Scene, diagonals
from dedal.widgets.scripts import STYLE, script

BLOCKS = 320  # the most along a panel's side
MOST_PANELS = 8
BLANK = 2**16 - 1


class Board(anywidget.AnyWidget):
    """`window` and `selection` are each a `scene.Window`; the selection may be empty."""

    _esm, _css = script("board.js"), STYLE

    _drawing = traitlets.Dict().tag(sync=True)
    window: traitlets.List[int] = traitlets.List().tag(sync=True)
    selection: traitlets.List[int] = traitlets.List().tag(sync=True)
    message = traitlets.Unicode().tag(sync=True)  # shown as text, above the panels
    failed = traitlets.Bool().tag(sync=True)
    paths = traitlets.Bool(True).tag(sync=True)
    large = traitlets.Bool().tag(sync=True)  # tables of digits for a projector, in place of zoomable heatmaps

    scene: Scene | None = None

    def __init__(self) -> None:
        # A trait for each panel, because only the traits that change are sent.
        self._shown: dict[str, tuple[Panel, list[int]]] = {}
        super().__init__()
        self.add_traits(**{f"_panel{k}": traitlets.Dict().tag(sync=True) for k in range(MOST_PANELS)})

    def show(self, scene: Scene) -> None:
        """The zoom and the selection stay while the pair does."""
        previous, self.scene = self.scene, scene
        with self.hold_sync():
            self.say("")
            if not previous or (previous.query, previous.target) != (scene.query, scene.target):
                self.selection, self.window = [], scene.whole
            self._draw()

    @property
    def framing(self) -> Framing:
        return Framing(self.window, self.selection, self.paths)

    def clear(self, message: str, failed: bool = False) -> None:
        with self.hold_sync():
            self.scene, self._drawing = None, {}
            self.say(message, failed)

    def say(self, message: str, failed: bool = False) -> None:
        with self.hold_sync():
            self.message, self.failed = printable(message), failed

    def offer(self, name: str, content: bytes) -> None:
        """Has the browser save a file."""
        self.send({"name": name}, [content])

    @traitlets.observe("window")
    def _draw(self, change: object = None) -> None:
        if not (scene := self.scene):
            return
        with self.hold_sync():
            for k, panel in enumerate(panel for side in scene.sides for panel in side.panels):
                if self._shown.get(name := f"_panel{k}") != (panel, self.window):
                    self._shown[name] = panel, self.window
                    setattr(self, name, self._packed(panel))
            self._drawing = self._described(scene)

    def _described(self, scene: Scene) -> dict[str, object]:
        return {
            "number": self._drawing.get("number", 0) + 1,  # so that it changes whenever a panel does
            "legend": scene.legend,
            "ticks": json.dumps([scene.ticks(axis, self.window) for axis in range(2)]),
            "sequences": [scene.query.sequence, scene.target.sequence],
            "window": self.window,
            "colours": {"sure": SURE, "agrees": AGREES, "differs": DIFFERS, "marked": MARKED},
            "reference": None if scene.reference is None else diagonals(scene.reference),
            "sides": [
                {
                    "caption": side.caption,
                    "path": json.dumps(diagonals(side.path)),
                    # Long lists go as strings, or ipywidgets would search each item for buffers.
                    "columns": json.dumps(side.alignment and scene.columns(side.alignment)),
                    "panels": len(side.panels),
                }
                for side in scene.sides
            ],
        }

    def _packed(self, panel: Panel) -> dict[str, object]:
        """Values go as 16-bit steps from the least to the greatest."""
        tile, block = panel.tile(self.window, BLOCKS)
        finite = np.isfinite(tile)
        known = tile[finite] if finite.any() else np.zeros(1)
        least, step = float(known.min()), float(np.ptp(known)) / (BLANK - 1) or 1.0
        codes = np.where(finite, np.rint((tile - least) / step), BLANK).astype("<u2")
        return {
            "title": panel.title,
            "codes": codes.tobytes(),
            "digits": json.dumps(panel.digits(self.window)),
            "shape": tile.shape,
            "block": block,
            "least": least,
            "step": step,
            "range": [panel.low, panel.high],
            "palette": _palette(panel.colours),
            "marks": panel.marks,
            "paths": panel.paths,
        }


@cache
def _palette(name: str) -> bytes:
    return matplotlib.colormaps[name](np.linspace(0, 1, 256), bytes=True).tobytes()
