"""Two more things for a head to learn from: a better model's alignments, and 3Di letters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import optax

from dedal import dp
from dedal.bio.sequences import letter_codes
from dedal.dp.forms import Array
from dedal.model import head
from dedal.model.checkpoint import Model
from dedal.model.weights import Weights
from dedal.pairwise.scorers import LearnedScorer
from dedal.training.batches import Batch, Lesson, Side
from dedal.training.language import Masked
from dedal.training.objective import Objective, without_open_ends
from dedal.training.trainer import Terms

SHARE_BESIDE_A_REFERENCE = 0.3
STRUCTURE_WEIGHT = 0.15  # of each residue's cross-entropy, beside each pair's CRF loss


class Teacher:
    """Labels pairs with a model's whole distribution over their alignments."""

    def __init__(self, model: Model, states: Callable[[str], np.ndarray] | None):
        scorer = LearnedScorer(model, states=states)
        self._tau = model.config.decoding.tau
        self._factors = cache(lambda sequence: scorer.prepare(sequence).forms["alignment"])

    def labelled(self, batch: Batch, xs: list[str], ys: list[str]) -> Batch:
        x, y = self._padded(xs, batch.x), self._padded(ys, batch.y)
        lengths = np.array([list(map(len, xs)), list(map(len, ys))]).T
        shares = np.where((batch.partners >= 0).any(axis=1), SHARE_BESIDE_A_REFERENCE, 1)
        shares *= ~batch.open_ends  # the teacher would pair their flanks, which the loss forbids
        return batch._replace(lesson=Lesson(shares.astype("f"), _uses(x, y, lengths, self._tau)))

    def _padded(self, sequences: list[str], side: Side) -> list[head.Factors]:
        def stacked(forms: tuple[head.Factors, ...]) -> head.Factors:
            values = np.zeros((*side.residues.letters.shape, len(forms[0].weights)), np.float32)
            for row, form in zip(values, forms, strict=True):
                row[: form.values.shape[1]] = form.values[0]
            return head.Factors(values, forms[0].weights)

        return list(map(stacked, zip(*map(self._factors, sequences), strict=True)))


def _cells(matrices: head.Parameters) -> list[Array]:
    S = matrices[0].dense()
    return [
        S,
        *(gap.dense() if isinstance(gap, dp.LowRank) else jnp.full_like(S, gap) for gap in matrices[1:]),
    ]


@jax.jit(static_argnums=3)
def _uses(x: list[head.Factors], y: list[head.Factors], lengths: Array, tau: float) -> list[Array]:
    def total(cells: list[Array]) -> Array:
        return dp.score(cells[0], cells[1], cells[2], lengths, tau).sum()

    return jax.grad(total)(_cells(head.matrices(x, y)))


def with_structures(batch: Batch, xs: list[str], ys: list[str], letters: Mapping[str, str]) -> Batch:
    """`letters` has the 3Di letters of the sequences whose structure is known."""

    def given(side: Side, sequences: list[str]) -> Side:
        codes = np.full_like(side.residues.letters, -1)
        for row, sequence in zip(codes, sequences, strict=True):
            if sequence in letters:
                row[: len(sequence)] = letter_codes(letters[sequence])
        return side._replace(structure=codes)

    return batch._replace(x=given(batch.x, xs), y=given(batch.y, ys))


@dataclass(frozen=True)
class TaughtObjective(Objective):
    """The CRF loss, with whatever lessons and structures a batch has."""

    def initialize(self, key: jax.Array) -> Weights:  # type: ignore[override]
        width = self.model.head.width or self.model.encoder.width * len(self.model.head.taps)
        reader: dict[str, Array] = {"w": np.zeros((width, 26), "f"), "b": np.zeros(26, "f")}
        return super().initialize(key) | {"structure": {"linear": reader}}

    def __call__(self, params: Weights, key: jax.Array, batch: Batch | Masked) -> tuple[jax.Array, Terms]:
        assert isinstance(batch, Batch)
        keys = jax.random.split(key, 3)
        x, y = self._features(params, keys[0], batch.x), self._features(params, keys[1], batch.y)
        total, terms = self._of_pairs(params, keys[2], x.forms, y.forms, batch)
        reader = params["structure"]["linear"]
        for features, codes in (x, batch.x.structure), (y, batch.y.structure):
            if codes is not None:
                logits = features.embedding @ reader["w"] + reader["b"]
                losses = optax.softmax_cross_entropy_with_integer_labels(logits, jnp.maximum(codes, 0))
                terms["structure"] = terms.get("structure", 0) + (losses * (codes >= 0)).sum(axis=1).mean()
        return total + STRUCTURE_WEIGHT * terms.get("structure", 0), terms

    def _alignment(
        self, matrices: head.Parameters, lengths: tuple[Array, Array], batch: Batch, key: jax.Array
    ) -> jax.Array:
        """A path's score is linear in S, O and E, so its mean over the teacher's paths is one product."""
        if batch.lesson is None:
            return super()._alignment(matrices, lengths, batch, key)
        (S, O, E), (shares, uses) = matrices, batch.lesson
        S = without_open_ends(S, batch)
        taught = sum((a * b).sum(axis=(1, 2)) for a, b in zip(uses, _cells(matrices), strict=True))
        known = dp.path_score(batch.partners, S, O, E, lengths)
        return jnp.mean(dp.score(S, O, E, lengths, self.tau) - shares * taught - (1 - shares) * known)
