"""The stopwatch, and the real proteins that it is run on."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache, partial

import jax
import numpy as np

from dedal.data import pfam


def race(runners: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each one's median time in seconds, after a call to compile it."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for runner in runners.values():
        jax.block_until_ready(runner())
    for _ in range(rounds):
        for name, runner in runners.items():
            # A quick one runs several times, as it would in a training loop.
            deadline = time.perf_counter() + 0.05
            while (start := time.perf_counter()) < deadline:
                jax.block_until_ready(runner())
                times[name].append(time.perf_counter() - start)
    return {name: float(np.median(values)) for name, values in times.items()}


@cache
def peak() -> float:
    """Operations a second that the device reaches on one large product of float32 matrices."""
    matrix = jax.numpy.ones((2048 if jax.default_backend() == "cpu" else 16384,) * 2)
    return 2 * len(matrix) ** 3 / race({"product": partial(jax.numpy.matmul, matrix, matrix)})["product"]


def real_domains(count: int) -> list[str]:
    sequences = [family.sequence(member) for family in pfam.families("sample") for member in family.rows]
    return [sequences[k] for k in np.random.default_rng(0).integers(len(sequences), size=count)]


def real_proteins(count: int, seed: int = 0) -> list[str]:
    """Whole proteins of mixed lengths, which ESM-2 can read in one piece."""
    fitting = [protein for protein in pfam.proteins("sample").values() if len(protein) <= 1022]
    return [fitting[k] for k in np.random.default_rng(seed).permutation(len(fitting))[:count]]


def real_family(count: int) -> list[str]:
    """Domains of the sample's largest clan, a family at a time."""
    families = list(pfam.families("sample"))
    clan = Counter(family.clan for family in families if family.clan).most_common(1)[0][0]
    return [f.sequence(member) for f in families if f.clan == clan for member in f.rows][:count]
