"""Teaches a trained model the profile with which it searches a database that has no index."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import numpy as np

from dedal.data import splits
from dedal.data.examples import NO_PAIRS, Example
from dedal.data.implied import implied
from dedal.experiments.shipped.mixture import Mixture
from dedal.experiments.shipped.validation import States
from dedal.model.checkpoint import Model
from dedal.training import trainer
from dedal.training.batches import Batch, collate, padded
from dedal.training.buckets import Bucketed
from dedal.training.profile import ProfileObjective

MIX = {"scop": 0.3, "implied": 0.2, "pfam": 0.3, "remote": 0.2}
IMPLIED, REMOTE_PER_QUERY = 12_000, 8


@dataclass(frozen=True)
class Settings:
    """Only the queries are embedded, so each can have many targets."""

    domains: int = 10_000  # the most queries from SCOP
    families: int = 1200  # and from Pfam, one of each
    steps: int = 1500
    homology_weight: float = 10.0
    buckets: tuple[int, ...] = (112, 176, 272)

    @property
    def schedule(self) -> trainer.Schedule:
        return trainer.Schedule(self.steps, 16, 3e-3, 30, "linear", 0.05, muon=True, checkpoint_every=500)


def draw(settings: Settings, source: str, structures: bool) -> list[Example]:
    """x is the query."""
    rng, examples = np.random.default_rng(0), []
    families = splits.pfam_families(source)["train"]
    for family in (families[k] for k in rng.permutation(len(families))[: settings.families]):
        first, *others = family.rows
        references = (family.reference(first, other) for other in others)
        examples += [Example("pfam", family.clan, r.query, r.target, r.pairs, True) for r in references]
    if structures:
        examples += _scop(settings.domains, rng)
    return [e for e in examples if e.longer <= settings.buckets[-1] and (len(e.pairs) or e.kind == "remote")]


def _scop(count: int, rng: np.random.Generator) -> list[Example]:
    domains, superfamilies = splits.scop_domains("train"), defaultdict(list)
    for domain in domains.values():
        superfamilies[domain.superfamily].append(domain.sequence)
    aligned = []
    for r in splits.scop_references("train"):
        related = domains[r.query_id].superfamily == domains[r.target_id].superfamily
        aligned.append(Example("scop", r.group, r.query, r.target, r.pairs, related or None))
    aligned += implied(aligned, IMPLIED, rng)
    examples = aligned + [example.turned() for example in aligned]
    for domain in domains.values():
        others = rng.permutation([s for s in superfamilies[domain.superfamily] if s != domain.sequence])
        examples += [
            Example("remote", domain.fold, domain.sequence, str(y), NO_PAIRS, True)
            for y in others[:REMOTE_PER_QUERY]
        ]
    every = [domain.sequence for domain in domains.values()]
    asked = {every[k] for k in np.random.default_rng(0).permutation(len(every))[:count]}
    return [example for example in examples if example.x in asked]


def with_profile(
    model: Model, examples: list[Example], states: States, settings: Settings, folder: Path, seed: int
) -> Model:
    assert states
    objective = ProfileObjective(model.config, homology_weight=settings.homology_weight, ranking=True)
    start, trunk = objective.initialize(jax.random.key(seed)), model.params["head"]["trunk"]
    start["profile"]["trunk"] = trunk

    def batch(chosen: list[Example], length: int, rng: np.random.Generator) -> Batch:
        return collate(
            chosen, length, length, padded(states), y_inputs=lambda some, _: np.zeros((len(some), 0), "f")
        )

    mixture, schedule = Mixture(examples, MIX, settings.buckets), settings.schedule
    batches = Bucketed(mixture.draw, lambda e: e.longer, batch, settings.buckets, schedule, [seed])
    trained = trainer.fit(objective, start, batches, schedule, folder, seed)
    return replace(model, params=model.params | {"profile": trained["profile"]})
