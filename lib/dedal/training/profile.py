"""The objective of a query's profile: equation 5 again, with targets that are bare letters."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from dedal.model import head, networks
from dedal.model.head import Factors
from dedal.model.weights import Weights
from dedal.training.batches import Side
from dedal.training.objective import Objective


@dataclass(frozen=True)
class ProfileObjective(Objective):
    """In its batches, x has the encoder's states, and y has none."""

    @jax.jit(static_argnums=0)
    def initialize(self, key: jax.Array) -> Weights:
        states = jnp.zeros((1, 1, len(self.model.head.taps), self.model.encoder.width))
        return {
            "profile": networks.profile.init(key, self.model.head, states, head.Residues.of(["M"], 1)),
            "head": networks.classifier.init(None),
        }

    def _forms(self, params: Weights, key: jax.Array, side: Side) -> dict[str, list[Factors]]:
        letters = side.residues.letters
        if side.inputs.size:
            S, *gaps = networks.profile.apply(
                params["profile"], key, self.model.head, side.inputs, side.residues, True
            )
            raw = [gap + jnp.log(-jnp.expm1(-gap - 1e-6)) for gap in gaps]  # `head.matrices` adds a softplus
        else:
            S, raw = jax.nn.one_hot(letters, 26), [jnp.ones(letters.shape)] * 2
        padded = (jnp.stack([gap, 0 * gap], axis=-1) for gap in raw)  # or it would be read as a constant
        forms = [Factors(values, np.ones(values.shape[-1], "f")) for values in (S, *padded)]
        return {"alignment": forms, "homology": forms}
