"""What a whole schedule would cost, from the steps that were taken."""

from collections.abc import Sequence
from pathlib import Path

import jax
import pandas as pd

from dedal.training import trainer
from dedal.training.batches import Batch
from dedal.training.language import Masked
from dedal.training.objective import Objective

SUSTAINED_FLOPS = 4e14  # an assumption: 40% of an H100's peak in bfloat16
STEPS_SAMPLED = 16


def operations(objective: Objective, parts: Sequence[trainer.Part[Batch | Masked]]) -> float:
    """Floating-point operations in the encoder's matrix products, padding included, for one step."""
    encoder = objective.model.encoder
    shapes = [
        tokens.shape
        for _, batch in parts
        for tokens in ([batch.tokens] if isinstance(batch, Masked) else [batch.x.inputs, batch.y.inputs])
        if tokens.ndim == 2  # and not a frozen encoder's cached states
    ]
    forward = sum(count * encoder.operations(n) for count, n in shapes)
    return forward * (1 if not objective.how.dropout else 4 if objective.how.remat else 3)


def estimate(
    objective: Objective, batches: trainer.Batches[Batch | Masked], folder: Path, steps: int
) -> pd.DataFrame:
    """For `steps` in all. The first three rows are measured, and the rest extrapolated."""
    last = trainer.read_history(folder)[-1]
    each = sum(operations(objective, batches(step)) for step in range(STEPS_SAMPLED)) / STEPS_SAMPLED
    hours_here, hours_there = steps * last["seconds a step"] / 3600, steps * each / SUSTAINED_FLOPS / 3600
    rows = {
        "steps taken": last["step"],
        f"seconds a step, on {jax.device_count()} x {jax.devices()[0].device_kind}": last["seconds a step"],
        "share of a step spent on input": last["input share"],
        f"hours for {steps:,} steps here, estimated": hours_here,
    }
    if each:
        rows["TFLOP a step, counted"] = each / 1e12
        rows[f"hours for {steps:,} steps at {SUSTAINED_FLOPS / 1e12:g} TFLOP/s, estimated"] = hours_there
    return pd.DataFrame(rows.items(), columns=["cost", "value"])
