import subprocess
import sys
from pathlib import Path

import pytest

from dedal.model import precision

ALIGN_FIRST = """
import sys, dedal
pair = "examples/hemoglobin.fasta", "examples/leghemoglobin.fasta"
query, target = (dedal.read_fasta(path)[0] for path in pair)
assert dedal.align(query, target, model="small").probability > 0.9
assert next(dedal.Database([target], model="small").search([query]))
assert "jax" not in sys.modules

import jax, numpy as np
x = np.ones((1, 3, 2), "f")
assert jax.jit(dedal.dp.score)(dedal.dp.LowRank(x, x), 1.0) == 6
"""


@pytest.mark.skipif(precision.arithmetic() not in precision.OURS, reason="the encoder needs JAX here")
def test_aligning_needs_no_jax_and_jax_still_works_afterwards():
    subprocess.run([sys.executable, "-c", ALIGN_FIRST], cwd=Path(__file__).parents[2], check=True)
