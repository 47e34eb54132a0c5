import jax
import jax.numpy as jnp
import numpy as np
import pytest

from dedal import DedalError, runs
from dedal.training.trainer import Schedule, fit

SCHEDULE = Schedule(steps=30, learning_rate=0.3, warmup=2, checkpoint_every=10)


def loss(params, key, batch):
    return jnp.sum((params["w"] - batch + 0.1 * jax.random.normal(key)) ** 2), {}


def run(folder, batches=lambda step: 3.0 + np.sin(step) / 10):
    return fit(loss, {"w": jnp.zeros(2)}, batches, SCHEDULE, folder, seed=0)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, DedalError])
def test_a_stopped_run_resumes_to_the_same_result(tmp_path, fault):
    def failing(step):
        if step == 17 and fault is KeyboardInterrupt:
            raise KeyboardInterrupt
        return np.float64(np.nan) if step == 17 else 3.0 + np.sin(step) / 10

    params, history = run(tmp_path / "whole")
    assert params["w"].tolist() == pytest.approx([3, 3], abs=0.5)
    with pytest.raises(fault, match="not finite at step 18" if fault is DedalError else None):
        run(tmp_path / "broken", failing)
    asked = []
    resumed, resumed_history = run(
        tmp_path / "broken", lambda step: asked.append(step) or 3.0 + np.sin(step) / 10
    )
    assert (asked[0], resumed["w"].tolist(), resumed_history) == (10, params["w"].tolist(), history)


def test_the_default_schedule_is_the_papers():
    assert [float(Schedule().rate(step - 1)) for step in (4000, 8000, 32_000)] == pytest.approx(
        [5e-5, 1e-4, 5e-5]
    )


def test_runs_never_share_a_folder(tmp_path):
    with (
        runs.open_run(tmp_path, "a", {"seed": 0}) as first,
        runs.open_run(tmp_path, "a", {"seed": 1}) as second,
    ):
        assert first != second
        with pytest.raises(DedalError, match="another process"), runs.open_run(tmp_path, "a", {"seed": 0}):
            pass
