import jax
import numpy as np
import pytest

from dedal import DedalError
from dedal.model import checkpoint, head, networks
from dedal.model.config import HeadConfig


@pytest.fixture
def model():
    return checkpoint.load(checkpoint.SHIPPED / "base")


def test_a_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path)
    again = checkpoint.load(tmp_path)
    assert (again.id, again.config) == (model.id, model.config)
    assert model.with_classifier([1, 2, 3]).id != model.id
    assert (tmp_path / checkpoint.FILE).stat().st_size < 10e6


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-100], "not a dedal checkpoint"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
        (lambda data: data.replace(b'format\\": 5', b'format\\": 9'), "needs a newer"),
        (lambda data: data.replace(b'format\\": 5', b'format\\": 2'), "no longer read"),
    ],
)
def test_a_damaged_or_future_file_is_refused(model, tmp_path, damage, message):
    model.save(tmp_path)
    path = tmp_path / checkpoint.FILE
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DedalError, match=message):
        checkpoint.load(tmp_path)


def test_the_papers_parameterizer_is_symmetric_and_starts_from_its_biases():
    config = HeadConfig(taps=(1,), substitution_rank=8, gap_rank=8)
    states, residues = np.random.default_rng(0).normal(size=(1, 5, 1, 8)), head.Residues.of(["MKTWY"], 5)
    features = networks.features
    params = features.init(jax.random.key(0), config, states, residues)
    forms = features.apply(params, None, config, states, residues).forms["homology"]
    S, O, E = (np.asarray(form.dense()[0]) for form in head.matrices(forms, forms))
    np.testing.assert_allclose([S, O, E], [S.T, O.T, E.T], atol=1e-5)
    assert np.linalg.eigvalsh(S).min() > -1e-4 and np.linalg.eigvalsh(O - 11).min() > -1e-2 and E.min() > 0
