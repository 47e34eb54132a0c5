"""What a user waits for: each command from a cold process, and the stages of training and of search."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np
import pandas as pd

from dedal.data.examples import Example
from dedal.errors import DedalError
from dedal.experiments.speed.timing import peak, race, real_domains, real_family, real_proteins
from dedal.training.batches import collate
from dedal.training.objective import Objective

# A child's peak memory starts from its parent's, so a small process stands in between.
_MEASURE = """import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def command(*arguments: str | Path, caches: Path | None = None) -> tuple[float, float]:
    """Seconds, and the peak in megabytes."""
    line: list[str | Path] = [
        sys.executable,
        "-c",
        _MEASURE,
        Path(sys.executable).with_name("dedal"),
        *arguments,
    ]
    names = ("DEDAL_CACHE", "NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR") if caches else ()
    settings = os.environ | dict.fromkeys(names, str(caches))
    done = subprocess.run(line, capture_output=True, text=True, env=settings)
    if done.returncode:
        raise DedalError(f"dedal {arguments[0]} failed: {done.stderr}")
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def commands(model: str, scales: list[int], rounds: int) -> pd.DataFrame:
    """The two quickest as medians; then each kind of job once at each scale."""
    with TemporaryDirectory() as place:

        def fasta(name: str, sequences: list[str]) -> Path:
            (Path(place) / name).write_text("".join(f">{k}\n{s}\n" for k, s in enumerate(sequences)))
            return Path(place) / name

        options, proteins = ("--model", model), real_proteins(30 * max(scales, default=1) + 20)
        one, other = (
            fasta(name, [s])
            for name, s in zip("ab", (p for p in proteins if 250 < len(p) < 450), strict=False)
        )
        command("align", one, other, *options)  # fills the caches
        quickest: dict[str, list[str | Path]] = {
            "help": ["--help"],
            "one pair": ["align", one, other, *options],
        }
        rows = [
            (name, 1, *np.median([command(*arguments) for _ in range(rounds)], axis=0))
            for name, arguments in quickest.items()
        ]

        def jobs(scale: int, index: Path) -> list[tuple[str, int, float, float]]:
            many, relatives = fasta("many", proteins[: 30 * scale]), fasta("f", real_family(4 * scale))
            domains, long = real_domains(10 + 10 * scale), "".join(proteins)
            pairs = fasta("x", domains[:10]), fasta("y", domains[10:])
            giants = fasta("u", [long[: 500 * scale]]), fasta("v", [long[250 * scale : 750 * scale]])
            return [
                ("pairs of domains", 100 * scale, *command("align", *pairs, *options)),
                ("one against many proteins", 30 * scale, *command("align", one, many, *options)),
                ("a pair, by residues a side", 500 * scale, *command("align", *giants, *options)),
                ("index, by proteins", 30 * scale, *command("index", many, index, *options)),
                ("search, by queries", 10 * scale, *command("search", pairs[1], index)),
                ("msa, by domains", 4 * scale, *command("msa", relatives, *options)),
            ]

        if scales:
            rows.append(("one pair, the first time", 1, *command(*quickest["one pair"], caches=Path(place))))
            jobs(min(scales), Path(place) / "warming")  # compiles the other kernels
        rows += [row for scale in scales for row in jobs(scale, Path(place) / f"index{scale}")]
    return pd.DataFrame(rows, columns=["job", "size", "seconds", "MB"]).sort_values("job", kind="stable")


def training_step(objective: Objective, size: int, lengths: list[int], rounds: int) -> pd.DataFrame:
    """The loss and its gradient for one batch of `size` pairs, without reading the batch or updating."""
    rows, key = [], jax.random.key(0)
    config, text = objective.model, "".join(real_proteins(100))

    def states(sequences: list[str], length: int) -> np.ndarray:
        shape = len(sequences), length, len(config.head.taps), config.encoder.width
        return np.random.default_rng(0).standard_normal(shape, np.float32).astype(np.float16)

    params, gradient = objective.initialize(key), jax.jit(jax.grad(objective, has_aux=True))
    for length in lengths:
        pieces, pairs = (
            (text[k * length :][:length] for k in range(size)),
            np.arange(length).repeat(2).reshape(-1, 2),
        )
        examples = [Example("copy", piece, piece, piece, pairs, True) for piece in pieces]
        batch = jax.device_put(collate(examples, length, length, states))
        step = gradient.lower(params, key, batch).compile()
        (seconds,) = race({"step": partial(step, params, key, batch)}, rounds).values()
        counted = step.cost_analysis() or {}
        rows.append((length, seconds, size / seconds, counted["flops"] / seconds / peak()))
    return pd.DataFrame(rows, columns=["length", "seconds a step", "pairs a second", "share of peak"])


def once(jobs: Mapping[str, Callable[[Path], object]]) -> pd.DataFrame:
    """Each job's time, given an empty folder to work in."""
    rows = []
    for name, job in jobs.items():
        with TemporaryDirectory() as place:
            began = time.perf_counter()
            job(Path(place))
            rows.append((name, time.perf_counter() - began))
    return pd.DataFrame(rows, columns=["profile", "seconds"])
