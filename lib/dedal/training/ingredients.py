"""What each ingredient of `base` is worth to its alignments: short runs that each change one thing."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from dedal import runs
from dedal.model.checkpoint import Model
from dedal.training import recipes, trainer
from dedal.training.batches import Batches
from dedal.training.recipes import Recipe
from dedal.training.validation import CONFIDENCE, Validator

STEPS, LONGEST, PAIRS_PER_GROUP = 500, 208, 40
KINDS = ("scop", "implied", "homstrad", "pfam")


def variants(recipe: Recipe) -> dict[str, Recipe]:
    def headed(recipe: Recipe, **changes: Any) -> Recipe:
        return replace(recipe, model=replace(recipe.model, head=replace(recipe.model.head, **changes)))

    short = replace(recipe.schedule, steps=STEPS, checkpoint_every=STEPS)
    whole = headed(
        replace(recipe, homology_weight=0, schedule=short), separate_homology=False, hit_gap_rank=0
    )
    return {
        "the recipe": whole,
        "Adam in place of Muon": replace(whole, schedule=replace(short, muon=False, learning_rate=1.5e-3)),
        "without positions": headed(whole, positions=False),
        "without implied pairs": replace(whole, mix={k: v for k, v in whole.mix.items() if k != "implied"}),
    }


def measure(root: Path) -> pd.DataFrame:
    """Mean F1 on validation pairs, with the default decoder."""
    base, rows = recipes.recipe("base"), {}
    training, held_out = (
        [e for e in part if e.kind in KINDS and len(e.y) <= LONGEST] for part in recipes.draw(base)
    )
    inputs, states = recipes.encoder_inputs(base.model, [held_out, training], recipes.CACHE_GB)
    validation = [e for e in held_out if e.kind in ("scop", "homstrad")] + [
        e for e in held_out if e.kind == "pfam"
    ][::6]
    for name, one in variants(base).items():
        with runs.open_run(root, "ingredients", {"recipe": repr(one)}) as folder:
            batches = Batches(training, one.mix, inputs, one.buckets, one.schedule.batch_size, one.seed)
            start = recipes.start(one, training, states)
            params = trainer.fit(one.objective, start, batches, one.schedule, folder, one.seed)
        rows[name] = (
            Validator(Model(one.model, params), validation, states, PAIRS_PER_GROUP)
            .alignment()
            .drop(CONFIDENCE)
        )
    return pd.DataFrame(rows).T.rename_axis("variant").reset_index()
