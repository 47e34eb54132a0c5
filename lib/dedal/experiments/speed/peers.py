"""Embedding against `transformers`, and aligning against the paper's architecture."""

import json
import subprocess
from functools import partial
from pathlib import Path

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


def embedding(model: str, sequences: list[str], python: str, rounds: int) -> pd.DataFrame:
    """`python` has `transformers`, whose batches are sorted by length. Our time includes our own head."""
    aligner, encoder = Aligner(model), checkpoint.load(checkpoint.find(model)).config.encoder
    command = [python, "-P", str(Path(__file__).with_name("transformers_side.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def theirs(dtype: str, size: int) -> None:
            job = encoder.pretrained, dtype, size, sequences
            print(json.dumps(job), file=peer.stdin, flush=True)
            if not (peer.stdout and peer.stdout.readline()):
                raise DedalError(f"{python} could not run transformers")

        # With AVX2 alone, PyTorch only imitates bfloat16.
        runners = {
            f"transformers, {dtype}, batches of {size}": partial(theirs, dtype, size)
            for dtype in ("float32", "bfloat16")[: 1 if precision.arithmetic() == "int16" else 2]
            for size in (1, 4)
        }
        seconds = pd.Series(race({"ours": partial(aligner.embed, sequences), **runners}, rounds))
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
