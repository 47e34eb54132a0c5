"""One side of the explorer: a model, its settings, and its reading of a pair."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import get_args

import ipywidgets as w
import jax
import numpy as np

from dedal.bio import display, pairing
from dedal.bio.alignment import Alignment
from dedal.dp.problem import Mode
from dedal.model import checkpoint
from dedal.pairwise.aligner import Aligner
from dedal.pairwise.decoding import Decoded, Reading
from dedal.pairwise.scorers import Embedded, MatrixScorer, Scorer
from dedal.runtime.threads import one_blas_thread
from dedal.widgets import scene
from dedal.widgets.pairs import Pair
from dedal.widgets.view import choice, row, slider

Choice = str | Path | Aligner
DECODERS = {"Expected accuracy": False, "Best path": True}
GAP_STEPS = (0.5, 0.25)


def name_of(model: Choice) -> str:
    return checkpoint.name_of(model.id) if isinstance(model, Aligner) else str(model)


def parameter_panels(decoded: Decoded) -> list[scene.Panel]:
    with one_blas_thread:  # idle ones would spin while the browser draws
        S, O, E = decoded.parameters()
    gaps = scene.costs("O: opening a gap", O, 26), scene.costs("E: extending it", E, 5.2)
    return [scene.signed("S: pairing", S), *gaps]


def side_of(
    alignment: Alignment,
    decoded: Decoded,
    parameters: list[scene.Panel],
    settings: str,
    reference: np.ndarray | None = None,
) -> scene.Side:
    title, facts = display.heading(alignment)
    facts = facts.removesuffix(f", model {alignment.model}")
    if reference is not None:
        facts += f", F1 against the reference {pairing.f1(alignment.pairs, reference):.2f}"
    name = checkpoint.name_of(alignment.model)
    model = name if name == alignment.model else f"{name} ({alignment.model})"
    caption = [title, facts, f"model {model}, {alignment.mode} mode, {settings}"]
    panels = [*parameters, scene.shares("Match posterior", decoded.upright(decoded.posteriors))]
    return scene.Side(caption, panels, alignment.pairs, alignment)


class Controls:
    def __init__(self, scorer: Callable[[str], Scorer], models: Mapping[str, Choice], first: str):
        self._scorer, given = scorer, models[first]
        self.model = choice("Model", list(models), value=first)
        self.decoder = choice("Decoder", DECODERS)
        self.mode = choice(
            "Mode", get_args(Mode), value=given.mode if isinstance(given, Aligner) else "local"
        )
        self.warmth = slider("Temperature", 1, 3, 0.05)
        self.warmth.tooltip = "A multiple of the model's own. At 0, only the best path counts"
        self.gaps = [slider("Gap open", 11, 30, GAP_STEPS[0]), slider("Gap extend", 1, 6, GAP_STEPS[1])]
        self.controls = [self.model, self.decoder, self.mode, self.warmth, *self.gaps]
        self.box = w.VBox([row(*self.controls[:3]), row(*self.controls[3:])], layout={"flex": "1 1 0"})
        self._adopted: Scorer | None = None
        self._last: tuple[list[object], scene.Side] | None = None
        self._leaves: list[np.ndarray] = []
        self._parameters: list[scene.Panel] = []

    def side(self, pair: Pair, prepare: Callable[[Scorer, str], Embedded]) -> scene.Side:
        scorer = self._scorer(self.model.value)
        if scorer is not self._adopted:
            self._adopt(scorer)
        key = [control.value for control in self.controls]
        if not self._last or self._last[0] != key:
            x, y = (prepare(scorer, record.sequence) for record in pair[:2])
            self._last = key, self._read(scorer, pair, x, y)
        return self._last[1]

    def forget(self) -> None:
        self._last, self._leaves = None, []

    def _adopt(self, scorer: Scorer) -> None:
        """A newly chosen model starts as `dedal align` runs it."""
        self._adopted = scorer
        self.decoder.value = isinstance(scorer, MatrixScorer) or scorer.model.config.decoding.best_path
        for k, control in enumerate(self.gaps):
            control.layout.display = None if isinstance(scorer, MatrixScorer) else "none"
            if isinstance(scorer, MatrixScorer):
                # A slider rounds to its step, and learned costs lie between the usual ones.
                control.step = 0.01 if scorer.gaps[k] % GAP_STEPS[k] else GAP_STEPS[k]
                control.max = max(control.max, scorer.gaps[k])
                control.value = scorer.gaps[k]

    def _read(self, scorer: Scorer, pair: Pair, x: Embedded, y: Embedded) -> scene.Side:
        if isinstance(scorer, MatrixScorer):
            scorer = scorer.with_gaps(*(control.value for control in self.gaps))
        reading = Reading(self.warmth.value, self.decoder.value)
        alignment, decoded = next(Aligner(scorer, mode=self.mode.value).explain(*pair[:2], x, y, reading))
        # Temperature leaves S, O and E as they were.
        leaves = jax.tree.leaves(decoded.matrices)
        if len(leaves) != len(self._leaves) or not all(
            map(np.array_equal, leaves, self._leaves, strict=False)
        ):
            self._leaves, self._parameters = leaves, parameter_panels(decoded)
        settings = f"temperature {self.warmth.value:g}, {self.decoder.label.lower()}"
        return side_of(alignment, decoded, self._parameters, settings, pair.reference)
