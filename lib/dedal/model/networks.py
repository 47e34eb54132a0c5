"""The heads as Haiku networks: to train them, and to run them on an accelerator."""

from collections.abc import Callable

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

from dedal.dp import posing  # noqa: F401 (it teaches JAX the forms that a head's features become)
from dedal.dp.forms import Array
from dedal.model import head
from dedal.model import profile as profiles
from dedal.model.config import HeadConfig
from dedal.model.head import Residues


class _Parameter(hk.Module):
    def __call__(self, key: str, start: np.ndarray) -> Array:
        return hk.get_parameter(key, start.shape, init=hk.initializers.Constant(start))


class HaikuLayers:
    xp = jnp

    def __init__(self, training: bool = False):
        self._training = training

    def parameter(self, name: str, key: str, start: np.ndarray, trained: bool = True) -> Array:
        value = _Parameter(hk.force_name(name))(key, start)
        return value if trained else jax.lax.stop_gradient(value)

    def linear(self, name: str, x: Array, size: int, bias: bool = True, from_zero: bool = False) -> Array:
        return hk.Linear(size, bias, jnp.zeros if from_zero else None, name=hk.force_name(name))(x)

    def embed(self, name: str, codes: Array, count: int, size: int) -> Array:
        return hk.Embed(count, size, w_init=hk.initializers.RandomNormal(0.2), name=hk.force_name(name))(
            codes
        )

    def normalize(self, name: str, x: Array) -> Array:
        return hk.LayerNorm(-1, create_scale=True, create_offset=True, name=hk.force_name(name))(x)

    def gelu(self, x: Array) -> Array:
        return jax.nn.gelu(x)

    def dropout(self, x: Array, rate: float) -> Array:
        """Whole channels of a sequence: neighbours are too alike for single cells to matter."""
        return hk.dropout(hk.next_rng_key(), rate, x, broadcast_dims=(1,)) if rate and self._training else x


def transformed(network: Callable[..., object]) -> hk.Transformed:
    def call(config: HeadConfig, states: Array, residues: Residues, training: bool = False) -> object:
        return network(HaikuLayers(training), config, states, residues)

    return hk.transform(call)


features, profile = transformed(head.features), transformed(profiles.learned)
classifier = hk.transform(lambda: head.classifier(HaikuLayers()))
