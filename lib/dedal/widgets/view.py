"""Controls above a board: what all the widgets have in common."""

from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Lock, Timer, current_thread

import ipywidgets as w
from IPython import get_ipython
from IPython.display import DisplayHandle, display

from dedal.errors import DedalError, first_line
from dedal.runtime.files import atomic
from dedal.widgets import picture
from dedal.widgets.board import Board

REST = 0.5  # seconds without a change, after which the notebook's picture is drawn again
_DRAWING = Lock()
# A widget dies with its kernel. So a hint and a picture follow it, which show only when it does not.
HINT = """<p class="dedal-still"><i>This is a picture of the widget. Run the cell to use it.</i></p>
<style>
.jp-OutputArea-child:has(+ .jp-OutputArea-child .dedal-still):not(:has(.dedal-view)),
.jp-OutputArea-child:has(.dedal-view) + .jp-OutputArea-child:has(.dedal-still),
.jp-OutputArea-child:has(.dedal-view) + .jp-OutputArea-child:has(.dedal-still) + .jp-OutputArea-child {
  display: none;
}
</style>"""


class View:
    """The board's scene is the one state, which the screen, the notebook's picture and each export draw."""

    def __init__(self) -> None:
        self.board = Board()
        self.box = w.VBox().add_class("dedal-view")
        self.touched = False  # whether anyone has used a control
        self._busy = False
        self._stills: list[DisplayHandle] = []
        self._timer: Timer | None = None
        self.board.observe(self._changed, ["_drawing", "selection", "paths", "message"])

    def guarded(self, action: Callable[[], object]) -> Callable[..., None]:
        """For a control's handler. An error replaces the result, and the controls that it sets stay quiet."""

        def handler(*event: object) -> None:
            if self._busy:
                return
            self._busy, self.touched = True, self.touched or bool(event)
            try:
                action()
            except DedalError as error:
                self.board.clear(str(error), failed=True)
            except Exception as error:
                self.board.clear(f"{type(error).__name__}: {first_line(error)}", failed=True)
                raise
            finally:
                self._busy = False

        return handler

    def watch(self, action: Callable[[], object], *controls: w.Widget) -> None:
        for control in controls:
            control.observe(self.guarded(action), "value")

    def button(self, label: str, action: Callable[[], object], **style: str) -> w.Button:
        button = w.Button(description=label, layout={"width": "auto", "flex": "none"}, **style)
        button.on_click(self.guarded(action))
        return button

    def needing_a_result(self, button: w.Button) -> w.Button:
        w.dlink((self.board, "_drawing"), (button, "disabled"), lambda drawing: not drawing)
        return button

    def export(self, kind: str) -> bytes:
        if kind not in ("png", "svg"):
            raise DedalError(f"cannot save a .{kind} file")
        if not (bands := self._bands()):
            raise DedalError(f"there is nothing to save: {self.board.message}")
        return picture.render(bands, kind)

    def save(self, path: str | Path) -> None:
        """What the view shows now, in the format that the name ends with."""
        content = self.export(Path(path).suffix.removeprefix(".").lower())
        with atomic(Path(path)) as partial:
            partial.write_bytes(content)

    def _bands(self) -> list[picture.Band]:
        scene = self.board.scene
        return picture.bands(scene, self.board.framing) if scene else []

    def _still(self) -> dict[str, object]:
        bundle: dict[str, object] = {"text/plain": self.board.message or type(self).__name__}
        return bundle | {"image/png": picture.render(bands, "png")} if (bands := self._bands()) else bundle

    def _changed(self, change: object = None) -> None:
        """In a thread, since a picture takes far longer than a slider's move."""
        if self._timer:
            self._timer.cancel()
        if self._stills:
            self._timer = Timer(REST, self._refresh)
            self._timer.daemon = True
            self._timer.start()

    def _refresh(self) -> None:
        with _DRAWING:
            if current_thread() is self._timer:  # or a later change will draw it
                still = self._still()
                for handle in self._stills:
                    handle.update(still, raw=True)

    def _ipython_display_(self) -> None:
        if not _is_watched():
            display(self._still(), raw=True)
            return
        display(self.box._repr_mimebundle_() | {"text/plain": ""}, raw=True)
        display({"text/html": HINT, "text/plain": ""}, raw=True)
        self._stills.append(display(self._still(), raw=True, display_id=True))


def _is_watched() -> bool:
    """papermill and nbconvert tell the kernel that nobody can type."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent().get("content", {}).get("allow_stdin"))


def row(*controls: w.Widget) -> w.HBox:
    return w.HBox(controls, layout={"flex_flow": "row wrap", "align_items": "center", "grid_gap": "0 10px"})


def slider(
    label: str, value: float, most: float, step: float, least: float = 0, width: int = 285
) -> w.FloatSlider:
    size = {"layout": {"width": f"{width}px"}, "style": {"description_width": "initial"}}
    return w.FloatSlider(value, min=least, max=most, step=step, description=label, **size)


def choice(label: str, options: Iterable[str], **more: str) -> w.Dropdown:
    size = {"layout": {"width": "max-content"}, "style": {"description_width": "initial"}}
    return w.Dropdown(options=options, description=label, **size, **more)
