from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest

from dedal import DedalError
from dedal.data import splits
from dedal.model import embedding
from dedal.model.vocabulary import VOCABULARIES
from dedal.training import cache, recipes, validation
from dedal.training.batches import collate
from dedal.training.implied import implied
from dedal.training.pairs import Example

SMOKE = recipes.recipe("smoke")
TOKENS = VOCABULARIES["dedal"].encode


def test_examples_keep_to_their_split_and_their_pairs_are_true():
    for split, examples in zip(("train", "validation"), recipes.draw(SMOKE), strict=True):
        assert {splits.split_of(e.group) for e in examples} == {split}
        identities = [
            (e.kind, np.mean([e.x[i] == e.y[j] for i, j in e.pairs])) for e in examples if len(e.pairs)
        ]
        means = pd.DataFrame(identities).groupby(0)[1].mean()
        assert means["pfam"] > 0.2 and means["copy"] > 0.8 and means["peptide"] > 0.9
        assert all((np.diff(e.pairs, axis=0) > 0).all() and len(e.x) <= len(e.y) for e in examples)


@pytest.mark.parametrize("loss", ["crf", "fenchel_young"])
def test_the_objective_reaches_every_weight_and_spares_open_ends(loss):
    example = Example("pfam", "a", "MKTWYCHLLP", "MKTWYCHLLP", np.array([(4, 4), (5, 5)]), True)
    other = replace(example, group="b", x="GHWCNDEFIK", y="GHWCNDEFIR")
    closed, opened = (collate([replace(example, open_ends=o), other], 12, 12, TOKENS) for o in (False, True))
    assert closed.related.tolist() == [[1, 0], [0, 1]]
    objective, key = replace(SMOKE.objective, loss=loss, negatives=1), jax.random.key(0)
    params = objective.initialize(key)
    step = jax.jit(jax.grad(lambda params, batch: objective(params, key, batch), has_aux=True))
    gradients, terms = step(params, closed)
    assert not any(np.any(fixed) for fixed in gradients["head"].pop("trunk").values())  # centre and spread
    # One path need not have a gap.
    reached = gradients["head"] if loss == "crf" else gradients["head"]["alignment/S"]
    assert all(np.abs(leaf).max() > 0 for leaf in jax.tree.leaves(reached))
    assert np.abs(gradients["encoder"]["input/embed"]["embeddings"]).max() > 0
    assert step(params, opened)[1]["alignment"] < terms["alignment"] - 0.5


def test_the_cache_is_bounded_and_resumes(monkeypatch, tmp_path):
    config, sequences = SMOKE.model.encoder, ["MKTWY", "GHWCNDEFIK", "LLP"]
    params = embedding.residue_states.init(jax.random.key(0), config, (1,), TOKENS(["M"], 1))
    monkeypatch.setenv("DEDAL_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "SEQUENCES_PER_SHARD", 2)
    embed, embedded, call = embedding.Embedder(config, params, (1,)), [], embedding.Embedder.__call__
    with pytest.raises(DedalError, match="past cache_gb"):
        cache.EmbeddingCache(embed, 1e-9).add(sequences)
    cache.EmbeddingCache(embed, 1).add(sequences[1:])
    monkeypatch.setattr(
        embedding.Embedder, "__call__", lambda *given: embedded.append(given[1]) or call(*given)
    )
    again = cache.EmbeddingCache(embed, 1)
    again.add(sequences)
    found = [again[sequence] for sequence in sequences]
    assert embedded == ["MKTWY"]
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(list(map(embed, sequences))), atol=5e-3)


def test_a_pair_is_implied_through_a_third():
    x, third, y = "MKTWYCHL", "GGMKTWYCHL", "KTWYCHL"
    known = [
        Example("scop", "a.1", x, third, np.array([(k, k + 2) for k in range(8)]), True),
        Example("scop", "a.1", third, y, np.array([(k + 3, k) for k in range(7)]), True),
    ]
    (found,) = implied(known, 5, np.random.default_rng(0))
    assert (found.x, found.y, found.pairs.tolist()) == (y, x, [[k, k + 1] for k in range(7)])


def test_decoys_take_their_share_of_the_unrelated_pairs_weight():
    homologous, decoy = np.repeat([[1, 0, 0], [0, 0, 1]], [3, 50, 2], axis=1).astype(bool)
    weights = validation.prior_weights(homologous, decoy)
    assert [weights[homologous].sum(), weights[decoy].sum(), weights.sum()] == pytest.approx([0.2, 0.2, 1])


def test_calibration_recovers_known_odds():
    # Unit normals two apart have the log-odds 2 (score - 1), plus those of the prior.
    homologous = np.arange(40_000) % 2 == 0
    score = np.random.default_rng(0).normal(2.0 * homologous)
    w1, w2, b = validation.calibrate(pd.DataFrame({"homologous": homologous, "score": score, "cells": 5000}))
    assert (w1, b - w2 * np.log(5000)) == pytest.approx((2, -2 + np.log(0.25)), abs=0.08)
