"""The paper's equation 5: alignment, homology and masked-language terms."""

from dataclasses import dataclass, replace
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax

from dedal import dp
from dedal.dp.forms import Array, Gaps
from dedal.errors import DedalError
from dedal.model import head, networks
from dedal.model.compiled import residue_states
from dedal.model.config import ModelConfig
from dedal.model.encoder import Pass
from dedal.model.vocabulary import VOCABULARIES
from dedal.model.weights import Weights
from dedal.training import language
from dedal.training.batches import Batch, Side
from dedal.training.trainer import Terms

HIT_WEIGHT = 0.3
RIVALS = 9  # how many the hard negatives are chosen from


@dataclass(frozen=True)
class Objective:
    model: ModelConfig
    loss: Literal["crf", "fenchel_young"] = "crf"  # either is the perceptron loss at tau = 0
    tau: float = 1.0
    homology_weight: float = 20.0
    language_weight: float = 0.0
    negatives: int = 2  # with `ranking`, how many other pairs' y each x meets
    how: Pass = Pass(dropout=True)  # noqa: RUF009 (immutable)
    ranking: bool = False  # take the negatives that score highest, and ask that x's own y outscore them

    def __post_init__(self) -> None:
        if self.loss not in ("crf", "fenchel_young"):
            raise DedalError(f"loss must be crf or fenchel_young, not {self.loss!r}")
        for name in ("tau", "homology_weight", "language_weight"):
            if not isinstance(value := getattr(self, name), int | float) or value < 0:
                raise DedalError(f"{name} must be a number, 0 or more, not {value!r}")

    @jax.jit(static_argnums=0)  # or each of its many small steps would be compiled alone
    def initialize(self, key: jax.Array) -> Weights:
        """Random weights for all but a pretrained encoder."""
        encoder, config, keys = self.model.encoder, self.model.head, jax.random.split(key)
        vocabulary, states = (
            VOCABULARIES[encoder.vocabulary],
            jnp.zeros((1, 1, len(config.taps), encoder.width)),
        )
        params = {"head": networks.features.init(keys[1], config, states, head.Residues.of(["M"], 1))}
        params["head"] |= networks.classifier.init(None)
        if not encoder.pretrained:
            params["encoder"] = residue_states.init(
                keys[0], encoder, config.taps, vocabulary.encode(["M"], 1)
            )
        if self.language_weight:
            params["language"] = language.logits.init(key, len(vocabulary.tokens), states)
        return params

    def __call__(
        self, params: Weights, key: jax.Array, batch: Batch | language.Masked
    ) -> tuple[jax.Array, Terms]:
        """Without "encoder" in `params`, the batch holds a frozen encoder's states in place of tokens."""
        if isinstance(batch, language.Masked):
            term = language.mean_cross_entropy(self.language_logits(params, key, batch.tokens), batch.targets)
            return self.language_weight * term, {"language": term}
        keys = jax.random.split(key, 3)
        x, y = self._forms(params, keys[0], batch.x), self._forms(params, keys[1], batch.y)
        n, m = ((side.residues.letters >= 0).sum(axis=1) for side in (batch.x, batch.y))
        terms: Terms = {
            task: self._alignment(head.matrices(x[task], y[task]), (n, m), batch, keys[2])
            for task in ("alignment", "hit")
            if task in x
        }
        total = terms["alignment"] + HIT_WEIGHT * terms.get("hit", 0)
        if not self.homology_weight:
            return total, terms

        def logits(x: list[head.Factors], y: list[head.Factors], second: Array, wanted: Array) -> Array:
            """Of each x with the y that its row of `second` names."""
            first, second = np.arange(len(n)).repeat(second.shape[1]), second.ravel()
            S, O, E = (_take(form, first, second) for form in head.matrices(x, y))
            score = dp.score(S, O, E, (n[first] * wanted.ravel(), m[second]), self.model.head.homology_tau)
            coefficients = networks.classifier.apply(params["head"], None)
            return head.homology_logit(coefficients, score, head.log_cells(n[first] * m[second])).reshape(
                len(n), -1
            )

        # Each x meets its own y. Then it meets the hardest few others, or else its neighbour's.
        own, forms = np.arange(len(n))[:, None], (x["homology"], y["homology"])
        second: Array = np.hstack([own, np.minimum(own ^ 1, len(n) - 1)])
        if self.ranking:
            others = (own + np.arange(1, min(len(n), RIVALS + 1))) % len(n)
            unrelated = batch.related[own, others] == 0
            rivals = jax.lax.stop_gradient(logits(*jax.lax.stop_gradient(forms), others, unrelated))
            hardest = jax.lax.top_k(jnp.where(unrelated, rivals, -np.inf), self.negatives)[1]
            second = jnp.hstack([own, jnp.asarray(others)[own, hardest]])
        label = jnp.asarray(batch.related)[own, second]
        ranked = (label == 0).at[:, 0].set(self.ranking)
        logit = logits(*forms, second, (label >= 0) | ranked)
        losses = jnp.where(label >= 0, optax.sigmoid_binary_cross_entropy(logit, label), 0)
        terms["homology"] = losses.sum() / jnp.maximum((label >= 0).sum(), 1)
        if self.ranking:
            # A pair that shares only a fold has no label, and should still rank above other folds.
            places = jax.nn.log_softmax(jnp.where(ranked, logit, -1e9))[:, 0]
            terms["ranking"] = -jnp.where(label[:, 0] != 0, places, 0).mean()
        return total + self.homology_weight * (terms["homology"] + terms.get("ranking", 0)), terms

    def _alignment(
        self, matrices: head.Parameters, lengths: tuple[Array, Array], batch: Batch, key: jax.Array
    ) -> jax.Array:
        S, O, E = matrices
        known = (batch.partners >= 0).any(axis=1)
        S, lengths = _without_open_ends(S, batch), (lengths[0] * known, lengths[1])
        if self.loss == "crf":
            losses = dp.crf_loss(batch.partners, S, O, E, lengths, self.tau)
        else:
            losses = dp.fenchel_young_loss(
                key, batch.partners, S, O, None if self.model.head.linear_gaps else E, lengths, self.tau
            )
        return jnp.mean(losses)

    def language_logits(self, params: Weights, key: jax.Array | None, tokens: np.ndarray) -> jax.Array:
        """With dropout only if there is a key."""
        encoder, how = self.model.encoder, self.how._replace(dropout=key is not None)
        states = residue_states.apply(params["encoder"], key, encoder, (encoder.layers,), tokens, how)
        classes = len(VOCABULARIES[encoder.vocabulary].tokens)
        return language.logits.apply(params["language"], None, classes, states[:, :, 0])

    def _forms(self, params: Weights, key: jax.Array, side: Side) -> dict[str, list[head.Factors]]:
        config, states, keys = self.model, side.inputs, jax.random.split(key)
        if "encoder" in params:
            states = residue_states.apply(
                params["encoder"], keys[0], config.encoder, config.head.taps, states, self.how
            )
        return networks.features.apply(
            params["head"], keys[1], config.head, states, side.residues, True
        ).forms


def _take(form: Gaps, first: np.ndarray, second: Array) -> Gaps:
    return replace(form, x=form.x[first], y=form.y[second]) if isinstance(form, dp.LowRank) else form


def _without_open_ends(S: dp.LowRank, batch: Batch) -> dp.LowRank:
    """Two homologs' own flanks may align too. Forbidding those cells leaves them neither right nor wrong."""

    def outside(first: Array, last: Array, length: int) -> Array:
        position = jnp.arange(length)
        return jnp.stack([position < first[:, None], position > last[:, None]], axis=-1)

    paired, (n, m) = batch.partners >= 0, (S.x.shape[1], S.y.shape[1])
    x = outside(paired.argmax(axis=1), n - 1 - paired[:, ::-1].argmax(axis=1), n)
    y = outside(jnp.where(paired, batch.partners, m).min(axis=1), batch.partners.max(axis=1), m)
    penalty = -1e4 * batch.open_ends[:, None, None]
    return replace(S, x=jnp.concatenate([S.x, penalty * x], axis=-1), y=jnp.concatenate([S.y, y], axis=-1))
