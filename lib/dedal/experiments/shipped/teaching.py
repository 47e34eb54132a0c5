"""Gives a trained model a second head for its alignments, which learns from a better model's."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from dedal.data import splits
from dedal.data.examples import MAX_LENGTH, NO_PAIRS, Example
from dedal.experiments.shipped import draws
from dedal.experiments.shipped.draws import Draws
from dedal.experiments.shipped.mixture import Mixture
from dedal.experiments.shipped.validation import Validator
from dedal.model.checkpoint import Model
from dedal.model.head import aligning_part
from dedal.model.weights import Weights
from dedal.training import trainer
from dedal.training.batches import Batch, collate, padded
from dedal.training.buckets import Bucketed
from dedal.training.teaching import TaughtObjective, Teacher

# The first three kinds have no reference, and only the teacher labels them.
MIX = {
    "superfamily": 0.36,
    "fold": 0.07,
    "clan": 0.05,
    "scop": 0.18,
    "implied": 0.06,
    "flanked": 0.07,
    "homstrad": 0.03,
    "pfam": 0.11,
    "copy": 0.04,
    "peptide": 0.03,
}
LONGEST_TAUGHT, LONGEST_NEWER, PAIRS_PER_SEQUENCE = 304, 208, 4
PAIRS_PER_GROUP = 40  # in validation
type Groups = Mapping[tuple[str, str, str], Sequence[str]]  # by kind, fold or clan, and name


@dataclass(frozen=True)
class Settings:
    teacher: str
    members: int = 8  # of each superfamily or clan, since the teacher's embeddings cost the most
    steps: int = 1200
    references: Draws = Draws(  # noqa: RUF009 (immutable)
        pfam_families=300, pfam_members=4, homstrad_members=4, flanked_domains=500, copies=400, peptides=1500
    )
    buckets: tuple[int, ...] = (96, 144, 208, LONGEST_TAUGHT, MAX_LENGTH)

    @property
    def schedule(self) -> trainer.Schedule:
        return trainer.Schedule(self.steps, 16, 2e-3, 30, "linear", 0.05, muon=True, checkpoint_every=400)


def draw(settings: Settings, source: str, structures: bool) -> tuple[list[Example], list[Example]]:
    """The training and validation examples."""
    sizes = replace(settings.references, families=source, structures=structures)
    fewer = replace(sizes, pfam_families=sizes.pfam_families // 3)
    training, validation = (
        [e for e in examples if e.kind in MIX and e.longer <= settings.buckets[-1]]
        for examples in (draws.draw("train", sizes, 0), draws.draw("validation", fewer, 0))
    )
    return training + list(unlabelled(_groups(source, structures, settings.members))), validation


def _groups(source: str, structures: bool, members: int) -> Groups:
    found = defaultdict(list)
    for family in splits.pfam_families(source)["train"]:
        found["clan", family.clan, family.clan].append(family.sequence(next(iter(family.rows))))
    if structures:
        for d in *splits.scop_domains("train").values(), *splits.newer_scop_domains(LONGEST_NEWER):
            found["superfamily", d.fold, d.superfamily].append(d.sequence)
    rng, chosen = np.random.default_rng(0), {}
    for key, sequences in found.items():
        if len(short := [s for s in dict.fromkeys(sequences) if len(s) <= LONGEST_TAUGHT]) > 1:
            chosen[key] = [short[k] for k in rng.permutation(len(short))[:members]]
    return chosen


def unlabelled(groups: Groups) -> Iterator[Example]:
    """All pairs within each group, and some between the superfamilies of each fold."""
    rng, folds = np.random.default_rng(0), defaultdict[str, list[tuple[str, str]]](list)
    for (kind, group, name), members in groups.items():
        yield from (
            Example(kind, group, *two, NO_PAIRS, True).shorter_first() for two in combinations(members, 2)
        )
        if kind == "superfamily":
            folds[group] += [(name, member) for member in members]
    for fold, named in folds.items():
        for i, j in rng.integers(len(named), size=(PAIRS_PER_SEQUENCE * len(named), 2)):
            if named[i][0] != named[j][0]:
                yield Example("fold", fold, named[i][1], named[j][1], NO_PAIRS, None).shorter_first()


def for_the_teacher(examples: list[Example]) -> list[str]:
    """The sequences that it reads. It also labels the pairs of these that have a reference."""
    return list(dict.fromkeys(s for e in examples if not len(e.pairs) for s in (e.x, e.y)))


def taught(
    model: Model,
    states: Callable[[str], np.ndarray],
    teacher: Teacher,
    training: list[Example],
    validation: list[Example],
    settings: Settings,
    folder: Path,
    seed: int,
) -> Model:
    """The second head starts as a copy of the first, which stays as it is."""

    def batch(chosen: list[Example], length: int, rng: np.random.Generator) -> Batch:
        return teacher.labelled(collate(chosen, length, length, padded(states)), chosen)

    mixture, schedule = Mixture(training, MIX, settings.buckets), settings.schedule
    batches = Bucketed(mixture.draw, lambda e: e.longer, batch, settings.buckets, schedule, [seed])
    config = replace(model.config, head=model.config.head.for_alignment())
    objective, start = TaughtObjective(config, homology_weight=0), aligning_part(model.params["head"])

    def validator(params: Weights) -> Validator:
        return Validator(
            replace(model, params=model.params | {"tuned": params["head"]}),
            validation,
            states,
            PAIRS_PER_GROUP,
        )

    trained = trainer.fit(
        objective,
        {"head": start},
        batches,
        schedule,
        folder,
        seed,
        lambda params: validator(params).alignment().to_dict(),
    )
    return validator(trained).model
