"""The sizes at which TAPE runs, one for each profile."""

from dataclasses import dataclass

from dedal.errors import DedalError
from dedal.experiments.tape.model import MEDIUM_RANGE
from dedal.training import trainer


@dataclass(frozen=True)
class Protocol:
    """The defaults are the paper's, where it gives them."""

    source: str = "tape"
    residues: tuple[int, int, int] | None = None  # the most to train, validate and test on
    longest: int | None = None  # longer proteins are left out
    schedule: trainer.Schedule = trainer.Schedule(  # noqa: RUF009 (immutable)
        100_000, 128, warmup=0, decay="none", checkpoint_every=500, patience=10
    )
    rates: tuple[float, ...] = (1e-3, 1e-4, 1e-5)
    replicates: int = 10
    freeze_esm: bool = False
    contact_window: int = 256
    contact_channels: int = 64
    cache_gb: float = 12.0

    def __post_init__(self) -> None:
        if self.contact_window <= MEDIUM_RANGE[1]:
            raise DedalError(f"contact_window must be above {MEDIUM_RANGE[1]}, not {self.contact_window}")


PROTOCOLS = {
    "smoke": Protocol(
        source="toy",
        residues=(600, 300, 300),
        longest=46,
        schedule=trainer.Schedule(6, 4, warmup=0, decay="none", checkpoint_every=6, patience=1),
        rates=(1e-2,),
        replicates=1,
        freeze_esm=True,
        contact_window=32,
        contact_channels=4,
    ),
    "laptop": Protocol(
        source="tape_derived",
        residues=(100_000, 12_000, 30_000),
        longest=238,
        schedule=trainer.Schedule(200, 8, warmup=0, decay="none", checkpoint_every=50, patience=2),
        replicates=3,
        freeze_esm=True,
        contact_window=48,
        contact_channels=8,
    ),
    "paper": Protocol(),
}
