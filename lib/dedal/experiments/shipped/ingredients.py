"""What each ingredient of `base` is worth to its alignments: short runs that each change one thing."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from dedal.experiments.shipped import recipes
from dedal.experiments.shipped.recipes import Recipe
from dedal.experiments.shipped.validation import CONFIDENCE, Validator
from dedal.model.checkpoint import Model
from dedal.training import runs, trainer

STEPS, LONGEST, PAIRS_PER_GROUP = 500, 208, 40
KINDS = ("scop", "implied", "homstrad", "pfam")


def variants(recipe: Recipe) -> dict[str, Recipe]:
    head = recipe.model.head.for_alignment()
    short = replace(recipe.schedule, steps=STEPS, checkpoint_every=STEPS)
    whole = replace(recipe, homology_weight=0, schedule=short, model=replace(recipe.model, head=head))
    return {
        "the recipe": whole,
        "Adam in place of Muon": replace(whole, schedule=replace(short, muon=False, learning_rate=1.5e-3)),
        "without positions": replace(whole, model=replace(whole.model, head=replace(head, positions=False))),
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
            batches = one.batches(training, inputs)
            start = recipes.start(one, training, states)
            params = trainer.fit(one.objective, start, batches, one.schedule, folder, one.seed)
        rows[name] = (
            Validator(Model(one.model, params), validation, states, PAIRS_PER_GROUP)
            .alignment()
            .drop(CONFIDENCE)
        )
    return pd.DataFrame(rows).T.rename_axis("variant").reset_index()
