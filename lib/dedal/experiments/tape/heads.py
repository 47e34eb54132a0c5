"""The output heads of the paper's section S2.2."""

import haiku as hk
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from dedal.model.layers import neighbourhoods

States = Float[Array, "batch n width"]
Present = Bool[Array, "batch n"]
CONTACT_BLOCKS = 6


def per_residue(x: States, present: Present, outputs: int, training: bool) -> Array:
    """Two convolutions of width 10, with 256 and 128 filters."""
    for filters in (256, 128):
        x = _dropout(jax.nn.relu(hk.Linear(filters)(neighbourhoods(x, present, 10))), training)
    return hk.Linear(outputs)(x)


def per_sequence(x: States, present: Present, outputs: int, training: bool) -> Array:
    """TAPE's head: a mean weighted by attention, then one hidden layer of 512."""
    weights = jax.nn.softmax(hk.Linear(1, with_bias=False)(x)[..., 0], where=present)
    pooled = jnp.einsum("bn,bnd->bd", weights, x)
    return hk.Linear(outputs)(_dropout(jax.nn.relu(hk.Linear(512)(pooled)), training))


def per_pair(x: States, present: Present, outputs: int, channels: int) -> Array:
    """Embeddings of half the width, their products and differences, and six residual blocks."""
    x = hk.Linear(x.shape[-1] // 2)(x)
    # A linear map of the pairs' features, without spelling those out.
    mixing = hk.get_parameter("products", (x.shape[-1], channels), init=hk.initializers.VarianceScaling())
    single = hk.Linear(channels)(x)
    pairs = jnp.einsum("bid,dc,bjd->bijc", x, mixing, x) + single[:, :, None] - single[:, None, :]
    inside = (present[:, :, None] & present[:, None, :])[..., None]
    for _ in range(CONTACT_BLOCKS):
        update = pairs
        for _ in range(2):
            update = jax.nn.relu(hk.LayerNorm(-1, create_scale=True, create_offset=True)(update))
            update = hk.Conv2D(channels, 3)(update * inside)
        pairs += update
    logits = hk.Linear(outputs)(pairs)
    return (logits + logits.swapaxes(1, 2)) / 2


def _dropout(x: Array, training: bool) -> Array:
    return hk.dropout(hk.next_rng_key(), 0.1, x) if training else x
