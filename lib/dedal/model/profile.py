"""A query's profile: S, O and E against targets of which only the letters are known."""

from __future__ import annotations  # or a NamedTuple would import JAX, only to read them

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from dedal.bio.sequences import STANDARD, blosum62, letter_codes
from dedal.dp.forms import Array
from dedal.model.config import HeadConfig
from dedal.model.head import Residues, trunk
from dedal.model.layers import Layers, softplus

WIDTH = 128
OPENING, EXTENDING = 3.2, 0.3  # in nats, as are BLOSUM62's scores once multiplied by the next
CLASSICAL_NATS = 0.3
UNKNOWN = -0.3  # the score of a letter that is no standard residue, or of a residue that gives no evidence


class Profile(NamedTuple):
    S: Float[Array, "... n 26"]
    O: Float[Array, "... n"]
    E: Float[Array, "... n"]


def classical(letters: np.ndarray) -> Profile:
    """BLOSUM62's, for a model that has not been taught a profile."""
    return Profile(_matrix()[letters], *(np.full(len(letters), gap, "f") for gap in (OPENING, EXTENDING)))


def learned(
    layers: Layers, config: HeadConfig, states: Float[Array, "batch n taps width"], residues: Residues
) -> Profile:
    """It starts as the classical one."""
    own = replace(config, width=min(WIDTH, config.width or WIDTH), blocks=1, positions=False)
    x, xp = trunk(layers, own, states, residues.letters), layers.xp
    S = (
        layers.parameter("~", "matrix", _matrix())[residues.letters]
        + layers.linear("S", x, 26, from_zero=True) / 2
    )
    heeded = ~residues.uninformative[..., None] & np.isin(np.arange(26), letter_codes(STANDARD))
    start = np.log(np.expm1([OPENING - EXTENDING, EXTENDING])).astype("f")
    more, E = xp.unstack(softplus(layers.linear("gaps", x, 2, from_zero=True) + start), axis=-1)
    return Profile(xp.where(heeded, S, UNKNOWN), E + more, E)


def _matrix() -> np.ndarray:
    table, codes = np.full((26, 26), UNKNOWN, np.float32), letter_codes(STANDARD)
    table[np.ix_(codes, codes)] = CLASSICAL_NATS * blosum62()
    return table
