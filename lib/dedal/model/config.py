"""What a model is made of. These are stored in every checkpoint."""

from dataclasses import dataclass, replace
from typing import Literal

from dedal.errors import DedalError
from dedal.runtime.files import Fields


@dataclass(frozen=True)
class EncoderConfig:
    """The defaults are the paper's transformer."""

    layers: int = 6
    heads: int = 12
    width: int = 768
    dropout: float = 0.1
    positions: Literal["sinusoidal", "rotary", "none"] = "sinusoidal"
    vocabulary: Literal["dedal", "esm"] = "dedal"
    window: int = 511  # the most residues that it reads at once
    pretrained: str | None = None  # a Hugging Face repository; its weights are stored only if they were tuned
    sha256: str | None = None  # of that repository's model.safetensors

    def __post_init__(self) -> None:
        if self.layers < 0 or min(self.heads, self.width) < 1 or self.width % (2 * self.heads):
            raise DedalError(f"width, {self.width}, must be a multiple of twice the heads, {self.heads}")

    def operations(self, tokens: int) -> int:
        """Floating-point ones, in the matrix products of one sequence's forward pass."""
        return tokens * self.layers * self.width * (24 * self.width + 4 * tokens)


@dataclass(frozen=True)
class HeadConfig:
    """The defaults are the paper's: full-rank forms straight on the encoder's output."""

    taps: tuple[int, ...] = (6,)  # the encoder layers that it reads, counted from 1
    width: int | None = None  # of a convolutional trunk between the encoder and the forms
    blocks: int = 0
    standardized: bool = False  # shift and scale each input channel, by figures fixed before training
    positions: bool = False  # tell the trunk where in its sequence each residue lies
    dropout: float = 0.0
    substitution_rank: int = 768
    gap_rank: int = 768  # 0 gives the same penalties everywhere
    linear_gaps: bool = False  # extending a gap costs what opening one does
    biases: tuple[float, float, float] = (0.0, 11.0, 0.0)  # where those of S, O and E start
    gain: float = 1.0  # how large the forms start
    residue_term: bool = False  # add a learned, gated substitution matrix to S
    separate_homology: bool = False  # score homology by its own S, O and E, with low complexity masked
    homology_tau: float = 0.0
    # If set, homology has constant gaps, and a search aligns hits from homology's S and gaps of this rank.
    hit_gap_rank: int = 0

    def for_alignment(self) -> HeadConfig:
        return replace(self, separate_homology=False, hit_gap_rank=0)


# What the shipped models' head and the laptop profile's have in common.
CONVOLUTIONAL_HEAD = HeadConfig(
    blocks=2,
    positions=True,
    substitution_rank=64,
    gap_rank=15,
    biases=(-0.5, 4.0, 0.0),
    gain=0.3,
    residue_term=True,
    homology_tau=1.0,
)


@dataclass(frozen=True)
class Decoding:
    """Expected-accuracy decoding; see `dedal.dp.decode`. Costs are shares of the highest posterior."""

    threshold: float = 0.3
    gap_open: float = 0.1
    gap_extend: float = 0.002
    sharpening: float = 5.0  # how much more a near-identical stretch is scored by its letters, in nats
    best_path: bool = False  # the paper's decoder, in place of all the above
    tau: float = 1.0  # of the posteriors; above 1 makes up for a model that is too sure of unseen folds


@dataclass(frozen=True)
class ModelConfig:
    encoder: EncoderConfig = EncoderConfig()
    head: HeadConfig = HeadConfig()
    decoding: Decoding = Decoding()

    @classmethod
    def from_dict(cls, fields: dict[str, Fields]) -> ModelConfig:
        head: Fields = {k: tuple(v) if isinstance(v, list) else v for k, v in fields["head"].items()}
        return cls(EncoderConfig(**fields["encoder"]), HeadConfig(**head), Decoding(**fields["decoding"]))


def _esm2(name: str, layers: int, width: int, sha256: str) -> EncoderConfig:
    return EncoderConfig(layers, 20, width, 0.0, "rotary", "esm", 1022, f"facebook/{name}", sha256)


ESM2_8M = _esm2(
    "esm2_t6_8M_UR50D", 6, 320, "24c5fa474c48f3b754b86efe752d5f189d2bcd88190fa2270fc92b2ef3034189"
)
ESM2_35M = _esm2(
    "esm2_t12_35M_UR50D", 12, 480, "e35647818e0e064351d4531ed480d225a002567b4b2b93ad3a9246d753150fc0"
)
ESM2_150M = _esm2(
    "esm2_t30_150M_UR50D", 30, 640, "c3f1da8aea53bddd32c246c86168c23b9fd72341fb9db9a94436f855f5053566"
)
ESM2_650M = _esm2(
    "esm2_t33_650M_UR50D", 33, 1280, "a08adabb949fa67ad3c14b509d04fd60368b35007b0095e3358f81200c4f4db0"
)
