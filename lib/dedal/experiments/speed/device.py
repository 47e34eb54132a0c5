"""Whether the back end that this machine chooses is right in every variant, and how fast it is."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import get_args

import jax
import numpy as np
import pandas as pd

from dedal import dp
from dedal.dp import backends
from dedal.dp.forms import Array
from dedal.dp.posing import pose
from dedal.dp.problem import Mode
from dedal.errors import DedalError
from dedal.evaluation import alignment
from dedal.experiments.speed import kernels, precision

TOLERANCE = 5e-3
ROWS = 24


def tables() -> Iterator[tuple[str, pd.DataFrame]]:
    """Each with its title, as it is ready."""
    checked, device = variants(), f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    worst = checked.groupby(["back end", "mode", "tau"]).agg({"error": "max", "passed": "all"})
    yield f"The kernels against float64, on {device} with JAX {jax.__version__}", worst.reset_index()
    if not checked.passed.all():
        raise DedalError(f"these kernels gave wrong results:\n{checked[~checked.passed]}")
    pairs = 8 if jax.default_backend() == "cpu" else 128
    yield "Their speed", kernels.against_scan({"512 x 512": np.full((pairs, 2), 512)}, rounds=3)
    yield "Embedding and aligning with base", precision.compare("base", alignment.sample_set())


def variants(modes: Sequence[Mode] = get_args(Mode), widths: Sequence[int] = backends.WIDTHS) -> pd.DataFrame:
    """Each one's largest difference from the wavefront in float64, which runs on the processor."""
    rng, shape, rows = np.random.default_rng(0), (2, ROWS, max(widths)), []
    drawn = rng.normal(-0.5, 2, shape), rng.uniform(0.5, 3, shape), rng.uniform(0, 0.1, shape)
    whole = [matrix.astype(np.float32) for matrix in drawn]
    for mode, tau, width in product(modes, (0.0, 1.0), widths):
        lengths, theta = np.array([(ROWS, width), (9, width - 7)]), [matrix[..., :width] for matrix in whole]
        with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
            wide = [matrix.astype(float) for matrix in whole]
            scores, gradients = jax.device_get(_results(wide, lengths, tau, mode, "wavefront"))
        found = _results(theta, lengths, tau, mode, "auto")
        errors = {
            "score": dp.score(theta[0], theta[1], theta[2], lengths, tau, mode=mode) - scores,
            "gradient": np.array(found[1]) - np.array(gradients)[..., :width],
        }
        engine = backends.choose("auto", pose(theta[0], theta[1], theta[2], lengths, mode)).score.__module__
        rows += [(engine.split(".")[2], mode, tau, width, k, float(abs(e).max())) for k, e in errors.items()]
    table = pd.DataFrame(rows, columns=["back end", "mode", "tau", "width", "of", "error"])
    return table.assign(passed=table.error <= TOLERANCE)


@partial(jax.jit, static_argnums=(2, 3, 4))
def _results(
    theta: list[np.ndarray], lengths: np.ndarray, tau: float, mode: Mode, backend: backends.Backend
) -> tuple[Array, list[Array]]:
    scores, pull = jax.vjp(partial(dp.score, lengths=lengths, tau=tau, mode=mode, backend=backend), *theta)
    return scores, list(pull(jax.numpy.ones_like(scores)))
