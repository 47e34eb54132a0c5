"""The pre-norm transformer that is the paper's encoder or ESM-2, by configuration."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from dedal.model.config import EncoderConfig
from dedal.model.layers import angles
from dedal.model.vocabulary import VOCABULARIES
from dedal.model.weights import Modules

States = Float[Array, "batch tokens width"]
Tokens = Int[Array, "batch tokens"]


class Pass(NamedTuple):
    """How to run the encoder. The default is for inference."""

    dropout: bool = False
    remat: bool = False  # recompute each layer in the backward pass, and keep only its input
    bfloat16: bool = False  # for matrix products; sums and weights stay float32
    exact: bool = False  # or else an accelerator rounds the factors of a product, as it sees fit


def encode(
    config: EncoderConfig, tokens: Tokens, taps: tuple[int, ...], how: Pass | None = None
) -> list[States]:
    """The outputs of the layers in `taps`. The last layer's has been through the final normalization."""
    how = how or Pass()
    rate = config.dropout if how.dropout else 0.0

    def bound(stage: Callable[..., States], name: str, *inputs: Array) -> tuple[Modules, Array | None]:
        key = hk.next_rng_key() if rate or hk.running_init() else None
        return hk.lift(_compiled(stage, config, rate, how)[0], name=name)(key, *inputs), key

    def run(
        stage: Callable[..., States], weights_and_key: tuple[Modules, Array | None], *inputs: Array
    ) -> States:
        return _compiled(stage, config, rate, how)[1](*weights_and_key, *inputs)

    states = [run(_embed, bound(_embed, "input", tokens), tokens)]
    layers = [bound(_layer, f"layer_{k}", states[0], tokens) for k in range(max(taps))]
    if how.remat and layers:
        # In a loop, or XLA would be free to recompute all the layers at once.
        step = jax.checkpoint(lambda x, layer: (run(_layer, layer, x, tokens),) * 2)
        states += list(jax.lax.scan(step, states[0], jax.tree.map(lambda *each: jnp.stack(each), *layers))[1])
    else:
        for layer in layers:
            states.append(run(_layer, layer, states[-1], tokens))
    if max(taps) == config.layers:
        states[-1] = run(_normalize, bound(_normalize, "output", states[-1]), states[-1])
    return [states[tap] for tap in taps]


@cache
def _compiled(
    stage: Callable[..., States], config: EncoderConfig, rate: float, how: Pass
) -> tuple[Callable[..., Modules], Callable[..., States]]:
    # All layers share one compiled function, so outside jit a new length compiles one layer, not twelve.
    init, apply = hk.transform(partial(stage, config, rate))
    if how.bfloat16 or how.exact:
        apply = jax.default_matmul_precision("highest" if how.exact else "BF16_BF16_F32")(apply)
    return init, jax.jit(apply)


def _embed(config: EncoderConfig, rate: float, tokens: Tokens) -> States:
    vocabulary = VOCABULARIES[config.vocabulary]
    table = hk.Embed(len(vocabulary.tokens), config.width, w_init=hk.initializers.RandomNormal())
    x = table(jnp.maximum(tokens, 0)) * vocabulary.scale
    if vocabulary.scale < 1:  # as in dropout, masked tokens are zero and the others make up for them
        masked = tokens == vocabulary.tokens.index("<mask>")
        share = masked.sum(axis=1) / (tokens >= 0).sum(axis=1)
        x = jnp.where(masked[..., None], 0, x / (1 - share[:, None, None]))
    if config.positions == "sinusoidal":
        turns = angles(tokens.shape[1], config.width)
        x += jnp.stack([jnp.sin(turns), jnp.cos(turns)], axis=-1).reshape(len(turns), -1)
    return x


def _layer(config: EncoderConfig, rate: float, x: States, tokens: Tokens) -> States:
    def dropout(x: Array) -> Array:
        return hk.dropout(hk.next_rng_key(), rate, x) if rate else x

    def heads(name: str) -> Float[Array, "heads batch tokens size"]:
        return (
            _linear(config.width, name)(normed).reshape(*x.shape[:2], config.heads, -1).transpose(2, 0, 1, 3)
        )

    normed = _layer_norm("attention_norm")(x)
    query, key, value = heads("query"), heads("key"), heads("value")
    if config.positions == "rotary":
        query, key = _rotate(query), _rotate(key)
    padding = jnp.where(tokens < 0, -1e30, 0.0)[:, None, :]

    def attend(head: tuple[Array, Array, Array]) -> Array:
        query, key, value = head
        return (
            dropout(jax.nn.softmax((query * query.shape[-1] ** -0.5) @ key.swapaxes(-1, -2) + padding))
            @ value
        )

    # On a CPU, one head's weights for a long sequence fit in cache, and all heads' do not.
    one_by_one = not rate and len(x) == 1 and x.shape[1] > 224 and jax.default_backend() == "cpu"
    attended = jax.lax.map(attend, (query, key, value)) if one_by_one else attend((query, key, value))
    x += dropout(_linear(config.width, "attention_out")(attended.transpose(1, 2, 0, 3).reshape(x.shape)))

    hidden = _linear(4 * config.width, "mlp_in")(_layer_norm("mlp_norm")(x))
    hidden *= 0.5 + 0.5 * jax.lax.erf(hidden * 0.5**0.5)  # GELU; jax.nn's goes through the slower erfc
    return x + dropout(_linear(config.width, "mlp_out")(dropout(hidden)))


def _normalize(config: EncoderConfig, rate: float, x: States) -> States:
    return _layer_norm("norm")(x)


def _rotate(x: Float[Array, "... tokens size"]) -> Float[Array, "... tokens size"]:
    turns = angles(*x.shape[-2:])
    cos, sin = jnp.cos(turns), jnp.sin(turns)
    a, b = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], axis=-1)


def _linear(size: int, name: str) -> hk.Linear:
    return hk.Linear(size, w_init=hk.initializers.VarianceScaling(1.0, "fan_avg", "uniform"), name=name)


def _layer_norm(name: str) -> hk.LayerNorm:
    return hk.LayerNorm(-1, create_scale=True, create_offset=True, name=name)
