"""The paper's second phase: alignment, homology and masked language together (equation 5)."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import jax
import numpy as np

from dedal.data.examples import Example
from dedal.data.prepared import TRAIN, Prepared
from dedal.experiments.paper import pretraining, sampling, scoring
from dedal.experiments.paper.frozen import FrozenStates
from dedal.experiments.paper.profiles import Profile, named
from dedal.experiments.paper.variants import ESM2
from dedal.model import checkpoint, esm
from dedal.model.config import EncoderConfig
from dedal.model.vocabulary import VOCABULARIES
from dedal.model.weights import Weights
from dedal.runtime import hosts
from dedal.training import buckets, runs, trainer
from dedal.training.batches import Batch, Inputs, collate
from dedal.training.language import Masked
from dedal.training.objective import Objective

NOTEBOOK = "05_multitask_training"
ESM2_RATE = 3e-4  # the most at which ESM-2 is tuned, since a head's rate would undo its pretraining


def name(profile: Profile) -> str:
    """Of the profile's own model."""
    if not profile.from_scratch:
        return "DEDAL"
    return "DEDAL on ESM-2" if profile.variant.start in ESM2 else "DEDAL from scratch"


class Experiment:
    """A profile's variant on one prepared data set."""

    def __init__(self, data: Prepared, profile: Profile, pretrained: Path | None = None):
        self.data, self.profile, self.variant = data, profile, (variant := profile.variant)
        self._given: Weights = {}
        self._source, self._origin = None, list[str]()
        self._cached = bool(profile.members) and variant.frozen and variant.start in ESM2
        if variant.start == "pretrained":
            folder = pretraining.chosen(data, pretrained)
            if not runs.is_own(data.folder, pretraining.NOTEBOOK, folder):
                self._origin = [f"from {folder.name}"]
            model = checkpoint.load(folder)
            encoder, self._source = model.config.encoder, model.id
            self._given = {part: params for part, params in model.params.items() if part != "head"}
        elif variant.start in ESM2:
            encoder = ESM2[variant.start]
            self._given = {} if self._cached else {"encoder": esm.load(encoder)}
        elif variant.start == "none":
            # A vector for each letter, wide enough for their products to be any symmetric matrix.
            encoder = EncoderConfig(layers=0, heads=1, width=32, positions="none")
        else:
            encoder = profile.encoder
        language_weight = variant.language_weight if encoder.layers and not variant.frozen else 0.0
        how = profile.how()._replace(dropout=not variant.frozen)
        self.objective = Objective(
            variant.model(encoder),
            variant.loss,
            variant.tau,
            variant.homology_weight,
            language_weight,
            1,
            how,
        )

    def batches(self, seed: int) -> trainer.Batches[Batch | Masked]:
        data, profile, encoder = self.data, self.profile, self.objective.model.encoder

        def padded(examples: list[Example], length: int, rng: np.random.Generator) -> Batch:
            return collate(examples, length, length, inputs, same_group=1)

        def draw(rng: np.random.Generator, count: int) -> list[Example]:
            return [sampler.draw(rng, self.variant.extended) for _ in range(count)]

        sampler = sampling.PairSampler(data, TRAIN, profile.members)
        inputs: Inputs = VOCABULARIES[encoder.vocabulary].encode
        if self._cached:
            states = FrozenStates(self.objective.model)
            states.add(sampler.sequences(self.variant.extended))
            inputs = states.padded
        lengths = buckets.up_to(profile.buckets, data.settings.longest)
        sources: list[Callable[[int], Sequence[trainer.Part]]] = [
            buckets.Bucketed(draw, lambda e: len(e.y), padded, lengths, profile.multitask, [seed, 1])
        ]
        if self.objective.language_weight:
            sources.append(pretraining.masked_batches(data, profile, encoder, profile.multitask, [seed, 2]))
        return lambda step: [part for source in sources for part in source(step)]

    def train(self, root: Path, seed: int, watch: trainer.Watch | None = None) -> Path:
        """The run's folder, which `dedal.Aligner` takes."""
        profile, config = self.profile, self.objective.model
        inputs = {
            "data": self.data.provenance,
            "variant": asdict(self.variant),
            "pretrained": self._source,
            "objective": asdict(self.objective),
            "schedule": asdict(profile.multitask),
            "lengths": [profile.buckets, profile.crop],
            "members": profile.members,
            "validation": profile.validation_pairs,
            "seed": seed,
        }
        with runs.open_run(root, "multitask", inputs) as folder:
            if not (folder / checkpoint.FILE).exists():
                params = self.objective.initialize(jax.random.key(seed))
                params |= {k: v for k, v in self._given.items() if k in params or k == "encoder"}
                frozen = (
                    {"encoder": params.pop("encoder")} if self.variant.frozen and "encoder" in params else {}
                )
                slowed = (
                    min(ESM2_RATE / profile.multitask.learning_rate, 1) if config.encoder.pretrained else 1
                )
                validate = self._validator()
                params = trainer.fit(
                    self.objective,
                    params,
                    self.batches(seed),
                    profile.multitask,
                    folder,
                    seed,
                    validate,
                    frozen=frozen,
                    slowed={"encoder": slowed},
                    watch=watch,
                )
                if hosts.is_first():
                    checkpoint.Model(config, params if config.encoder.pretrained else params | frozen).save(
                        folder
                    )
        return folder

    def replicate(self, root: Path, seed: int, watch: trainer.Watch | None = None) -> list[Path]:
        """The profile's number of runs, which the later notebooks then find under their label."""
        folders = [self.train(root, seed + k, watch) for k in range(self.profile.replicates)]
        runs.publish(self.data.folder, NOTEBOOK, folders, self.label(seed))
        return folders

    def label(self, seed: int) -> str:
        """Names all that differs from the profile's own settings."""
        own = named(self.profile.name).starting(self.variant.start)
        used = asdict(self.variant) | asdict(self.profile.multitask) | {"seed": seed}
        usual = asdict(own.variant) | asdict(own.multitask) | {"seed": 0}
        return ", ".join([name(own), *runs.differences(used, usual), *self._origin])

    def _validator(self) -> Callable[[Weights], dict[str, float]]:
        count = self.profile.validation_pairs
        held_out = {
            kind: sampling.fixed(self.data, f"validation, {kind}", True, count) for kind in sampling.KINDS
        }

        def validate(params: Weights) -> dict[str, float]:
            method = scoring.learned(checkpoint.Model(self.objective.model, params), self.profile)
            found = {kind: scoring.measure(*method(examples)) for kind, examples in held_out.items()}
            return {f"{name} {kind}": found[kind][name] for name in ("F1", "AUPRC") for kind in found}

        return validate
