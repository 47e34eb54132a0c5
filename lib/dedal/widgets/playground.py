"""The playground: the recursion on a toy pair, a step at a time, and what smoothing and training do to it."""

import time
from functools import partial

import ipywidgets as w
import jax
import numpy as np

from dedal import dp
from dedal.bio import pairing
from dedal.bio.pairing import aligned_pairs, to_partners, ungapped
from dedal.bio.sequences import Record, residues
from dedal.errors import DedalError
from dedal.pairwise.aligner import Aligner
from dedal.widgets import moments, picture, scene
from dedal.widgets.steps import SCORE, Recursion
from dedal.widgets.view import View, choice, row, slider

PASSES = {  # each with the tables that it works on
    "Result": moments.SMOOTHED,
    "Wavefront": moments.SCORES,
    "Traceback": moments.SCORES,
    "Backward pass": moments.DERIVATIVES,
}
LOSSES = ("CRF", "Perceptron", "Fenchel-Young")
LONGEST = 12
SLIDER = 215  # pixels, so that four fit in a row
DRAWS = 400  # of the noise; the same ones throughout, so that the picture melts and does not flicker
STEPS, RATE, PAUSE = 30, 0.3, 0.06  # for each press of the button; the pause is in seconds


@partial(jax.jit, static_argnums=0)
def _gradient(
    loss: str, theta: jax.Array, partners: np.ndarray, tau: float, noise: float, step: int
) -> jax.Array:
    def value(theta: jax.Array) -> jax.Array:
        S, O, E = theta[:, None]
        if loss == "Fenchel-Young":
            key = jax.random.key(step)
            return dp.fenchel_young_loss(key, partners, S, O, E, tau=noise, backend="wavefront")[0]
        return dp.crf_loss(partners, S, O, E, tau=tau if loss == "CRF" else 0.0, backend="wavefront")[0]

    return jax.grad(value)(theta)


