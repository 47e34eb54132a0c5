"""The explorer: what a model makes of two proteins."""

from collections.abc import Callable
from functools import lru_cache, partial
from os import PathLike, fspath

import ipywidgets as w
import numpy as np
from IPython.display import DisplayHandle, Pretty

from dedal import formats
from dedal.bio.alignment import Alignment
from dedal.errors import DedalError
from dedal.model import checkpoint
from dedal.pairwise.aligner import Aligner
from dedal.pairwise.jobs import Protein, as_record
from dedal.pairwise.scorers import Scorer
from dedal.widgets import pairs, scene
from dedal.widgets.controls import Choice, Controls, name_of
from dedal.widgets.inputs import Inputs
from dedal.widgets.pairs import Pair
from dedal.widgets.view import View, row

MATRICES = ("BLOSUM62", "PFASUM60")


class PairView(View):
    """One pair, as one or two models read it."""

    def __init__(self, model: Choice, compare: Choice | None):
        super().__init__()
        given = [model, compare or MATRICES[0]]
        names = list(map(name_of, given))
        self._models: dict[str, Choice] = {name: name for name in (*checkpoint.shipped_names(), *MATRICES)}
        self._models |= dict(zip(names, given, strict=True))
        self._prepare = lru_cache(8)(lambda scorer, sequence: scorer.prepare(sequence))
        self._pair: Pair | None = None
        self.settings = [Controls(self._scorer, self._models, name) for name in names]
        self.compare = w.Checkbox(
            compare is not None, description="Compare two", indent=False, layout={"width": "auto"}
        )
        w.dlink(
            (self.compare, "value"),
            (self.settings[1].box.layout, "display"),
            lambda on: None if on else "none",
        )
        self._sides = w.HBox([side.box for side in self.settings], layout={"grid_gap": "24px"})
        saving = [self.button(f"Save {k.upper()}", partial(self._offer, k)) for k in ("png", "svg", "fasta")]
        self._saving = row(*map(self.needing_a_result, saving))
        self.watch(self._redraw, self.compare, *(c for side in self.settings for c in side.controls))

    @property
    def alignments(self) -> list[Alignment]:
        """What it shows now: one, or two when comparing."""
        return [
            side.alignment for side in (self.board.scene.sides if self.board.scene else []) if side.alignment
        ]

    def export(self, kind: str) -> bytes:
        if kind != "fasta":
            return super().export(kind)
        if not self.board.scene:
            raise DedalError(f"there is nothing to save: {self.board.message}")
        return "".join(
            f"{line} {side.caption[-1]}\n" if line.startswith(">") else f"{line}\n"
            for side, alignment in zip(self.board.scene.sides, self.alignments, strict=True)
            for line in "".join(formats.render([alignment], "fasta")).splitlines()
        ).encode()

    def _offer(self, kind: str) -> None:
        self.board.offer(f"alignment.{kind}", self.export(kind))

    def _scorer(self, name: str) -> Scorer:
        if not isinstance(aligner := self._models[name], Aligner):
            self.board.say(f"Loading {name}…")
            aligner = self._models[name] = Aligner(aligner)
        return aligner.scorer

    def _open(self, pair: Pair) -> None:
        self._pair = pair
        self.board.say("Aligning…")
        for side in self.settings:
            side.forget()
        self._redraw()

    def _redraw(self) -> None:
        if pair := self._pair:
            sides = [side.side(pair, self._prepare) for side in self.settings[: 1 + self.compare.value]]
            self.board.show(scene.Scene(pair.query, pair.target, sides, pair.reference))


class Explorer(PairView):
    """S, O, E and the match posteriors of two proteins, linked to their alignment.

    `model`, and `compare` for a second one beside it, are an `Aligner` or whatever that takes. `reference`
    has a row of 0-based positions for each pair that is known. Without proteins, it opens on an example.
    `text` is a display of the alignment elsewhere in the notebook, which it keeps current.
    """

    def __init__(
        self,
        query: Protein | None = None,
        target: Protein | None = None,
        *,
        model: Choice = "base",
        compare: Choice | None = None,
        reference: np.ndarray | None = None,
        example: str = "Two distant globins",
        text: DisplayHandle | None = None,
    ):
        if example not in pairs.examples():
            raise DedalError(f"example must be one of {', '.join(pairs.examples())}, not {example!r}")
        super().__init__(model, compare)
        self.inputs = inputs = Inputs()
        self._text = text
        self.box.children = [
            row(inputs.example, inputs.upload, self.compare, inputs.picking),
            w.HBox([*inputs.texts, self.button("Align", self._align, button_style="primary")]),
            self._sides,
            self.board,
            self._saving,
        ]
        self.watch(self._edited, *inputs.texts)
        self.watch(partial(self._align, inputs.take_example), inputs.example)
        self.watch(partial(self._align, inputs.take_upload), inputs.upload)
        for k, picker in enumerate(inputs.pickers):
            self.watch(partial(self._align, partial(inputs.take_picked, k)), picker)

        def take_arguments() -> None:
            if query is None and target is None:
                inputs.example.value = example
                inputs.take_example()
            elif target is None and isinstance(query, str | PathLike):
                inputs.fill([fspath(query), ""])
            elif query is None or target is None:
                raise DedalError("give both a query and a target, one file that has both, or neither")
            else:
                inputs.preset(Pair(as_record(query, "query"), as_record(target, "target"), reference))

        self.guarded(partial(self._align, take_arguments))()

    def result(self) -> Alignment:
        """Of what is in the boxes now, even if Align was not pressed. Refused input raises its error."""
        if not self.board.scene and not self.board.failed:
            self.guarded(self._align)()
        if not self.alignments:
            raise DedalError(self.board.message)
        return self.alignments[0]

    def _edited(self) -> None:
        self._pair = None
        self.board.clear("The proteins have changed. Press Align.")

    def _align(self, take: Callable[[], None] = lambda: None) -> None:
        self._pair = None
        take()
        self._open(self.inputs.pair())

    def _refresh(self) -> None:
        if self._text and self.touched:
            self._text.update(next(iter(self.alignments), Pretty(self.board.message)))
        super()._refresh()
