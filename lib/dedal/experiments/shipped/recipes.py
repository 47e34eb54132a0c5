"""How the shipped models are trained: their settings, and running them."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from dedal.data import pfam
from dedal.data.examples import MAX_LENGTH, Example, thin
from dedal.errors import DedalError
from dedal.experiments.shipped import draws, profiling, searching
from dedal.experiments.shipped.draws import Draws
from dedal.experiments.shipped.mixture import Mixture
from dedal.experiments.shipped.validation import States, Validator
from dedal.model import checkpoint, esm
from dedal.model.checkpoint import Model
from dedal.model.config import (
    CONVOLUTIONAL_HEAD,
    ESM2_8M,
    ESM2_35M,
    ESM2_150M,
    ESM2_650M,
    EncoderConfig,
    ModelConfig,
)
from dedal.model.embedding import Embedder
from dedal.model.vocabulary import VOCABULARIES
from dedal.model.weights import Weights
from dedal.runtime import hosts
from dedal.runtime.files import fingerprint, write_text
from dedal.search.database import searcher
from dedal.training import runs, trainer
from dedal.training.batches import Batch, Inputs, collate
from dedal.training.buckets import Bucketed
from dedal.training.cache import EmbeddingCache
from dedal.training.objective import Objective

CACHE_GB = 14
PARTS = "profile", "codes", "statistic"  # of a search, which are fitted last
UNFINISHED = "before search"
MIX = {
    "scop": 0.30,
    "implied": 0.12,
    "flanked": 0.09,
    "homstrad": 0.05,
    "pfam": 0.17,
    "remote": 0.11,
    "copy": 0.06,
    "peptide": 0.05,
    "shuffled": 0.02,
    "shared run": 0.02,
    "bare run": 0.01,
}


@dataclass(frozen=True)
class Recipe:
    name: str
    model: ModelConfig
    draws: Draws
    schedule: trainer.Schedule
    mix: dict[str, float] = field(default_factory=MIX.copy)
    seed: int = 0
    homology_weight: float = 10.0
    buckets: tuple[int, ...] = (96, 144, 208, 304, MAX_LENGTH)  # longer pairs are left out
    profile: profiling.Settings = profiling.Settings()  # noqa: RUF009 (immutable)

    @property
    def objective(self) -> Objective:
        return Objective(self.model, homology_weight=self.homology_weight, ranking=True)

    def batches(self, examples: list[Example], inputs: Inputs) -> Bucketed[Example, Batch]:
        return Bucketed(
            Mixture(examples, self.mix, self.buckets).draw,
            lambda example: len(example.y),
            lambda chosen, length, rng: collate(chosen, length, length, inputs),
            self.buckets,
            self.schedule,
            [self.seed],
        )


_HEAD = replace(
    CONVOLUTIONAL_HEAD,
    taps=(6, 9, 12),
    width=256,
    standardized=True,
    dropout=0.15,
    separate_homology=True,
    hit_gap_rank=7,
)


def _schedule(steps: int) -> trainer.Schedule:
    return trainer.Schedule(steps, 16, 3e-3, 50, "linear", weight_decay=0.05, muon=True, checkpoint_every=400)


RECIPES = {
    "small": Recipe(
        "small",
        ModelConfig(ESM2_8M, replace(_HEAD, taps=(3, 5, 6), width=192)),
        Draws(),
        _schedule(1200),
    ),
    "base": Recipe("base", ModelConfig(ESM2_35M, _HEAD), Draws(), _schedule(2000)),
    # The larger the encoder, the more its embeddings cost, and the fewer sequences are drawn.
    "large": Recipe(
        "large",
        ModelConfig(ESM2_150M, replace(_HEAD, taps=(15, 23, 30))),
        Draws(
            pfam_families=700,
            pfam_members=4,
            superfamily_members=6,
            flanked_domains=600,
            copies=700,
            peptides=2000,
            decoys=400,
        ),
        _schedule(1600),
        profile=profiling.Settings(domains=2000, families=500, steps=800),
    ),
    # With the widest input and the fewest sequences, it overfits soonest.
    "xlarge": Recipe(
        "xlarge",
        ModelConfig(ESM2_650M, replace(_HEAD, taps=(17, 25, 33), dropout=0.35)),
        Draws(
            pfam_families=300,
            pfam_members=4,
            homstrad_members=4,
            superfamily_members=4,
            flanked_domains=400,
            copies=400,
            peptides=1500,
            decoys=200,
        ),
        _schedule(800),
        profile=profiling.Settings(domains=2000, families=300, steps=800),
    ),
    # A wiring check with no download: a tiny encoder of the paper's kind, trained from scratch on the sample.
    "smoke": Recipe(
        "smoke",
        ModelConfig(
            EncoderConfig(layers=1, heads=2, width=32, dropout=0.0),
            replace(_HEAD, taps=(1,), width=32, blocks=1, substitution_rank=16, gap_rank=3),
        ),
        Draws("sample", False, pfam_families=24, pfam_members=4, copies=60, peptides=60, decoys=60),
        trainer.Schedule(60, 8, 3e-3, 5, "linear", muon=True, checkpoint_every=30),
        buckets=(160,),
        profile=profiling.Settings(families=24, steps=4, buckets=(160,)),
    ),
}


class Trained(NamedTuple):
    name: str
    model: Model
    folder: Path  # the run's; `dedal.Aligner` takes it
    history: list[dict[str, float]]
    validator: Validator


def recipe(
    name: str, *, families: str | None = None, steps: int | None = None, seed: int = 0, ship: bool = False
) -> Recipe:
    if name not in RECIPES:
        raise DedalError(f"the recipe must be one of {', '.join(RECIPES)}, not {name!r}")
    if ship and name == "smoke":
        raise DedalError("the smoke model is a wiring check, and cannot be shipped")
    chosen = RECIPES[name]
    sizes = replace(chosen.draws, families=pfam.choose_source(families or chosen.draws.families))
    return replace(
        chosen,
        draws=sizes,
        schedule=replace(chosen.schedule, steps=chosen.schedule.steps if steps is None else steps),
        seed=seed,
    )


def draw(recipe: Recipe) -> tuple[list[Example], list[Example]]:
    """The training and validation examples. They do not change with the seed, so runs share one cache."""
    train, validation = (
        [e for e in draws.draw(split, recipe.draws, 0) if len(e.y) <= recipe.buckets[-1]]
        for split in ("train", "validation")
    )
    return train, validation


def train(
    recipe: Recipe,
    training: list[Example],
    validation: list[Example],
    root: Path,
    cache_gb: float = CACHE_GB,
    watch: trainer.Watch | None = None,
) -> Trained:
    """Embeds, trains and calibrates. Run again after a kill, each stage goes on from where it was."""
    config = recipe.model
    data = fingerprint(
        [(e.x, e.y, e.group, e.homologous, e.pairs.tobytes().hex()) for e in training + validation]
    )
    with runs.open_run(
        root, recipe.name, {"recipe": asdict(recipe), "objective": asdict(recipe.objective), "examples": data}
    ) as folder:
        scored = thin(validation)  # `Validator` reads no others
        inputs, states = encoder_inputs(config, [scored, training], cache_gb)

        def validator(params: Weights) -> Validator:
            return Validator(Model(config, params), validation, states)

        if not (folder / checkpoint.FILE).exists():
            params = trainer.fit(
                recipe.objective,
                start(recipe, training, states),
                recipe.batches(training, inputs),
                recipe.schedule,
                folder,
                recipe.seed,
                lambda params: validator(params).summary(),
                watch=watch,
            )
            if hosts.is_first():
                drawn = {sequence for example in training for sequence in (example.x, example.y)}
                known = searching.domains("train", recipe.draws.structures)
                known = [d for d in known if d.sequence in drawn or not states]
                model = searching.with_metric(validator(params).tuned(), states, known, recipe.seed)
                model.save(folder / UNFINISHED)
            hosts.wait()
            _fit(checkpoint.load(folder / UNFINISHED), recipe, folder, PARTS)
            if hosts.is_first():
                shutil.rmtree(folder / UNFINISHED)
    model = checkpoint.load(folder)
    return Trained(
        recipe.name, model, folder, trainer.read_history(folder), Validator(model, validation, states)
    )


def refit(name: str, families: str | None, root: Path, parts: Sequence[str] = PARTS) -> Path:
    """The recipe's last steps, for a shipped model or a checkpoint of a recipe. Gives the run's folder."""
    if unknown := set(parts) - set(PARTS):
        raise DedalError(f"the parts are {', '.join(PARTS)}, and not {min(unknown)!r}")
    model = searcher(name, None).model
    alike = (key for key, each in RECIPES.items() if each.model.encoder == model.config.encoder)
    chosen = recipe(next(alike, "base"), families=families)
    inputs = {"model": model.id, "source": chosen.draws.families, "parts": parts, **asdict(chosen.profile)}
    with runs.open_run(root, f"{chosen.name}-refit", inputs) as folder:
        _fit(model, chosen, folder, parts)
    return folder


def _fit(model: Model, recipe: Recipe, folder: Path, parts: Sequence[str]) -> None:
    families, structures = recipe.draws.families, recipe.draws.structures
    examples = (
        profiling.draw(recipe.profile, families, structures) if {"codes", "profile"} & set(parts) else []
    )
    queries = list(dict.fromkeys(example.x for example in examples))
    if "encoder" in model.params:
        states: States = cache(Embedder.of(model))
    else:
        kept = EmbeddingCache(Embedder.of(model), np.inf)
        kept.add(queries)
        if "statistic" in parts:
            kept.add(domain.sequence for part in searching.searched(structures) for domain in part)
            kept.add(s for pair in searching.decoy_pairs(structures, families) for s in (pair.x, pair.y))
        states = kept.__getitem__
    if "profile" in parts:
        model = profiling.with_profile(
            model, examples, states, recipe.profile, folder / "profile", recipe.seed
        )
    if not hosts.is_first():
        return
    if "codes" in parts:
        model = searching.with_quantizers(model, states, queries)
    if "statistic" in parts:
        model, rankings = searching.calibrated(model, states, structures, families)
        write_text(folder / "rankings.tsv", rankings.to_csv(sep="\t", index=False, float_format="%.4g"))
    model.save(folder)


def start(recipe: Recipe, training: list[Example], states: States) -> Weights:
    """Random weights, and the mean and spread of each of a frozen encoder's channels."""
    params = recipe.objective.initialize(jax.random.key(recipe.seed))
    if states and recipe.model.head.standardized:
        rows = np.concatenate(
            [states(e.y)[::4] for e in training[:: len(training) // 400 + 1]], dtype=np.float32
        )
        params["head"]["trunk"] = {"centre": rows.mean(axis=0).ravel(), "spread": rows.std(axis=0).ravel()}
    return params


def ship(trained: Trained) -> None:
    """Replaces the package's own weights."""
    trained.model.save(checkpoint.SHIPPED / trained.name)


def encoder_inputs(config: ModelConfig, parts: list[list[Example]], cache_gb: float) -> tuple[Inputs, States]:
    if not config.encoder.pretrained:
        return VOCABULARIES[config.encoder.vocabulary].encode, None
    cache = EmbeddingCache(Embedder(config.encoder, esm.OnDisk(config.encoder), config.head.taps), cache_gb)
    for part in parts:
        cache.add(sequence for example in part for sequence in (example.x, example.y))
    return cache.padded, cache.__getitem__
