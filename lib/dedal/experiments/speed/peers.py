"""Embedding against `transformers`, and aligning against the paper's architecture."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import PIPE

import jax
import numpy as np
import pandas as pd

from dedal import dp
from dedal.bio.families import Reference
from dedal.dp.forms import Array
from dedal.errors import DedalError
from dedal.experiments.speed.timing import race
from dedal.model import checkpoint, head, networks, precision
from dedal.model.compiled import residue_states
from dedal.model.config import ModelConfig
from dedal.model.vocabulary import VOCABULARIES
from dedal.model.weights import Weights
from dedal.pairwise.aligner import Aligner
from dedal.training.objective import Objective

AVX2_ONLY = {  # for Numba, NumPy and PyTorch
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


@contextmanager
def _side(python: str, script: str, settings: dict[str, str]) -> Iterator[Callable[..., None]]:
    """A process of its own, since a library looks at the processor only as it starts."""
    command = [python, "-P", str(Path(__file__).with_name(script))]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=os.environ | settings) as process:

        def run(*job: object) -> None:
            print(json.dumps(job), file=process.stdin, flush=True)
            if not (process.stdout and process.stdout.readline()):
                raise DedalError(f"{python} could not run {script}")

        yield run


def embedding(model: str, sequences: list[str], python: str, rounds: int, avx2_only: bool) -> pd.DataFrame:
    """`python` has `transformers`, whose batches are sorted by length. Our time includes our own head."""
    name = checkpoint.load(checkpoint.find(model)).config.encoder.pretrained
    limit = AVX2_ONLY if avx2_only else {}
    # With AVX2 alone, PyTorch only imitates bfloat16.
    dtypes = ["float32"] if avx2_only or precision.arithmetic() == "int16" else ["float32", "bfloat16"]
    with (
        _side(sys.executable, "our_side.py", limit) as ours,
        _side(python, "transformers_side.py", limit) as theirs,
    ):
        runners = {
            f"transformers, {dtype}, batches of {size}": partial(theirs, name, dtype, size, sequences)
            for dtype in dtypes
            for size in (1, 4)
        }
        seconds = pd.Series(race({"ours": partial(ours, model, sequences), **runners}, rounds))
    table = {"residues a second": sum(map(len, sequences)) / seconds, "ratio": seconds / seconds["ours"]}
    return pd.DataFrame(table).rename_axis("method").reset_index()


def papers_architecture(model: str, pairs: list[Reference], their_pairs: int, rounds: int) -> pd.DataFrame:
    """Theirs has random weights, and pads to 512, so every pair costs it the same and a few are enough."""
    config, aligner = ModelConfig(), Aligner(model)
    params, features = Objective(config).initialize(jax.random.key(0)), networks.features.apply

    @jax.jit
    def path(params: Weights, tokens: Array, residues: head.Residues, lengths: Array) -> tuple[Array, Array]:
        states = residue_states.apply(params["encoder"], None, config.encoder, config.head.taps, tokens)
        forms = features(params["head"], None, config.head, states, residues).forms["alignment"]
        x, y = ([form._replace(values=form.values[k, None]) for form in forms] for k in range(2))
        S, O, E = (form.dense() for form in head.matrices(x, y) if isinstance(form, dp.LowRank))
        return dp.best_path(S, O, E, lengths, backend="wavefront")

    def theirs() -> list[object]:
        both, size = ([r.query, r.target] for r in pairs[:their_pairs]), config.encoder.window
        encode = VOCABULARIES["dedal"].encode
        return [
            path(params, encode(two, size), head.Residues.of(two, size), np.array([[*map(len, two)]]))
            for two in both
        ]

    def ours() -> list[object]:
        return list(
            aligner.align_many(
                [r.query for r in pairs], [r.target for r in pairs], paired=True, progress=False
            )
        )

    seconds = np.array([*race({"ours": ours, "theirs": theirs}, rounds).values()]) / [len(pairs), their_pairs]
    methods = [model, "the paper's architecture"]
    return pd.DataFrame({"method": methods, "pairs a second": 1 / seconds, "ratio": seconds / seconds[0]})
