import jax
import numpy as np
import pytest

from dedal import DedalError
from dedal.experiments.shipped import recipes
from dedal.model import compiled, embedding
from dedal.model.vocabulary import VOCABULARIES
from dedal.training import cache

SMOKE = recipes.recipe("smoke")
TOKENS = VOCABULARIES["dedal"].encode


def test_the_cache_is_bounded_and_resumes(monkeypatch, tmp_path):
    config, sequences = SMOKE.model.encoder, ["MKTWY", "GHWCNDEFIK", "LLP"]
    params = compiled.residue_states.init(jax.random.key(0), config, (1,), TOKENS(["M"], 1))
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
