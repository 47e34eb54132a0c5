"""What running ESM-2 in 16 bits gains in speed, and what it does to accuracy."""

import os
import time
from unittest.mock import patch

import pandas as pd

from dedal.evaluation import alignment
from dedal.experiments.speed.timing import peak
from dedal.model import checkpoint
from dedal.pairwise.aligner import Aligner


def compare(model: str, sets: alignment.Sets) -> pd.DataFrame:
    """Without AVX2, the two settings are the same. Only the encoder's operations are counted."""
    encoder, rows = checkpoint.load(checkpoint.find(model)).config.encoder, []
    for precision in ("auto", "float32"):
        with patch.dict(os.environ, DEDAL_PRECISION=precision):
            aligner = Aligner(model)
        for name, pairs in sets.items():
            sequences = {sequence for pair in pairs for sequence in (pair.query, pair.target)}
            aligner.embed({len(sequence): sequence for sequence in sequences}.values())  # compiles
            began = time.perf_counter()
            f1 = alignment.score(aligner, precision, {name: pairs}).f1.mean()
            seconds = time.perf_counter() - began
            share = sum(encoder.operations(len(sequence)) for sequence in sequences) / seconds / peak()
            rows.append((name, precision, f1, len(pairs) / seconds, share))
    return pd.DataFrame(rows, columns=["set", "precision", "F1", "pairs a second", "share of peak"])
