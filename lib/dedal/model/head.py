"""The parameterizer (the paper's S1.2.2) and the homology classifier (equation 2).

Each symmetric bilinear form is held as A diag(w) A^T. So a sequence is reduced once to its factors,
and a pair costs one low-rank product, which `dedal.dp` fuses into the recursion.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from dedal import dp
from dedal.bio.sequences import STANDARD, blosum62, letter_codes, uninformative
from dedal.dp.forms import Array, namespace
from dedal.model.config import HeadConfig
from dedal.model.layers import convolution

Task = Literal["alignment", "homology"]
FEWEST_CELLS = 1000  # equation 2 is fitted on larger pairs, and below this would reward shortness alone
LONGEST_SEEN = 448  # the trunk is told a sequence's length, up to the longest that it trains on


class Residues(NamedTuple):
    letters: Int[Array, "batch n"]  # -1 in the padding
    uninformative: Bool[Array, "batch n"]

    @classmethod
    def of(cls, sequences: list[str], length: int) -> Residues:
        letters = np.full((len(sequences), length), -1, np.int32)
        masked = np.zeros(letters.shape, bool)
        for k, sequence in enumerate(sequences):
            letters[k, : len(sequence)] = letter_codes(sequence)
            masked[k, : len(sequence)] = uninformative(sequence)
        return cls(letters, masked)


class Factors(NamedTuple):
    """One form's share of a sequence. The last factor is 1, and its weight is the bias."""

    values: Float[Array, "batch n rank"]
    weights: Float[Array, " rank"]


class Features(NamedTuple):
    embedding: Float[Array, "batch n width"]
    forms: dict[str, list[Factors]]  # for each task, those of S, O and E


type Parameters = tuple[dp.LowRank, dp.LowRank | float, dp.LowRank | float]  # S, O and E


def matrices(x: list[Factors], y: list[Factors]) -> Parameters:
    """S, O and E for each pair. Gap penalties that are only a bias come as scalars, which cost nothing."""
    S, *gaps = (dp.LowRank(a.values * a.weights, b.values) for a, b in zip(x, y, strict=True))
    O, E = (
        replace(form, softplus=True) if len(a.weights) > 1 else _softplus(a.weights[0])
        for form, a in zip(gaps, x[1:], strict=True)
    )
    return S, O, E


def _softplus(x: Array) -> float:
    return (jnp if isinstance(x, jax.Array) else np).logaddexp(x, 0)


def features(
    config: HeadConfig, states: Float[Array, "batch n taps width"], residues: Residues, training: bool = False
) -> Features:
    x = states.astype(jnp.float32).reshape(*states.shape[:2], -1)
    if config.width:
        x = Trunk(config)(x, residues.letters, training)
    forms = {"alignment": Parameterizer(config, "alignment")(x, residues.letters)}
    forms["homology"] = forms["alignment"]
    if config.separate_homology:
        own = replace(config, gap_rank=0) if config.hit_gap_rank else config
        forms["homology"] = Parameterizer(own, "homology")(x, residues.letters, residues.uninformative)
    if config.hit_gap_rank:
        gaps_only = replace(config, substitution_rank=0, residue_term=False, gap_rank=config.hit_gap_rank)
        bias, *gaps = Parameterizer(gaps_only, "hit")(x, residues.letters)
        shared = forms["homology"][0]
        weights = shared.weights[:-1] * (
            1 + hk.Bias(name="hit_scales")(jnp.zeros_like(shared.weights[None, :-1]))
        )
        forms["hit"] = [shared._replace(weights=jnp.append(weights, bias.weights)), *gaps]
    return Features(x, forms)


def _places(present: Bool[Array, "batch n 1"]) -> Float[Array, "batch n features"]:
    """Waves along the sequence, from which S can favour the diagonal, and nearness to each end."""
    before, length = jnp.arange(present.shape[1])[:, None], present.sum(axis=1, keepdims=True)
    waves = jnp.cos(np.pi * np.arange(1, 9) * (before + 0.5) / jnp.maximum(length, 1))
    ends = (before + 0 * length, jnp.maximum(length - 1 - before, 0))
    return jnp.concatenate([waves, *(jnp.exp(-end / np.array([2, 8, 32])) for end in ends)], axis=-1)


