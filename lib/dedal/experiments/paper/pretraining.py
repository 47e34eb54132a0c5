"""The paper's first phase: masked-language training of the encoder."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path

import jax
import numpy as np
from scipy.stats import entropy

from dedal.data.prepared import Prepared
from dedal.data.splits import Split
from dedal.errors import DedalError
from dedal.experiments.paper.profiles import Profile, named
from dedal.experiments.paper.variants import Variant
from dedal.model import checkpoint
from dedal.model.config import EncoderConfig, ModelConfig
from dedal.model.vocabulary import VOCABULARIES
from dedal.model.weights import Weights
from dedal.runtime import hosts
from dedal.training import buckets, language, runs, trainer
from dedal.training.objective import Objective

NOTEBOOK = "04_pretraining"
EVALUATION_BATCH = 16


def papers_model(encoder: EncoderConfig) -> ModelConfig:
    """Full-rank forms on the encoder's last layer, and the best path."""
    return Variant().model(encoder)


def masked_batches(
    data: Prepared, profile: Profile, encoder: EncoderConfig, schedule: trainer.Schedule, seed: list[int]
) -> buckets.Bucketed[str, language.Masked]:
    rows, sequences = data.corpus_rows("train"), data.corpus["sequence"]

    def draw(rng: np.random.Generator, count: int) -> list[str]:
        drawn = (sequences[rows[rng.integers(len(rows))]].as_py() for _ in range(count))
        return [language.crop(sequence, profile.crop, rng) for sequence in drawn]

    collate = partial(language.mask, VOCABULARIES[encoder.vocabulary])
    return buckets.Bucketed(draw, len, collate, buckets.up_to(profile.buckets, profile.crop), schedule, seed)


@partial(jax.jit, static_argnums=0)
def _losses(objective: Objective, params: Weights, batch: language.Masked) -> jax.Array:
    return language.cross_entropy(objective.language_logits(params, None, batch.tokens), batch.targets)


def held_out_losses(
    data: Prepared, profile: Profile, objective: Objective, params: Weights, split: Split
) -> dict[str, float]:
    """In nats for each target. Copying gets a tenth of the targets right, so hidden ones are shown apart."""
    rng, vocabulary = np.random.default_rng(0), VOCABULARIES[objective.model.encoder.vocabulary]
    rows = rng.permutation(data.corpus_rows(split))[: profile.validation_pairs]
    if not len(rows):
        raise DedalError(f"{data.folder}: the corpus has no {split} sequences; give a larger one")
    crops = [language.crop(data.corpus["sequence"][k].as_py(), profile.crop, rng) for k in rows]
    losses, targets, hidden, lengths = [], [], [], buckets.up_to(profile.buckets, profile.crop)
    for some, length in buckets.grouped(sorted(crops, key=len), len, lengths, EVALUATION_BATCH):
        batch = language.mask(vocabulary, some + [""] * (EVALUATION_BATCH - len(some)), length, rng)
        chosen = batch.targets >= 0
        losses += np.asarray(_losses(objective, params, batch))[chosen].tolist()
        targets += batch.targets[chosen].tolist()
        hidden += (
            batch.tokens[:, vocabulary.offset : -1][chosen] == vocabulary.tokens.index("<mask>")
        ).tolist()
    losses_of_hidden, targets_of_hidden = np.array(losses)[hidden], np.array(targets)[hidden]
    return {
        "all targets": float(np.mean(losses)),
        "masked targets": float(losses_of_hidden.mean()),
        "unigram entropy": float(entropy(list(Counter(targets_of_hidden.tolist()).values()))),
    }


def objective_of(profile: Profile) -> Objective:
    return Objective(papers_model(profile.encoder), language_weight=1.0, how=profile.how())


def pretrain(
    data: Prepared, profile: Profile, root: Path, seed: int, watch: trainer.Watch | None = None
) -> Path:
    """The run's folder, which holds the encoder as a checkpoint."""
    objective, schedule = objective_of(profile), profile.pretraining
    inputs = {
        "data": data.provenance,
        "objective": asdict(objective),
        "schedule": asdict(schedule),
        "lengths": buckets.up_to(profile.buckets, profile.crop),
        "validation": profile.validation_pairs,
        "seed": seed,
    }
    with runs.open_run(root, "pretraining", inputs) as folder:
        if not (folder / checkpoint.FILE).exists():
            params = objective.initialize(jax.random.key(seed))
            del params["head"]
            params = trainer.fit(
                objective,
                params,
                masked_batches(data, profile, profile.encoder, schedule, [seed, 0]),
                schedule,
                folder,
                seed,
                partial(held_out_losses, data, profile, objective, split="validation"),
                watch=watch,
            )
            if hosts.is_first():
                checkpoint.Model(objective.model, params).save(folder)
    runs.publish(data.folder, NOTEBOOK, [folder], runs.label_of(_changes(profile, seed)))
    return folder


def _changes(profile: Profile, seed: int) -> list[str]:
    def settings(one: Profile, seed: int) -> dict[str, object]:
        return asdict(one.encoder) | asdict(one.pretraining) | {"crop": one.crop, "seed": seed}

    return runs.differences(settings(profile, seed), settings(named(profile.name), 0))


def chosen(data: Prepared, folder: Path | None = None) -> Path:
    return folder or runs.chosen(data.folder, NOTEBOOK, "pretrained_folder")[0]
