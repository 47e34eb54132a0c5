from types import SimpleNamespace

import jax
import numpy as np
import pytest

from dedal.model import precision
from dedal.model.compiled import residue_states
from dedal.model.config import EncoderConfig
from dedal.model.encoder import Pass


@pytest.mark.parametrize(
    ("platform", "capability", "setting", "expected"),
    [
        ("gpu", "7.5", "auto", False),
        ("gpu", "8.0", "auto", True),
        ("gpu", "12.0", "auto", True),
        ("gpu", "9.0", "float32", False),
        ("tpu", "", "auto", True),
        ("cpu", "", "auto", False),
    ],
)
def test_training_asks_for_bfloat16_only_where_xla_has_it(
    platform, capability, setting, expected, monkeypatch
):
    monkeypatch.setenv("DEDAL_PRECISION", setting)
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(compute_capability=capability)])
    assert precision.trains_in_bfloat16() == expected


def test_an_exact_pass_marks_every_product():
    arguments = jax.random.key(0), EncoderConfig(layers=1, heads=2, width=8), (1,), np.ones((1, 6), np.int32)
    params = jax.eval_shape(lambda: residue_states.init(*arguments))
    text = jax.jit(lambda p: residue_states.apply(p, *arguments, Pass(exact=True))).lower(params).as_text()
    assert text.count("dot_general") == text.count("[HIGHEST, HIGHEST]") > 0
