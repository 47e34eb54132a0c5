"""The parameterizer (the paper's S1.2.2) and the homology classifier (equation 2).

Each symmetric bilinear form is held as A diag(w) A^T. So a sequence is reduced once to its factors,
and a pair costs one low-rank product, which `dedal.dp` fuses into the recursion.
"""

from __future__ import annotations  # or a NamedTuple would import JAX, only to read them

from dataclasses import replace
from functools import cache, partial
from types import ModuleType
from typing import Literal, NamedTuple, cast

import numpy as np
from jaxtyping import Bool, Float, Int

from dedal.bio.sequences import STANDARD, blosum62, letter_codes, uninformative
from dedal.dp.forms import Array, LowRank, namespace
from dedal.model.config import HeadConfig
from dedal.model.layers import Layers, neighbourhoods, softplus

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


type Parameters = tuple[LowRank, LowRank | float, LowRank | float]  # S, O and E


def matrices(x: list[Factors], y: list[Factors]) -> Parameters:
    """S, O and E for each pair. Gap penalties that are only a bias come as scalars, which cost nothing."""
    S, *gaps = (LowRank(a.values * a.weights, b.values) for a, b in zip(x, y, strict=True))
    O, E = (
        replace(form, softplus=True) if len(a.weights) > 1 else cast(float, softplus(a.weights[0]))
        for form, a in zip(gaps, x[1:], strict=True)
    )
    return S, O, E


def features(
    layers: Layers, config: HeadConfig, states: Float[Array, "batch n taps width"], residues: Residues
) -> Features:
    x, xp = trunk(layers, config, states, residues.letters), layers.xp
    parameterize = partial(_parameterize, layers, x, residues.letters)
    forms = dict.fromkeys(("alignment", "homology"), parameterize("alignment", config))
    if config.separate_homology:
        own = replace(config, gap_rank=0) if config.hit_gap_rank else config
        forms["homology"] = parameterize("homology", own, residues.uninformative)
    if config.hit_gap_rank:
        gaps_only = replace(config, substitution_rank=0, residue_term=False, gap_rank=config.hit_gap_rank)
        (bias, *gaps), shared = parameterize("hit", gaps_only), forms["homology"][0]
        weights = shared.weights[:-1]
        weights = weights * (1 + layers.parameter("hit_scales", "b", np.zeros(len(weights))))
        forms["hit"] = [shared._replace(weights=xp.append(weights, bias.weights)), *gaps]
    return Features(x, forms)


def trunk(
    layers: Layers, config: HeadConfig, states: Float[Array, "batch n taps width"], letters: Array
) -> Float[Array, "batch n width"]:
    """Convolutions along the sequence. The paper's model has none."""
    xp, width = layers.xp, config.width
    x, present = xp.asarray(states, np.float32).reshape(*states.shape[:2], -1), letters >= 0
    if not width:
        return x
    length = present.sum(axis=1)[:, None, None].astype(np.float32)

    def numbered(name: str, k: int) -> str:
        return f"trunk/{name}_{k}" if k else f"trunk/{name}"

    if config.standardized:
        centre = layers.parameter("trunk", "centre", np.zeros(x.shape[-1]), trained=False)
        x = (x - centre) * (1 / layers.parameter("trunk", "spread", np.ones(x.shape[-1]), trained=False))
    # A peptide's embedding says little, so it must know to rely on its letters.
    shortness = xp.log(LONGEST_SEEN / xp.clip(length, 1, LONGEST_SEEN))
    x = layers.linear("trunk/states", layers.dropout(x, config.dropout), width)
    x += layers.embed("trunk/embed", xp.maximum(letters, 0), 26, width)
    x += layers.linear("trunk/length", shortness, width, bias=False, from_zero=True)
    if config.positions:
        x += layers.linear("trunk/places", _places(xp, x.shape[1], length), width, bias=False)
    for k in range(config.blocks):
        around = neighbourhoods(layers.normalize(numbered("layer_norm", k), x), present, 3)
        update = layers.gelu(layers.linear(numbered("convolution", k), around, width))
        x += layers.dropout(update, config.dropout)
    return layers.normalize(numbered("layer_norm", config.blocks), x)


def _places(xp: ModuleType, size: int, length: Float[Array, "batch 1 1"]) -> Float[Array, "batch n features"]:
    """Waves along the sequence, from which S can favour the diagonal, and nearness to each end."""
    before = xp.arange(size, dtype=np.float32)[:, None]
    waves = xp.cos(np.pi * np.arange(1, 9, dtype="f") * (before + 0.5) / xp.maximum(length, 1))
    ends = (before + 0 * length, xp.maximum(length - 1 - before, 0))
    return xp.concatenate([waves, *(xp.exp(-end / np.array([2, 8, 32], "f")) for end in ends)], axis=-1)


def _parameterize(
    layers: Layers, x: Array, letters: Array, task: str, config: HeadConfig, ignored: Array | None = None
) -> list[Factors]:
    xp, ranks = layers.xp, (config.substitution_rank, config.gap_rank, config.gap_rank)
    forms: list[Factors] = []
    for name, rank, bias in zip("SOE", ranks, config.biases, strict=True):
        if name == "E" and config.linear_gaps:
            return [*forms, forms[-1]]
        values, weights = x[..., :0], xp.zeros(0, np.float32)
        if rank:
            values = layers.linear(f"{task}/{name}", x, rank)
            # Positive weights make the form start positive semi-definite.
            weights = layers.parameter(task, f"{name}_weights", np.full(rank, config.gain)) / rank**0.5
        if name == "S" and config.residue_term:
            more = _residue_term(layers, x, letters, task)
            values, weights = xp.concatenate([values, more.values], axis=-1), xp.append(weights, more.weights)
        if ignored is not None:
            values = xp.where(ignored[..., None], 0, values)
        values = xp.concatenate([values, xp.ones((*x.shape[:2], 1), np.float32)], axis=-1)
        forms.append(
            Factors(values, xp.append(weights, layers.parameter(task, f"{name}_bias", np.array([bias]))))
        )
    return forms


def _residue_term(layers: Layers, x: Array, letters: Array, task: str) -> Factors:
    """gate(i) gate(j) matrix[x[i], y[j]], with a matrix that starts as a multiple of BLOSUM62."""
    table, signs = _blosum_factors()
    letter = layers.parameter(task, "residues", table)[letters]
    weights = layers.parameter(task, "residue_weights", signs)
    gate = layers.linear(f"{task}/~_with_residue_term/gate", x, 1, from_zero=True)
    return Factors(softplus(gate + 0.5) * letter, weights)


@cache
def _blosum_factors() -> tuple[np.ndarray, np.ndarray]:
    spectrum, vectors = np.linalg.eigh(blosum62() / 6)
    table = np.zeros((26, len(STANDARD)), np.float32)
    table[letter_codes(STANDARD)] = vectors * np.sqrt(abs(spectrum))
    return table, np.sign(spectrum)


def classifier(layers: Layers) -> Float[Array, " 3"]:
    """w1, w2 and b of equation 2."""
    return layers.parameter("~", "classifier", np.array([0.5, 0.5, 0.0]))


def homology_logit(coefficients: Array, score: Array | float, log_cells: Array) -> Array:
    return abs(coefficients[0]) * score - abs(coefficients[1]) * log_cells + coefficients[2]


def log_cells(cells: Array | float) -> Array:
    xp = namespace(cells)
    return xp.log(xp.maximum(cells, FEWEST_CELLS))
