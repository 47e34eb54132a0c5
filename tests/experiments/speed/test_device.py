import jax
import pytest

from dedal.dp.cpu import backend
from dedal.experiments.speed import device


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="spoils the CPU's kernel")
def test_the_check_notices_a_wrong_kernel(monkeypatch):
    assert device.variants(["local"], [32]).passed.all()
    monkeypatch.setattr(backend, "fill_scores", lambda problem, tau, scores: scores.fill(1))
    checked = device.variants(["local"], [32])
    assert checked[~checked.passed].of.tolist() == ["score", "score"]
