"""The three sizes at which the paper's experiments run. Only these numbers differ between them."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import jax

from dedal.data.prepared import Settings
from dedal.errors import DedalError
from dedal.experiments.paper.variants import ESM2, Variant
from dedal.model import precision
from dedal.model.config import EncoderConfig
from dedal.model.encoder import Pass
from dedal.training.trainer import Schedule

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


@dataclass(frozen=True)
class Profile:
    """The defaults are the paper's."""

    name: str = "paper"
    caption: str = "The paper's configuration"  # goes on every table and figure
    data: Settings = Settings()  # noqa: RUF009 (these are all immutable)
    encoder: EncoderConfig = EncoderConfig()  # noqa: RUF009
    crop: int = 1023  # the longest masked-language input
    buckets: tuple[int, ...] = (127, 191, 255, 383, 511, 767)
    pretraining: Schedule = Schedule(steps=1_000_000)  # noqa: RUF009
    variant: Variant = Variant()  # noqa: RUF009
    multitask: Schedule = Schedule()  # noqa: RUF009
    from_scratch: Schedule | None = None  # for the paper's own variant, where the profile has another
    members: int | None = None  # so many of each family train, with fixed flanks, and ESM-2 reads each once
    ablation_steps: int = 1_000_000
    per_device: int | None = 8  # a micro-batch's share on each device; with it, layers are rematerialized
    replicates: int = 10
    validation_pairs: int = 1000  # during training, in each split; and as many corpus sequences
    sweep_pairs: int = 128_000  # over both validation splits
    test_pairs: int = 128_000  # in each split and setting; each brings one unrelated pair with it

    def scheduled(self, schedule: Schedule, **changes: object) -> Schedule:
        schedule = overridden(schedule, **changes)
        if schedule.micro_batch or not self.per_device:
            return schedule
        return replace(
            schedule, micro_batch=math.gcd(schedule.batch_size, self.per_device * jax.device_count())
        )

    def as_in_the_paper(self) -> Profile:
        if not self.from_scratch:
            return self
        return replace(self, variant=Variant(), multitask=self.from_scratch, members=None, replicates=1)

    def starting(self, start: str | None) -> Profile:
        """A recipe that was made for ESM-2 suits no other encoder."""
        return self if start in (None, *ESM2) else self.as_in_the_paper()

    def for_ablations(self) -> Profile:
        """Shorter runs, which are validated little, since nothing is chosen by it."""
        every = min(self.ablation_steps, 2 * self.multitask.checkpoint_every)
        schedule = replace(self.multitask, steps=self.ablation_steps, checkpoint_every=every)
        return replace(
            self,
            multitask=schedule,
            validation_pairs=self.validation_pairs // 3,
            test_pairs=self.test_pairs // 2,
        )

    def how(self) -> Pass:
        return Pass(
            dropout=True,
            remat=bool(self.per_device),
            bfloat16=precision.trains_in_bfloat16(),
            exact=precision.exact(),
        )


PROFILES = {
    "smoke": Profile(
        name="smoke",
        caption="A wiring check on the bundled sample: these figures mean nothing",
        data=Settings("sample", None, None, 127, 0.12, 0.15, (0.05, 0.05), (0.25, 0.35), 0.25),
        encoder=EncoderConfig(layers=1, heads=2, width=32, dropout=0.0),
        crop=127,
        buckets=(),
        pretraining=Schedule(120, 16, 5e-3, 10, checkpoint_every=40),
        multitask=Schedule(40, 8, 1e-2, 10, checkpoint_every=20),
        members=4,
        ablation_steps=4,
        per_device=None,
        replicates=2,
        validation_pairs=30,
        sweep_pairs=100,
        test_pairs=20,
    ),
    "laptop": Profile(
        name="laptop",
        caption="Laptop profile: ESM-2 8M or a tiny encoder, and fixed subsamples of stand-in data",
        data=Settings(
            "pfam_derived", None, None, 255, 0.06, 0.12, (0.01, 0.02), (0.15, 0.2, 0.3, 0.4, 0.5), 0.2
        ),
        encoder=EncoderConfig(layers=2, heads=2, width=64, dropout=0.0),
        crop=127,
        buckets=(127, 191),
        pretraining=Schedule(3000, 32, 4e-3, 300, checkpoint_every=500),
        variant=Variant("esm2_8M", True, "crf", 1.0, 20.0, 0.0, trunk=True, best_path=False),
        multitask=Schedule(400, 8, 3e-3, 20, "linear", weight_decay=0.05, muon=True, checkpoint_every=100),
        from_scratch=Schedule(500, 16, 4e-3, 100, checkpoint_every=125),
        members=3,
        ablation_steps=150,
        per_device=None,
        replicates=3,
        validation_pairs=150,
        sweep_pairs=2000,
        test_pairs=1000,
    ),
    "paper": Profile(),
}


def named(name: str) -> Profile:
    if name not in PROFILES:
        raise DedalError(f"the profile must be smoke, laptop or paper, not {name!r}")
    return PROFILES[name]


def overridden[Values: DataclassInstance](settings: Values, **changes: object) -> Values:
    """A notebook's parameter that is None keeps the profile's value."""
    given = {k: tuple(v) if isinstance(v, list) else v for k, v in changes.items() if v is not None}
    for name in ("replicates", "validation_pairs", "sweep_pairs", "test_pairs", "longest", "crop"):
        if not isinstance(count := given.get(name, 1), int) or count < 1:
            raise DedalError(f"{name} must be a whole number, at least 1, not {given[name]!r}")
    return replace(settings, **given)
