"""Teaching a shipped model to align as a user's own alignments do.

A copy of the head is trained, and gives the alignments. The first head still gives the homology score,
so the probabilities, the E-values and any index stay exactly as they were.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import jax
import numpy as np

from dedal.data.examples import MAX_LENGTH, Example
from dedal.data.own import Division
from dedal.errors import DedalError
from dedal.experiments.shipped.mixture import Mixture
from dedal.model import checkpoint
from dedal.model.checkpoint import Model
from dedal.model.embedding import Embedder
from dedal.runtime.files import fingerprint
from dedal.training import runs, trainer
from dedal.training.batches import Batch, collate
from dedal.training.buckets import Bucketed
from dedal.training.cache import EmbeddingCache
from dedal.training.objective import Objective

BUCKETS = (128, 256, MAX_LENGTH)


@dataclass(frozen=True)
class Settings:
    steps: int = 250
    learning_rate: float = 1e-3
    share: float = 0.3  # how far the weights go towards the trained ones; going all the way forgets more
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.share, int | float) or not 0 < self.share <= 1:
            raise DedalError(f"share must be above 0 and at most 1, not {self.share!r}")

    @property
    def schedule(self) -> trainer.Schedule:
        return trainer.Schedule(
            self.steps, 8, self.learning_rate, 20, "linear", muon=True, checkpoint_every=50
        )


def tunable(model: str | Path) -> Model:
    found = checkpoint.load(checkpoint.find(model))
    if "encoder" in found.params or "search" not in found.params:
        raise DedalError(f"{model}: only a shipped model, or one trained as they were, can be fine-tuned")
    return found


def embed(model: Model, sequences: Iterable[str]) -> EmbeddingCache:
    """A model and those tuned from it share what ESM-2 makes of a sequence."""
    cache = EmbeddingCache(Embedder.of(model), np.inf)
    cache.add(sequences)
    return cache


def fine_tune(
    model: Model, division: Division, settings: Settings, root: Path, watch: trainer.Watch | None = None
) -> Path:
    """The run's folder, which `dedal.Aligner` takes. Run again after a kill, it goes on from where it was."""
    examples, schedule = division.training, settings.schedule
    data = fingerprint([(e.x, e.y, e.group, e.pairs.tobytes().hex()) for e in examples])
    with runs.open_run(
        root, "fine_tuning", {"model": model.id, **asdict(settings), "examples": data}
    ) as folder:
        if (folder / checkpoint.FILE).exists():
            return folder
        cache = embed(model, (sequence for example in examples for sequence in (example.x, example.y)))

        def padded(chosen: list[Example], length: int, rng: np.random.Generator) -> Batch:
            return collate(chosen, length, length, cache.padded)

        draw = Mixture(examples, {"own": 1.0}, BUCKETS).draw
        batches = Bucketed(draw, lambda example: len(example.y), padded, BUCKETS, schedule, [settings.seed])
        config = replace(model.config, head=model.config.head.for_alignment())
        objective = Objective(config, tau=config.decoding.tau, homology_weight=0)
        whole = model.params.get("tuned", model.params["head"])
        start = {name: each for name, each in whole.items() if name.startswith(("trunk", "alignment"))}
        trained = trainer.fit(
            objective, {"head": start}, batches, schedule, folder, settings.seed, watch=watch
        )
        tuned = jax.tree.map(lambda old, new: old + settings.share * (new - old), start, trained["head"])
        Model(model.config, model.params | {"tuned": tuned}).save(folder)
    return folder
