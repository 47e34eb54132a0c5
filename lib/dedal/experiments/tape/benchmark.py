"""Training each encoder on each task, with the learning rate and the stopping point chosen on validation."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from dedal.errors import DedalError
from dedal.experiments.tape import tasks
from dedal.experiments.tape.model import Item, LabelledBatch, Predictor
from dedal.experiments.tape.protocols import Protocol
from dedal.experiments.tape.tasks import TASKS, Labelled
from dedal.model import checkpoint, esm
from dedal.model.compiled import residue_states
from dedal.model.config import EncoderConfig, ModelConfig
from dedal.model.embedding import Embedder
from dedal.model.encoder import Pass
from dedal.model.vocabulary import VOCABULARIES
from dedal.model.weights import Weights
from dedal.runtime import hosts
from dedal.runtime.files import sha256, write_json
from dedal.runtime.progress import bar
from dedal.training import buckets, runs, trainer
from dedal.training.batches import Inputs
from dedal.training.cache import EmbeddingCache

BUCKETS = (126, 254, 382, 510, 766, 1022, 1534, 2046)
NO_MODEL = "Constant guess"
CONTAMINATED = {("base", "folds")}  # it was trained on SCOP domains, whose folds these are


class Start(NamedTuple):
    """Where an encoder's weights begin."""

    id: str
    config: ModelConfig
    params: Weights | None  # None for random ones


def starts(language_model: Path, multitask: Path) -> dict[str, Start]:
    """The paper's three, then ESM-2 and the shipped model that is built on it."""
    first, second, base = map(checkpoint.load, (language_model, multitask, checkpoint.SHIPPED / "base"))
    if second.config.encoder.pretrained:
        raise DedalError(f"{multitask}: it is built on ESM-2; give a run that started from 04_pretraining")
    pretrained = {"encoder": esm.load(base.config.encoder)}
    return {
        "Random": Start("random", first.config, None),
        "Language modelling": Start(first.id, first.config, {"encoder": first.params["encoder"]}),
        "DEDAL": Start(second.id, second.config, {"encoder": second.params["encoder"]}),
        "ESM-2 35M": Start("esm", base.config, pretrained),
        "base": Start(base.id, base.config, pretrained | {"head": base.params["head"]}),
    }


@partial(jax.jit, static_argnums=0)
def _outputs(predictor: Predictor, params: Weights, batch: LabelledBatch) -> jax.Array:
    return predictor.outputs(params, None, batch)


def _length(item: Item) -> int:
    return len(item.protein.sequence)


