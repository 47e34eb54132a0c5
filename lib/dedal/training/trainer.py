"""The one training loop. It knows a loss, a source of batches and a schedule, and nothing of proteins."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp

from dedal.errors import DedalError
from dedal.model.weights import Weights
from dedal.runtime import hosts
from dedal.runtime.files import write_json
from dedal.runtime.progress import bar

# Of params, a key and a batch. Equal losses share their compiled code.
type Loss[Batch] = Callable[[Weights, jax.Array, Batch], tuple[jax.Array, Terms]]
type Terms = dict[str, jax.Array]
type Batches[Batch] = Callable[[int], Sequence[Part[Batch]]]  # of a step
History = list[dict[str, float]]
Watch = Callable[[History], object]


@dataclass(frozen=True)
class Schedule:
    """The defaults are those of the paper's multi-task phase."""

    steps: int = 2_000_000
    batch_size: int = 128
    learning_rate: float = 1e-4
    warmup: int = 8000
    decay: Literal["inverse_sqrt", "linear", "none"] = "inverse_sqrt"
    weight_decay: float = 0.0
    muon: bool = False  # orthogonalized steps for the large matrices, in place of Adam's
    checkpoint_every: int = 5000
    micro_batch: int | None = None  # how many go through at once; their gradients are accumulated
    patience: int | None = None  # stop after this many checkpoints with no better validation "score"

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "checkpoint_every", "micro_batch"):
            if (value := getattr(self, name)) is not None and (not isinstance(value, int) or value < 1):
                raise DedalError(f"{name} must be a whole number, at least 1, not {value!r}")
        if not isinstance(self.learning_rate, int | float) or self.learning_rate <= 0:
            raise DedalError(f"learning_rate must be a number above 0, not {self.learning_rate!r}")
        if self.batch_size % (self.micro_batch or 1):
            raise DedalError(f"micro_batch, {self.micro_batch}, must divide batch_size, {self.batch_size}")

    @property
    def at_once(self) -> int:
        return self.micro_batch or self.batch_size

    def rate(self, done: int) -> float:
        warmup = max(self.warmup, 1)
        rising = optax.linear_schedule(0, 1, warmup)(done + 1)
        falling = {
            "inverse_sqrt": lambda done: (warmup / (done + 1)) ** 0.5,  # Optax has no such schedule
            "linear": optax.linear_schedule(1, 0, self.steps),
            "none": optax.constant_schedule(1),
        }[self.decay](done)
        return self.learning_rate * min(float(rising), float(falling))


class Part[Batch](NamedTuple):
    """A step's loss is the sum of its parts' losses, each times its share."""

    share: float
    batch: Batch


class TrainingState(NamedTuple):
    params: Weights
    optimizer: optax.OptState
    best: Weights  # with patience, the params that have validated best


def _optimizer(weight_decay: float, muon: bool) -> optax.GradientTransformation:
    decay = optax.add_decayed_weights(weight_decay, lambda params: jax.tree.map(lambda p: p.ndim > 1, params))
    steps = optax.scale_by_adam()
    if muon:
        # As large as Adam's steps tend to be, so that one learning rate serves both.
        sized = optax.stateless_with_tree_map(lambda step, _: 0.2 * max(step.shape) ** 0.5 * step)
        axes = partial(jax.tree.map, lambda _: optax.contrib.MuonDimensionNumbers())
        steps = optax.partition(
            {
                "large": optax.chain(optax.contrib.scale_by_muon(weight_dimension_numbers=axes), sized),
                "small": steps,
            },
            partial(jax.tree.map, lambda p: "large" if p.ndim == 2 and min(p.shape) >= 32 else "small"),
        )
    return optax.chain(optax.clip_by_global_norm(1.0), steps, decay)


@jax.jit(static_argnums=0, donate_argnums=1)
def _accumulate[Batch](
    loss: Loss[Batch],
    total: Weights,
    params: Weights,
    frozen: Weights,
    seed: int,
    count: int,
    part: Part[Batch],
) -> tuple[Weights, Terms]:
    key = jax.random.fold_in(jax.random.key(seed), count)
    (value, terms), gradients = jax.value_and_grad(
        lambda params: loss(params | frozen, key, part.batch), has_aux=True
    )(params)
    total = jax.tree.map(lambda so_far, more: so_far + part.share * more, total, gradients)
    return total, {name: part.share * term for name, term in {"loss": value, **terms}.items()}


