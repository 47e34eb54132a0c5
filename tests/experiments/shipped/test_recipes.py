from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dedal.data import splits
from dedal.experiments.shipped import recipes, searching
from dedal.model import checkpoint
from dedal.training.cache import EmbeddingCache

SMOKE = recipes.recipe("smoke")
CARDS = Path(__file__).parents[3] / "docs" / "models"


@pytest.mark.parametrize("name", sorted(recipes.RECIPES.keys() - {"smoke"}))
def test_a_shipped_model_is_the_one_that_its_recipe_and_its_card_describe(name):
    model, recipe = checkpoint.load(checkpoint.find(name)), recipes.RECIPES[name]
    assert (model.config.encoder, model.config.head) == (recipe.model.encoder, recipe.model.head)
    assert model.params.keys() == {"head", "profile", "search"}
    assert (checkpoint.find(name) / checkpoint.FILE).stat().st_size <= 15e6
    card = (CARDS / f"{name}.md").read_text()
    assert f"`{model.id}`" in card and f"{recipe.schedule.steps:,} steps" in card


def test_examples_keep_to_their_split_and_their_pairs_are_true():
    for split, examples in zip(("train", "validation"), recipes.draw(SMOKE), strict=True):
        assert {splits.split_of(e.group) for e in examples} == {split}
        identities = [
            (e.kind, np.mean([e.x[i] == e.y[j] for i, j in e.pairs])) for e in examples if len(e.pairs)
        ]
        means = pd.DataFrame(identities).groupby(0)[1].mean()
        assert means["pfam"] > 0.2 and means["copy"] > 0.8 and means["peptide"] > 0.9
        assert all((np.diff(e.pairs, axis=0) > 0).all() and len(e.x) <= len(e.y) for e in examples)


def test_the_decoys_behind_the_e_values_are_kept_so_that_a_refit_resumes(monkeypatch, tmp_path):
    kept = set()
    monkeypatch.setattr(EmbeddingCache, "add", lambda self, sequences: kept.update(sequences))
    monkeypatch.setattr(searching, "calibrated", lambda model, *_: (model, pd.DataFrame()))
    recipes._fit(checkpoint.load(checkpoint.find("small")), SMOKE, tmp_path, ["statistic"])
    decoys = {s for pair in searching.decoy_pairs(False, "sample") for s in (pair.x, pair.y)}
    assert len(decoys) > 100 and decoys <= kept
