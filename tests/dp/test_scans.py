"""The kernels of a search, against the wavefront."""

import numpy as np
import pytest

from dedal import dp
from dedal.dp import single
from dedal.dp.cpu import byte_scan
from dedal.dp.cpu.table_scan import Table, Terms


def oracle(rows, O, E, lengths, tau):
    """`rows` are S's, for the targets end to end."""
    S = np.zeros((len(lengths), max(lengths), rows.shape[1]), np.float32)
    for cells, own in zip(S, np.split(rows, np.cumsum(lengths)[:-1]), strict=True):
        cells[: len(own)] = own
    sizes = np.stack([lengths, np.full(len(lengths), rows.shape[1])], axis=1)
    return np.asarray(dp.score(S, O + 0 * S, E + 0 * S, sizes, tau, backend="wavefront"))


@pytest.mark.parametrize("n", [1, 70])
def test_the_byte_scan_is_exact_up_to_its_ceiling(n, monkeypatch):
    monkeypatch.setattr(byte_scan, "CELLS_AT_ONCE", 2**16)
    rng = np.random.default_rng(n)
    S, lengths, E = rng.integers(-14, 11, (n, 26)), rng.integers(0, 90, 75), rng.integers(1, 4, n)
    letters, O = rng.integers(0, 26, lengths.sum(), np.uint8), E + rng.integers(0, 15, n)
    letters[-n:] = S.argmax(axis=1)
    found = byte_scan.best_scores(S, O, E, letters + np.uint8(65), np.cumsum(lengths) - lengths, lengths)
    expected = oracle(S.T[letters], O, E, lengths, 0)
    assert found.tolist() == np.minimum(expected, byte_scan.CEILING).tolist()
    assert n == 1 or found.max() == byte_scan.CEILING


@pytest.mark.parametrize("along", [False, True])
def test_a_tables_scores_are_those_of_its_sums(along):
    rng = np.random.default_rng(0)
    values, lengths = rng.normal(-0.2, 0.7, (9, 45)).astype("f"), np.array([30, 0, 1, 77, 40])
    rows, weights = rng.integers(0, 9, (lengths.sum(), 3)), rng.random((lengths.sum(), 3))
    weights[-40:] *= 20  # past what the quick arithmetic holds
    O, E = (2 + rng.random(45), rng.random(45)) if along else (2.5, 0.4)
    found = Table(values, O, E, 1.0).scores(Terms(rows, weights), lengths)
    expected = oracle(np.einsum("tk,tkn->tn", weights, values[rows]), O, E, lengths, 1.0)
    assert found == pytest.approx(expected, rel=1e-4) and found[-1] > 100


@pytest.mark.parametrize("mode", ["local", "global"])
def test_one_pair_alone_gives_what_the_public_functions_do(mode):
    rng = np.random.default_rng(0)
    S = dp.LowRank(*(rng.normal(size=(1, n, 4)).astype("f") for n in (20, 33)))
    scores, partners = dp.best_path(S, 3.0, 0.5, mode=mode)
    score, path = single.best_path(S, 3.0, 0.5, mode)
    assert score == scores[0] and (path == partners[0]).all()
    assert single.score(S, 3.0, 0.5, 0.7, mode) == dp.score(S, 3.0, 0.5, tau=0.7, mode=mode)[0]
    assert (
        single.posteriors(S, 3.0, 0.5, 0.7, mode) == dp.posteriors(S, 3.0, 0.5, tau=0.7, mode=mode)[0]
    ).all()