@jax.jit(static_argnums=(0, 1))
def _descend(
    weight_decay: float,
    muon: bool,
    params: Weights,
    moments: optax.OptState,
    gradients: Weights,
    rates: dict[str, float],
) -> tuple[Weights, optax.OptState, jax.Array, Weights]:
    """Also returns the gradient's norm, and zeros to accumulate the next one in."""
    changes, moments = _optimizer(weight_decay, muon).update(gradients, moments, params)
    params = {part: optax.tree.add_scale(params[part], -rates[part], changes[part]) for part in params}
    return params, moments, optax.tree.norm(gradients), jax.tree.map(jnp.zeros_like, gradients)


def fit[Batch](
    loss: Loss[Batch],
    params: Weights,
    batches: Batches[Batch],
    schedule: Schedule,
    folder: Path,
    seed: int,
    validate: Callable[[Weights], dict[str, float]] = lambda params: {},
    *,
    frozen: Weights | None = None,
    slowed: Mapping[str, float] | None = None,
    watch: Watch | None = None,
) -> Weights:
    """The trained `params`, which the loss sees together with `frozen`. `slowed` scales some parts' rates.

    `folder` gets checkpoints, and history.json with a row for the start and for each. A second call resumes.
    """
    early = schedule.patience is not None
    state = TrainingState(
        params, _optimizer(schedule.weight_decay, schedule.muon).init(params), params if early else {}
    )
    state, fixed, total = hosts.replicated((state, dict(frozen or {}), jax.tree.map(np.zeros_like, params)))
    options = ocp.CheckpointManagerOptions(max_to_keep=2, enable_async_checkpointing=False)
    with ocp.CheckpointManager((folder / "checkpoints").resolve(), options=options) as checkpoints:
        if start := checkpoints.latest_step() or 0:
            state = checkpoints.restore(start, args=ocp.args.StandardRestore(state))
            history = [row for row in read_history(folder) if row["step"] <= start]
        else:
            history = [{"step": 0, **validate(jax.device_get(state.params | fixed))}]
        recent, times = [], []
        for step in bar(range(start, schedule.steps), "Training", total=schedule.steps, initial=start):
            if early and _since_best(history) >= (schedule.patience or 0):
                break
            began = time.perf_counter()
            parts = [Part(part.share, hosts.divided(part.batch)) for part in batches(step)]
            loaded = time.perf_counter()
            with jax.set_mesh(hosts.mesh()):
                found = []
                for count, part in enumerate(parts, step * len(parts)):
                    total, some = _accumulate(loss, total, state.params, fixed, seed, count, part)
                    found.append(some)
                rates = {part: schedule.rate(step) * (slowed or {}).get(part, 1) for part in params}
                *updated, norm, total = _descend(
                    schedule.weight_decay, schedule.muon, *state[:2], total, rates
                )
            terms = defaultdict(float, {"gradient norm": float(norm)})
            for some in found:
                for name, value in some.items():
                    terms[name] += float(value)
            if not all(map(math.isfinite, terms.values())):
                raise DedalError(
                    f"the loss or its gradient is not finite at step {step + 1}; {folder} keeps the last "
                    "good checkpoint, if there was one. Try a lower learning_rate"
                )
            state = TrainingState(updated[0], updated[1], state.best)
            recent.append(terms)
            times.append((loaded - began, time.perf_counter() - began))
            if (step + 1) % schedule.checkpoint_every == 0 or step + 1 == schedule.steps:
                row = {name: float(np.mean([row[name] for row in recent])) for name in terms}
                row |= validate(jax.device_get(state.params | fixed)) | _timing(times)
                history, recent, times = [*history, {"step": step + 1, **row}], [], []
                if early and not _since_best(history):
                    state = state._replace(best=state.params)
                if hosts.is_first():
                    write_json(folder / "history.json", history)
                checkpoints.save(step + 1, args=ocp.args.StandardSave(state))
                if watch:
                    watch(history)
    return jax.device_get(state.best if early else state.params)


def read_history(folder: Path) -> History:
    return json.loads((folder / "history.json").read_text())


def _since_best(history: History) -> int:
    return len(history) - 1 - int(np.argmax([row["score"] for row in history]))


def _timing(times: list[tuple[float, float]]) -> dict[str, float]:
    loading, whole = np.array(times).T
    seconds = float(np.median(whole))  # the steps that compile are far slower
    return {"seconds a step": seconds, "input share": float(loading.mean()) / seconds}
