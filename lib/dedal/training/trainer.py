"""The one training loop. It knows a loss, a source of batches and a schedule, and nothing of proteins."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp

from dedal.errors import DedalError
from dedal.files import write_json
from dedal.progress import bar

Loss = Callable[[Any, jax.Array, Any], tuple[jax.Array, dict[str, jax.Array]]]  # of params, key and batch


@dataclass(frozen=True)
class Schedule:
    """The defaults are those of the paper's multi-task phase."""

    steps: int = 2_000_000
    batch_size: int = 128
    learning_rate: float = 1e-4
    warmup: int = 8000
    decay: Literal["inverse_sqrt", "linear"] = "inverse_sqrt"
    weight_decay: float = 0.0
    checkpoint_every: int = 1000

    def rate(self, done: Any) -> Any:
        step, warmup = done + 1, max(self.warmup, 1)
        fall = jnp.sqrt(warmup / step) if self.decay == "inverse_sqrt" else 1 - done / self.steps
        return self.learning_rate * jnp.minimum(step / warmup, fall)

    def optimizer(self) -> optax.GradientTransformation:
        def matrices(params: Any) -> Any:
            return jax.tree.map(lambda leaf: leaf.ndim > 1, params)

        adam = optax.adamw(self.rate, weight_decay=self.weight_decay, mask=matrices)
        return optax.chain(optax.clip_by_global_norm(1.0), adam)


class TrainingState(NamedTuple):
    params: Any
    optimizer: Any


def fit(
    loss: Loss,
    params: Any,
    batches: Callable[[int], Any],
    schedule: Schedule,
    folder: Path,
    seed: int,
    validate: Callable[[Any], dict[str, float]] = lambda params: {},
) -> tuple[Any, list[dict[str, float]]]:
    """The trained parameters, and a row of history for each checkpoint. Resumes from the last in `folder`."""
    optimizer = schedule.optimizer()

    @jax.jit
    def update(state: TrainingState, step: int, batch: Any) -> tuple[TrainingState, dict[str, jax.Array]]:
        key = jax.random.fold_in(jax.random.key(seed), step)
        (total, terms), gradients = jax.value_and_grad(loss, has_aux=True)(state.params, key, batch)
        changes, moments = optimizer.update(gradients, state.optimizer, state.params)
        terms = {"loss": total, **terms, "gradient norm": optax.tree.norm(gradients)}
        return TrainingState(optax.apply_updates(state.params, changes), moments), terms

    state, log = TrainingState(params, optimizer.init(params)), folder / "history.json"
    options = ocp.CheckpointManagerOptions(max_to_keep=2, enable_async_checkpointing=False)
    with ocp.CheckpointManager((folder / "checkpoints").resolve(), options=options) as checkpoints:
        start, history = checkpoints.latest_step() or 0, []
        if start:
            state = checkpoints.restore(start, args=ocp.args.StandardRestore(state))
            history = [row for row in json.loads(log.read_text()) if row["step"] <= start]
        recent, batch = [], batches(start)
        for step in bar(range(start, schedule.steps), "Training", total=schedule.steps, initial=start):
            state, terms = update(state, step, batch)
            batch = batches(step + 1)  # while the update runs
            recent.append({name: float(value) for name, value in terms.items()})
            if not all(map(math.isfinite, recent[-1].values())):
                raise DedalError(
                    f"the loss or its gradient is not finite at step {step + 1}; {folder} keeps the last "
                    "good checkpoint, if there was one. Try a lower learning_rate"
                )
            if (step + 1) % schedule.checkpoint_every == 0 or step + 1 == schedule.steps:
                means = {name: float(np.mean([row[name] for row in recent])) for name in terms}
                history, recent = [*history, {"step": step + 1, **means, **validate(state.params)}], []
                write_json(log, history)
                checkpoints.save(step + 1, args=ocp.args.StandardSave(state))
    return state.params, history
