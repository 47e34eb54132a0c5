"""What a teacher's labels and 3Di letters are worth to a model's alignments, over several seeds."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from dedal.data import splits
from dedal.data.examples import NO_PAIRS, Example
from dedal.errors import DedalError
from dedal.experiments.shipped import draws, ingredients, recipes
from dedal.experiments.shipped.mixture import Mixture
from dedal.experiments.shipped.validation import Validator
from dedal.model import checkpoint
from dedal.model.checkpoint import Model
from dedal.runtime.files import fingerprint, write_json
from dedal.training import runs, teaching, trainer
from dedal.training.batches import Batch, collate
from dedal.training.buckets import Bucketed

VARIANTS = {
    "neither": (False, False),
    "model-labelled pairs": (True, False),
    "3Di letters": (False, True),
    "both": (True, True),
}
REFERENCES = {"scop": 0.3, "implied": 0.12, "homstrad": 0.05, "pfam": 0.12}
UNLABELLED = {"superfamily": 0.4, "clan": 0.15}
PAIRS_PER_SEQUENCE, LONGEST_IN_VALIDATION = 8, 304


def unlabelled(kind: str, groups: Iterable[tuple[str, Sequence[tuple[str, str]]]]) -> list[Example]:
    """Random pairs within each group, whose members are a name and a sequence. Their names must differ."""
    rng, found = np.random.default_rng(0), []
    for group, members in groups:
        for i, j in rng.integers(len(members), size=(PAIRS_PER_SEQUENCE * len(members), 2)):
            (first, x), (second, y) = members[i], members[j]
            if first != second and x != y:
                found.append(Example(kind, group, x, y, NO_PAIRS, True).shorter_first())
    return found


@dataclass(frozen=True)
class Trial:
    student: str
    teacher: str

    def __post_init__(self) -> None:
        if self.student not in (names := checkpoint.shipped_names()):
            raise DedalError(f"the student must be one of {', '.join(names)}, not {self.student!r}")
        checkpoint.find(self.teacher)

    @cached_property
    def _examples(self) -> tuple[list[Example], list[Example]]:
        training, validation, clans = draws.bare(ingredients.LONGEST, LONGEST_IN_VALIDATION)
        superfamilies = defaultdict(list)
        for d in *splits.scop_domains("train").values(), *splits.newer_scop_domains(ingredients.LONGEST):
            if len(d.sequence) <= ingredients.LONGEST:
                superfamilies[d.fold, d.superfamily].append((d.sequence, d.sequence))
        training += unlabelled("superfamily", ((fold, each) for (fold, _), each in superfamilies.items()))
        return training + unlabelled("clan", clans.items()), validation

    @cached_property
    def _teacher(self) -> teaching.Teacher:
        model = checkpoint.load(checkpoint.find(self.teacher))
        return teaching.Teacher(model, recipes.encoder_inputs(model.config, [self._examples[0]], np.inf)[1])

    def run(self, variant: str, seed: int, root: Path) -> dict[str, float]:
        """Mean F1 on validation pairs, with the default decoder."""
        (taught, structures), (training, validation) = VARIANTS[variant], self._examples
        recipe = ingredients.variants(recipes.recipe(self.student, seed=seed))["the recipe"]
        recipe = replace(recipe, mix=REFERENCES | UNLABELLED if taught else REFERENCES)
        settings = {
            "recipe": repr(recipe),
            "teacher": taught and checkpoint.load(checkpoint.find(self.teacher)).id,
            "structures": structures,
            "examples": fingerprint([(e.x, e.y) for e in training + validation]),
        }
        with runs.open_run(root, "teaching", settings) as folder:
            if not (folder / "result.json").exists():
                write_json(folder / "result.json", self._trained(recipe, taught, structures, folder))
        return json.loads((folder / "result.json").read_text())

    def _trained(
        self, recipe: recipes.Recipe, taught: bool, structures: bool, folder: Path
    ) -> dict[str, float]:
        training, validation = self._examples
        inputs, states = recipes.encoder_inputs(recipe.model, [validation, training], np.inf)
        letters = splits.structure_letters() if structures else {}

        def batch(chosen: list[Example], length: int, rng: np.random.Generator) -> Batch:
            made, xs, ys = (
                collate(chosen, length, length, inputs),
                [e.x for e in chosen],
                [e.y for e in chosen],
            )
            made = teaching.with_structures(made, xs, ys, letters) if structures else made
            return self._teacher.labelled(made, xs, ys) if taught else made

        draw = Mixture(training, recipe.mix, recipe.buckets).draw
        batches = Bucketed(draw, lambda e: e.longer, batch, recipe.buckets, recipe.schedule, [recipe.seed])
        objective = teaching.TaughtObjective(recipe.model, homology_weight=0)
        start = objective.initialize(jax.random.key(recipe.seed)) | recipes.start(recipe, training, states)
        params = trainer.fit(objective, start, batches, recipe.schedule, folder, recipe.seed)
        trained = Model(recipe.model, {"head": params["head"]})
        return Validator(trained, validation, states, ingredients.PAIRS_PER_GROUP).alignment().to_dict()


def measure(student: str, teacher: str, seeds: Iterable[int], root: Path) -> pd.DataFrame:
    trial = Trial(student, teacher)
    return pd.DataFrame(
        {"variant": variant, "seed": seed, **trial.run(variant, seed, root)}
        for seed in seeds
        for variant in VARIANTS
    )