class Playground(View):
    """`query` and `target` are the two rows of a reference alignment, each of at most 12 residues."""

    def __init__(
        self,
        query: str = "HEAGAWGHE-E",
        target: str = "--P-AW-HEAE",
        *,
        tau: float = 0.0,
        noise: float = 0.0,
        stage: str = "Result",
        step: int = 1,
    ):
        super().__init__()
        self.board.large = True
        self.rows = [
            w.Text(
                text,
                description=label,
                continuous_update=False,
                layout={"width": f"{width}px"},
                style={"description_width": "initial"},
            )
            for label, text, width in (("Reference", query, 205), ("", target, 140))
        ]
        self.tau = slider("Softness τ", tau, 5, 0.1, width=SLIDER)
        self.noise = slider("Noise", noise, 5, 0.1, width=SLIDER)
        self.gaps = [
            slider("Gap open", 6, 12, 0.5, width=SLIDER),
            slider("Gap extend", 1, 6, 0.5, width=SLIDER),
        ]
        self.stage = choice("Pass", list(PASSES), value=stage)
        self.tables = choice("Show", moments.TABLES, value=PASSES[stage])
        self.step = w.IntSlider(
            step,
            min=1,
            max=step,
            description="Step",
            layout={"width": "200px"},
            style={"description_width": "initial"},
        )
        self._play = w.Play(step, min=1, max=step, interval=700, show_repeat=False)
        w.link((self._play, "value"), (self.step, "value"))
        self.loss = choice("Loss", LOSSES)
        self.train = self.needing_a_result(
            self.button("Train toward the reference", self._train, button_style="primary")
        )
        moves = [self.button(label, partial(self._move, by)) for label, by in (("Back", -1), ("Next", 1))]
        self._stepping = row(self.step, *moves, self._play)
        self.box.children = [
            row(*self.rows, self.loss, self.train, self.button("Start again", self._start)),
            row(self.tau, self.noise, *self.gaps),
            row(self.stage, self.tables, self._stepping),
            self.board,
        ]
        self.watch(self._start, *self.rows)
        self.watch(self._redraw, self.tau, self.noise, *self.gaps, self.step, self.tables, self.loss)
        self.watch(self._begin_pass, self.stage)
        self._records: list[Record] = []
        self.guarded(self._start)()

    @property
    def parameters(self) -> np.ndarray:
        """S, O and E: BLOSUM62 and the sliders' penalties, plus what training has added."""
        return self._with(self._learned)

    def loss_at(self, theta: np.ndarray) -> float:
        """The chosen loss. Fenchel-Young's is a mean over all the draws of noise."""
        noisy, soft = self.loss.value == "Fenchel-Young", self.loss.value == "CRF"
        S, O, E = self._noisy(theta) if noisy else theta[:, None]
        best = dp.score(S, O, E, tau=self.tau.value * soft, backend="cpu")
        return float(np.mean(best) - dp.path_score(self._partners, *theta[:, None])[0])

    def _noisy(self, theta: np.ndarray) -> np.ndarray:
        return theta[:, None] + np.float32(self.noise.value) * self._draws

    def _with(self, learned: np.ndarray) -> np.ndarray:
        gaps = (np.full_like(self._substitution, gap.value) for gap in self.gaps)
        theta = learned + np.stack([self._substitution, *gaps])
        return np.concatenate([theta[:1], np.maximum(theta[1:], 0)])

    def _start(self) -> None:
        self._records = []
        typed = ["".join(box.value.split()).upper() for box in self.rows]
        for role, text in zip(("the first row", "the second row"), typed, strict=True):
            if len(residues(text, role, aligned=True)) > LONGEST:
                raise DedalError(
                    f"{role}: give at most {LONGEST} amino acids; the explorer takes real proteins"
                )
        rows = [text.replace("*", "-" if len(typed[0]) == len(typed[1]) else "") for text in typed]  # a stop
        if len(rows[0]) != len(rows[1]):
            raise DedalError("the two rows must be equally long: put - for each gap of the reference")
        self._records = [Record(text, text) for text in map(ungapped, rows)]
        self._reference = aligned_pairs(*rows)
        scorer = Aligner("BLOSUM62").scorer
        x, y = (scorer.prepare(record.sequence) for record in self._records)
        self._substitution = scorer.matrices(x, y)[0].dense()[0]
        self._partners = to_partners(self._reference, len(self._substitution))[None]
        self._learned = np.zeros((3, *self._substitution.shape), np.float32)
        half = np.random.default_rng(0).standard_normal(
            (3, DRAWS // 2, *self._substitution.shape), np.float32
        )
        self._draws = np.hstack([half, -half])  # their mean is zero, as that of all draws is
        self._steps_taken = 0
        self._redraw()

    def _begin_pass(self) -> None:
        self.tables.value, self.step.value = PASSES[self.stage.value], 1
        self._redraw()

    def _move(self, by: int) -> None:
        self.step.value += by
        self._redraw()

    def _train(self) -> None:
        if not self._records:
            return self._start()
        if self.stage.value != "Result":
            self.stage.value, self.tables.value = "Result", PASSES["Result"]
        smoothing = {"CRF": self.tau, "Fenchel-Young": self.noise}.get(self.loss.value)
        if smoothing and not smoothing.value:  # or it would be the perceptron loss
            smoothing.value = 1.0
        self._redraw()
        for _ in range(STEPS):
            sizes = self.tau.value, self.noise.value, self._steps_taken
            self._learned -= RATE * np.asarray(
                _gradient(self.loss.value, self.parameters, self._partners, *sizes)
            )
            self._steps_taken += 1
            self._redraw()
            time.sleep(PAUSE)

    def _redraw(self) -> None:
        if not self._records:
            return self._start()
        S, O, E = theta = self.parameters
        soft, hard, step = Recursion(S, O, E, self.tau.value), Recursion(S, O, E, 0), self.step.value
        moment = {
            "Result": partial(self._result, soft, hard),
            "Wavefront": partial(moments.wavefront, soft, step),
            "Traceback": partial(moments.traceback, hard, step),
            "Backward pass": partial(moments.backward, soft, step),
        }[self.stage.value]()
        self.step.max = self._play.max = moment.steps
        self._stepping.layout.visibility = None if moment.in_hand else "hidden"

        def perturbed() -> np.ndarray:
            S, O, E = self._noisy(theta)
            return np.asarray(dp.posteriors(S, O, E, tau=0.0, backend="cpu")).mean(axis=0)

        side = scene.Side(moment.caption, moment.panels(theta, perturbed, self.tables.value), moment.pairs)
        reference = None if moment.in_hand else self._reference
        self.board.show(scene.Scene(self._records[0], self._records[1], [side], reference))

    def _bands(self) -> list[picture.Band]:
        """A picture has no controls, so it says how they stand."""
        sliders = ", ".join(f"{s.description} {s.value:g}" for s in (self.tau, self.noise, *self.gaps))
        bands = super()._bands()
        return bands and [picture.words(f"BLOSUM62, local mode, {sliders}.", colour="dimgrey"), *bands]

    def _result(self, soft: Recursion, hard: Recursion) -> moments.Moment:
        moment = moments.Moment(soft, [], 1, soft.wavefront, soft.wavefront, hard.traceback())
        right, name = pairing.shared(moment.pairs, self._reference), self.loss.value.replace("Perc", "perc")
        caption = [
            f"The best path scores {hard.values[SCORE]:.2f}; the soft maximum is {soft.values[SCORE]:.2f}.",
            f"Its {len(moment.pairs)} pairs include {right} of the reference's {len(self._reference)}.",
            f"The {name} loss is {self.loss_at(self.parameters):.2f}.",
        ]
        if self._steps_taken:
            untrained = self.loss_at(self._with(0 * self._learned))
            caption[-1] += f" Without the {self._steps_taken} steps of training, it would be {untrained:.2f}."
        return moment._replace(caption=caption)