class Trunk(hk.Module):
    def __init__(self, config: HeadConfig):
        super().__init__("trunk")
        self.config = config

    def __call__(self, x: Array, letters: Array, training: bool) -> Array:
        width, present = int(self.config.width or 0), (letters >= 0)[..., None]

        def dropout(x: Array) -> Array:
            # Whole channels of a sequence: neighbours are too alike for single cells to matter.
            rate = self.config.dropout if training else 0
            return hk.dropout(hk.next_rng_key(), rate, x, broadcast_dims=(1,)) if rate else x

        def normalize(x: Array) -> Array:
            return hk.LayerNorm(-1, create_scale=True, create_offset=True)(x)

        if self.config.standardized:
            centre, spread = (
                jax.lax.stop_gradient(hk.get_parameter(name, x.shape[-1:], init=start))
                for name, start in (("centre", jnp.zeros), ("spread", jnp.ones))
            )
            x = (x - centre) * (1 / spread)
        # A peptide's embedding says little, so it must know to rely on its letters.
        shortness = jnp.log(LONGEST_SEEN / jnp.clip(present.sum(axis=1, keepdims=True), 1, LONGEST_SEEN))
        x = hk.Linear(width, name="states")(dropout(x))
        x += hk.Embed(26, width, w_init=hk.initializers.RandomNormal(0.2))(jnp.maximum(letters, 0))
        x += hk.Linear(width, with_bias=False, w_init=jnp.zeros, name="length")(shortness)
        if self.config.positions:
            x += hk.Linear(width, with_bias=False, name="places")(_places(present))
        for _ in range(self.config.blocks):
            x += dropout(jax.nn.gelu(convolution(normalize(x), letters >= 0, width, 3, "convolution")))
        return normalize(x)


class Parameterizer(hk.Module):
    def __init__(self, config: HeadConfig, name: str):
        super().__init__(name)
        self.config = config

    def __call__(self, x: Array, letters: Array, ignored: Array | None = None) -> list[Factors]:
        ranks = self.config.substitution_rank, self.config.gap_rank, self.config.gap_rank
        forms: list[Factors] = []
        for name, rank, bias in zip("SOE", ranks, self.config.biases, strict=True):
            if name == "E" and self.config.linear_gaps:
                return [*forms, forms[-1]]
            values, weights = x[..., :0], jnp.zeros(0)
            if rank:
                values = hk.Linear(rank, name=name)(x)
                # Positive weights make the form start positive semi-definite.
                start = hk.initializers.Constant(self.config.gain)
                weights = hk.get_parameter(f"{name}_weights", [rank], init=start) / np.sqrt(rank)
            if name == "S" and self.config.residue_term:
                values, weights = self._with_residue_term(x, letters, values, weights)
            if ignored is not None:
                values = jnp.where(ignored[..., None], 0, values)
            offset = hk.get_parameter(f"{name}_bias", [1], init=hk.initializers.Constant(bias))
            forms.append(
                Factors(
                    jnp.pad(values, ((0, 0), (0, 0), (0, 1)), constant_values=1), jnp.append(weights, offset)
                )
            )
        return forms

    def _with_residue_term(
        self, x: Array, letters: Array, values: Array, weights: Array
    ) -> tuple[jax.Array, jax.Array]:
        """Adds gate(i) gate(j) matrix[x[i], y[j]], with a matrix that starts as a multiple of BLOSUM62."""
        spectrum, vectors = np.linalg.eigh(blosum62() / 6)
        start = np.zeros((26, len(STANDARD)), np.float32)
        start[letter_codes(STANDARD)] = vectors * np.sqrt(abs(spectrum))
        table = hk.get_parameter("residues", start.shape, init=hk.initializers.Constant(start))
        signs = hk.get_parameter(
            "residue_weights", spectrum.shape, init=hk.initializers.Constant(np.sign(spectrum))
        )
        gate = jax.nn.softplus(hk.Linear(1, w_init=jnp.zeros, name="gate")(x) + 0.5)
        return jnp.concatenate([values, gate * table[letters]], axis=-1), jnp.append(weights, signs)


def classifier() -> Float[Array, " 3"]:
    """w1, w2 and b of equation 2."""
    return hk.get_parameter("classifier", [3], init=hk.initializers.Constant(np.array([0.5, 0.5, 0.0])))


def homology_logit(coefficients: Array, score: Array | float, log_cells: Array) -> Array:
    return abs(coefficients[0]) * score - abs(coefficients[1]) * log_cells + coefficients[2]


def log_cells(cells: Array | float) -> Array:
    xp = namespace(cells)
    return xp.log(xp.maximum(cells, FEWEST_CELLS))
