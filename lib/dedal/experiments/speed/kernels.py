"""Benchmarks of `dedal.dp`."""

import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from dedal import dp
from dedal.dp import wavefront
from dedal.dp.cpu import filling as cpu
from dedal.dp.forms import Array
from dedal.dp.posing import pose
from dedal.experiments.speed.timing import race, real_domains

# For each: tau, whether it is a gradient, and the bytes a cell that any kernel must read and write.
OPERATIONS = {
    "hard score": (0.0, False, 12),
    "hard gradient": (0.0, True, 24),
    "soft score": (1.0, False, 12),
    "soft gradient": (1.0, True, 24),
}

type States = tuple[jax.Array, jax.Array, jax.Array]
Workloads = Mapping[str, np.ndarray]  # each one's lengths, [batch, 2]


def workloads(sides: Sequence[int], cells: int, ragged_pairs: int) -> dict[str, np.ndarray]:
    """Squares of about `cells` in all, and pairs with the lengths of real domains."""
    squares = {f"{side} x {side}": np.full((max(cells // side**2, 2), 2), side) for side in sides}
    return squares | {
        "real lengths": np.array([len(s) for s in real_domains(2 * ragged_pairs)]).reshape(-1, 2)
    }


def _matrices(lengths: np.ndarray) -> list[jax.Array]:
    rng, shape = np.random.default_rng(0), (len(lengths), *lengths.max(axis=0))
    S = rng.standard_normal(shape, np.float32) * 2 - 1.5
    diagonal = np.arange(min(shape[1:]))
    S[:, diagonal, diagonal] += 2.5  # a real path to trace back
    gaps = rng.random((2, *shape), np.float32)
    return [jnp.asarray(x) for x in (S, 4 + 4 * gaps[0], 0.5 + gaps[1], lengths)]


def scan_score(S: jax.Array, O: jax.Array, E: jax.Array, lengths: Array, tau: float) -> Array:
    """The baseline: the wavefront alone, which JAX differentiates by itself."""
    return wavefront.score(pose(S, O, E, lengths, "local"), jnp.full(len(S), tau) if tau else None)


def double_loop_score(S: jax.Array, O: jax.Array, E: jax.Array) -> jax.Array:
    """The paper's naive baseline: the hard score a cell at a time, vectorized over the batch only."""

    def cell(left: States, inputs: tuple[jax.Array, ...]) -> tuple[States, States]:
        (s, o, e, M_up, X_up, Y_up), (M, X, diagonal) = inputs, left
        X = jnp.maximum(M - o, X - e)
        M = s + jnp.maximum(diagonal, 0)
        Y = jnp.maximum(jnp.maximum(M_up, X_up) - o, Y_up - e)
        return (M, X, jnp.maximum(jnp.maximum(M_up, X_up), Y_up)), (M, X, Y)

    def row(above: States, inputs: tuple[jax.Array, ...]) -> tuple[States, jax.Array]:
        _, states = jax.lax.scan(cell, (never[0],) * 3, (*inputs, *above))
        return states, states[0].max(axis=0)

    never = jnp.full((S.shape[2], len(S)), -np.inf)
    _, best = jax.lax.scan(row, (never,) * 3, tuple(x.transpose(1, 2, 0) for x in (S, O, E)))
    return jnp.maximum(best.max(axis=0), 0)


def _compiled(score: Callable[..., Array], operation: str, inputs: Sequence[Array]) -> jax.stages.Compiled:
    tau, gradient, _ = OPERATIONS[operation]
    function: Callable[..., object] = partial(score, tau=tau)
    if gradient:
        function = jax.value_and_grad(lambda *inputs: score(*inputs, tau=tau).sum(), (0, 1, 2))
    return jax.jit(function).lower(*inputs).compile()


def bandwidth() -> float:
    """Bytes a second, read and written, in copying arrays too large for any cache."""
    if jax.default_backend() != "cpu":
        array = jnp.ones(2**28)
        return 2 * array.nbytes / race({"copy": partial(jax.jit(jnp.negative), array)})["copy"]
    arrays = np.ones((2, cpu.THREADS, 2**26 // cpu.THREADS), np.float32)
    with ThreadPoolExecutor(cpu.THREADS) as pool:
        return arrays.nbytes / race({"copy": lambda: list(pool.map(np.copyto, *arrays))})["copy"]


def against_scan(loads: Workloads, rounds: int = 5) -> pd.DataFrame:
    """`dp.score` under jit, and the scan, on the same ready matrices."""
    rows, limit = [], bandwidth()
    for name, lengths in loads.items():
        inputs, cells = _matrices(lengths), lengths.prod(axis=1).sum()
        for operation, (*_, traffic) in OPERATIONS.items():
            sides = {"ours": dp.score, "scan": scan_score}
            ours, scan = race(
                {k: partial(_compiled(f, operation, inputs), *inputs) for k, f in sides.items()}, rounds
            ).values()
            moved = 12 * cells + (traffic - 12) * inputs[0].size  # a gradient's padding is written too
            rows.append(
                (
                    name,
                    len(lengths),
                    operation,
                    1e3 * ours,
                    1e3 * scan,
                    scan / ours,
                    cells / ours / 1e9,
                    moved / ours / limit,
                )
            )
    return pd.DataFrame(
        rows,
        columns=["workload", "pairs", "operation", "ms", "scan ms", "ratio", "GCUPS", "share of bandwidth"],
    )


def gradient_memory(loads: Workloads) -> pd.DataFrame:
    """The soft gradient's peak: XLA's inputs, outputs and temporaries, plus the CPU kernels' scratch."""

    def megabytes(score: Callable[..., Array], inputs: Sequence[Array]) -> float:
        compiled = _compiled(score, "soft gradient", inputs)
        jax.block_until_ready(compiled(*inputs))
        tracemalloc.start()
        jax.block_until_ready(compiled(*inputs))
        scratch, plan = tracemalloc.get_traced_memory()[1], compiled.memory_analysis()
        tracemalloc.stop()
        assert plan
        return (
            scratch + plan.argument_size_in_bytes + plan.output_size_in_bytes + plan.temp_size_in_bytes
        ) / 1e6

    rows = [
        (name, *(megabytes(f, _matrices(lengths)) for f in (dp.score, scan_score)))
        for name, lengths in loads.items()
    ]
    table = pd.DataFrame(rows, columns=["workload", "MB", "scan MB"])
    return table.assign(share=table.MB / table["scan MB"])


def from_factors(loads: Workloads, rounds: int = 5) -> pd.DataFrame:
    """The soft score from factors of rank 64, 16 and 16, against the scan on their ready products.

    Unrelated pairs score low, and so stay in the CPU kernel's quicker arithmetic.
    """

    def fused(forms: list[dp.LowRank], lengths: Array) -> Array:
        return dp.score(forms[0], forms[1], forms[2], lengths, 1.0)

    rows, rng = [], np.random.default_rng(0)
    for (name, lengths), related in product(loads.items(), (False, True)):
        forms = []
        for rank, bias in (64, -1.5), (16, 6.0), (16, 0.5):
            x, y = (rng.normal(0, rank**-0.25, (len(lengths), size, rank)) for size in lengths.max(axis=0))
            if related and rank == 64:  # 2.5 for each residue down the diagonal
                shared = min(lengths.max(axis=0))
                y[:, :shared] = 0.5 * x[:, :shared] + 0.87 * y[:, :shared]
            x[..., 0], y[..., 0] = bias, 1
            forms.append(dp.LowRank(jnp.asarray(x), jnp.asarray(y), softplus=rank == 16))
        ready = [*(form.dense() for form in forms), jnp.asarray(lengths)]
        runners = {
            "ours": partial(jax.jit(fused), forms, ready[3]),
            "scan": partial(_compiled(scan_score, "soft score", ready), *ready),
        }
        np.testing.assert_allclose(runners["ours"](), runners["scan"](), rtol=1e-4)
        ours, scan = race(runners, rounds).values()
        rows.append((name, len(lengths), related, 1e3 * ours, 1e3 * scan, scan / ours))
    return pd.DataFrame(rows, columns=["workload", "pairs", "related", "ms", "scan ms", "ratio"])


def against_parasail(loads: Workloads, rounds: int = 5) -> pd.DataFrame:
    """BLOSUM62 with traceback, on one thread each. parasail's time is that of its fastest 16-bit kernel."""
    import parasail

    matrix, residues, rows = parasail.blosum62, "".join(real_domains(200)), []
    codes = np.array(matrix.mapper)[np.frombuffer(residues.encode(), np.uint8)].astype(np.int32)

    def theirs(kernel: Callable[..., parasail.Result], pairs: list[tuple[str, str]]) -> list[int]:
        results = (kernel(x, y, 11, 1, matrix) for x, y in pairs)
        return [result.score for result in results if result.cigar is not None]

    for name, lengths in loads.items():
        starts = np.random.default_rng(0).integers(len(residues) - lengths.max(), size=lengths.shape)
        x, y = (codes[starts[:, k, None] + np.arange(lengths[:, k].max())] for k in range(2))
        pairs = [
            (residues[a : a + n], residues[b : b + m]) for (a, b), (n, m) in zip(starts, lengths, strict=True)
        ]
        runners: dict[str, Callable[[], Sequence[object]]] = {
            "ours": partial(dp.best_path, dp.Lookup(matrix.matrix, x, y), 11, 1, lengths, backend="cpu")
        }
        runners |= {
            k: partial(theirs, getattr(parasail, f"sw_trace_{k}_16"), pairs) for k in ("striped", "scan")
        }
        with patch.object(cpu, "THREADS", 1):
            np.testing.assert_array_equal(runners["ours"]()[0], runners["scan"]())
            ours, *others = race(runners, rounds).values()
        rows.append((name, len(lengths), 1e3 * ours, 1e3 * min(others), min(others) / ours))
    return pd.DataFrame(rows, columns=["workload", "pairs", "ms", "parasail ms", "ratio"])


def scaling(sides: Sequence[int], batches: Sequence[int], rounds: int = 3) -> pd.DataFrame:
    """The paper's figure S3: the hard score's time by length and batch size."""
    rows = []
    for batch in batches:
        for side in sides:
            *theta, lengths = _matrices(np.full((batch, 2), side))
            runners = {
                "double loop": partial(jax.jit(double_loop_score), *theta),
                "wavefront scan": partial(jax.jit(partial(scan_score, tau=0.0)), *theta, lengths),
                "dedal.dp": partial(jax.jit(dp.score), *theta, lengths),
            }
            np.testing.assert_allclose(runners["double loop"](), runners["dedal.dp"](), rtol=1e-4)
            rows += [
                (batch, side, method, 1e3 * seconds) for method, seconds in race(runners, rounds).items()
            ]
    return pd.DataFrame(rows, columns=["pairs", "length", "method", "ms"])