class Bench:
    """One task's data. A regression trains on standardized labels, and its error is in the original units."""

    def __init__(self, name: str, protocol: Protocol, how: Pass):
        self.name, self.task, self._protocol, self._how = name, TASKS[name], protocol, how
        self.splits = tasks.load(self.task, protocol.source, protocol.longest, protocol.residues)
        self._variance = 1.0
        if self.task.measure == "MSE":
            values = np.array([protein.label for protein in self.splits[0]])
            mean, spread, self._variance = values.mean(), values.std(), float(values.var())
            self.splits = [
                [Labelled(s, (label - mean) / spread) for s, label in part] for part in self.splits
            ]
        longest = max(len(protein.sequence) for part in self.splits for protein in part)
        self._buckets = buckets.up_to(() if protocol.longest else BUCKETS, longest)
        self._caches: dict[tuple[EncoderConfig, tuple[int, ...]], EmbeddingCache] = {}

    @cached_property
    def _checksums(self) -> dict[str, str]:
        return {path.name: sha256(path) for path in set(tasks.files(self.task, self._protocol.source))}

    def run(self, start: Start, root: Path, seed: int, rate: float | None = None) -> dict[str, float]:
        """Trains at each rate, unless given one. Only the one that validates best is tested."""
        rates = (rate,) if rate else self._protocol.rates
        inputs = {"task": self.name, "start": start.id, "model": asdict(start.config), "how": self._how}
        inputs |= {"protocol": asdict(replace(self._protocol, rates=rates, replicates=1, cache_gb=0))}
        with runs.open_run(
            root, "tape", inputs | {"checksums": self._checksums, "seed": seed, "format": 2}
        ) as folder:
            if not (folder / "result.json").exists():
                predictor, source, params, frozen = self._set_up(start, seed)
                trials = {}
                for rate in rates:
                    trained = self._fit(predictor, source, params, frozen, rate, folder / f"{rate:g}", seed)
                    trials[rate] = max(
                        trainer.read_history(folder / f"{rate:g}"), key=lambda row: row["score"]
                    )
                    if max(trials, key=lambda rate: trials[rate]["score"]) == rate:
                        chosen, best = rate, trained
                result = {
                    "rate": chosen,
                    "steps": trials[chosen]["step"],
                    "validation": abs(trials[chosen]["score"]),
                }
                result["test"] = self._measure(predictor, source, best | frozen, self.splits[2])
                if hosts.is_first():
                    write_json(folder / "result.json", result)
        return json.loads((folder / "result.json").read_text())

    def constant_guess(self, start: Start) -> float:
        """The test figure of the training set's mean or commonest label."""
        predictor = self._predictor(start)
        training, test = (
            np.concatenate(
                [batch.labels.ravel() for batch in self._scored(predictor, lambda *_: np.zeros(0), part)]
            )
            for part in self.splits[::2]
        )
        if self.task.measure == "MSE":
            return float(np.mean(test**2) * self._variance)
        guess = 1 if self.task.measure == "AUPRC" else np.bincount(training[training >= 0]).argmax()
        return float(np.mean(test[test >= 0] == guess))

    def _predictor(self, start: Start) -> Predictor:
        config, protocol = start.config, self._protocol
        trunk = config.head if "head" in (start.params or {}) else None
        sizes = protocol.contact_window, protocol.contact_channels
        return Predictor(self.task, config.encoder, config.head.taps, trunk, *sizes, self._how)

    def _set_up(self, start: Start, seed: int) -> tuple[Predictor, Inputs, Weights, Weights]:
        predictor, encoder, keys = (
            self._predictor(start),
            start.config.encoder,
            jax.random.split(jax.random.key(seed)),
        )
        tokens = VOCABULARIES[encoder.vocabulary].encode
        given = start.params or {
            "encoder": residue_states.init(keys[0], encoder, predictor.taps, tokens(["M"], 1))
        }
        new = {"task": predictor.new_head(keys[1])}
        if not (encoder.pretrained and self._protocol.freeze_esm):
            return predictor, tokens, given | new, {}
        if (key := (encoder, predictor.taps)) not in self._caches:
            self._caches[key] = EmbeddingCache(
                Embedder(encoder, given["encoder"], predictor.taps), self._protocol.cache_gb
            )
            self._caches[key].add(protein.sequence for part in self.splits for protein in part)
        return predictor, self._caches[key].padded, new, {k: v for k, v in given.items() if k != "encoder"}

    def _fit(
        self,
        predictor: Predictor,
        inputs: Inputs,
        params: Weights,
        frozen: Weights,
        rate: float,
        folder: Path,
        seed: int,
    ) -> Weights:
        schedule, sign = (
            replace(self._protocol.schedule, learning_rate=rate),
            -1 if self.task.measure == "MSE" else 1,
        )
        batches = buckets.Bucketed(
            partial(predictor.draw, self.splits[0]),
            _length,
            lambda items, length, rng: predictor.collate(inputs, items, length),
            self._buckets,
            schedule,
            [seed],
        )

        def validate(params: Weights) -> dict[str, float]:
            return {"score": sign * self._measure(predictor, inputs, params, self.splits[1])}

        return trainer.fit(predictor, params, batches, schedule, folder, seed, validate, frozen=frozen)

    def _scored(
        self, predictor: Predictor, inputs: Inputs, proteins: list[Labelled]
    ) -> Iterator[LabelledBatch]:
        size = self._protocol.schedule.at_once
        for items, length in buckets.grouped(predictor.cover(proteins), _length, self._buckets, size):
            yield predictor.collate(inputs, items, length, scored=True)

    def _measure(
        self, predictor: Predictor, inputs: Inputs, params: Weights, proteins: list[Labelled]
    ) -> float:
        found, labels, params = [], [], jax.device_put(params)
        size = self._protocol.schedule.at_once
        for batch in self._scored(predictor, inputs, proteins):
            count = len(batch.labels)
            full = jax.tree.map(
                partial(np.take, indices=np.arange(size), axis=0, mode="clip"), batch
            )  # one shape
            outputs = np.asarray(_outputs(predictor, params, full))[:count]
            known = np.isfinite(batch.labels) if self.task.measure == "MSE" else batch.labels >= 0
            found.append(outputs[known])
            labels.append(batch.labels[known])
        outputs, truth = np.concatenate(found), np.concatenate(labels)
        if self.task.measure == "MSE":
            return float(np.mean((outputs[:, 0] - truth) ** 2) * self._variance)
        if self.task.measure == "AUPRC":
            return float(average_precision_score(truth, outputs[:, 1] - outputs[:, 0]))
        return float(np.mean(outputs.argmax(axis=1) == truth))


def run(
    names: Sequence[str], rows: Mapping[str, Start], protocol: Protocol, how: Pass, root: Path, seed: int
) -> pd.DataFrame:
    """A row for each task, encoder and replicate."""
    if unknown := [name for name in names if name not in TASKS]:
        raise DedalError(f"unknown task {unknown[0]!r}; there are {', '.join(TASKS)}")
    results = []
    for name in names:
        bench = Bench(name, protocol, how)
        about = {
            "task": name,
            "measure": bench.task.measure,
            "proteins": " / ".join(str(len(s)) for s in bench.splits),
        }
        results.append(about | {"encoder": NO_MODEL, "test": bench.constant_guess(next(iter(rows.values())))})
        for label, start in bar(rows.items(), name):
            frozen = ", frozen" if protocol.freeze_esm and start.config.encoder.pretrained else ""
            found: dict[str, float] = {}
            for k in range(0 if (label, name) in CONTAMINATED else protocol.replicates):
                found = bench.run(start, root, seed + k, found.get("rate"))  # the first seed chooses the rate
                results.append(about | {"encoder": label + frozen, "seed": seed + k} | found)
    return pd.DataFrame(results)


def table_s2(results: pd.DataFrame) -> pd.DataFrame:
    """Test means, with the standard deviation where there are replicates."""

    def cell(values: pd.Series) -> str:
        return f"{values.mean():.3f}" + (f" ({values.std():.3f})" if len(values) > 1 else "")

    table = results.pivot_table("test", ["task", "measure", "proteins"], "encoder", cell, sort=False)
    return table.fillna("left out").rename_axis(columns=None).reset_index()
