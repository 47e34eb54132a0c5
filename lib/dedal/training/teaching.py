"""Learning from a better model's alignments."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from dedal import dp
from dedal.data.examples import Example
from dedal.dp.forms import Array
from dedal.model import head
from dedal.model.checkpoint import Model
from dedal.pairwise.scorers import LearnedScorer
from dedal.training.batches import Batch, Lesson, Side
from dedal.training.objective import Objective, without_open_ends

SHARE_BESIDE_A_REFERENCE = 0.3


class Teacher:
    """Labels pairs of these sequences with a model's whole distribution over their alignments."""

    def __init__(self, model: Model, states: Callable[[str], np.ndarray], sequences: list[str]):
        prepared = LearnedScorer(model, states=states).prepare_many(sequences)
        self._forms = {s: x.forms["alignment"] for s, x in zip(sequences, prepared, strict=True)}
        self._tau = model.config.decoding.tau

    def labelled(self, batch: Batch, examples: list[Example]) -> Batch:
        # It would pair open ends, which the loss forbids.
        read = np.array([e.x in self._forms and e.y in self._forms and not e.open_ends for e in examples])
        if not read.any():
            return batch
        x, y = self._padded((e.x for e in examples), batch.x), self._padded((e.y for e in examples), batch.y)
        lengths = np.array([(len(e.x), len(e.y)) for e in examples]) * read[:, None]
        shares = np.where((batch.partners >= 0).any(axis=1), SHARE_BESIDE_A_REFERENCE, 1) * read
        return batch._replace(lesson=Lesson(shares.astype("f"), _uses(x, y, lengths, self._tau)))

    def _padded(self, sequences: Iterable[str], side: Side) -> list[head.Factors]:
        stacked = [
            form._replace(values=np.zeros((*side.residues.letters.shape, len(form.weights)), np.float32))
            for form in next(iter(self._forms.values()))
        ]
        for row, sequence in enumerate(sequences):
            for whole, own in zip(stacked, self._forms.get(sequence, ()), strict=False):
                np.asarray(whole.values)[row, : len(sequence)] = own.values[0]
        return stacked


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


@dataclass(frozen=True)
class TaughtObjective(Objective):
    """The CRF loss, against a batch's lesson too if it has one."""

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
