"""A head gives the same on NumPy's layers as on Haiku's, which train it and run it on an accelerator."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from dedal.model import compiled, head, networks, profile
from dedal.model.config import CONVOLUTIONAL_HEAD, HeadConfig
from dedal.model.embedding import head_of

SHIPPED = replace(CONVOLUTIONAL_HEAD, width=16, standardized=True, separate_homology=True, hit_gap_rank=3)
PAPERS = HeadConfig(substitution_rank=8, gap_rank=8, linear_gaps=True)


@pytest.mark.parametrize(
    ("network", "config"), [(head.features, SHIPPED), (head.features, PAPERS), (profile.learned, SHIPPED)]
)
def test_both_kinds_of_layers_agree(network, config):
    rng, sequence = np.random.default_rng(0), "MKTWYCXHLPEW" + "Q" * 25
    states = rng.standard_normal((len(sequence), 3, 8), np.float32)
    residues = head.Residues.of([sequence], len(sequence))
    shapes = jax.eval_shape(
        lambda: networks.transformed(network).init(jax.random.key(0), config, states[None], residues)
    )
    weights = jax.tree.map(
        lambda a: (rng.uniform(0.3, 1, a.shape) * rng.choice([-1, 1], a.shape)).astype("f"), shapes
    )
    ours = head_of(network, config, weights)(sequence, states)
    haikus = compiled.head(network, config, weights, None)(sequence, states)
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(haikus), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3, strict=True)
