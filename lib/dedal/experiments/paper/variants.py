"""The ways in which a model and its training may differ from the paper's."""

from dataclasses import dataclass, replace
from typing import Literal

from dedal.errors import DedalError
from dedal.model.checkpoint import shipped_names
from dedal.model.config import (
    CONVOLUTIONAL_HEAD,
    ESM2_8M,
    ESM2_35M,
    Decoding,
    EncoderConfig,
    HeadConfig,
    ModelConfig,
)

ESM2 = {"esm2_8M": ESM2_8M, "esm2_35M": ESM2_35M}
UNCHANGED = "Unchanged"
SCALAR_GAPS, LINEAR_GAPS = "Position-independent gaps", "Linear gaps"
CRF, NOISE = "Regularization (CRF)", "Perturbation (Fenchel-Young)"
RAW, FROZEN, TUNED, NO_ENCODER = "Trained on raw domains", "Frozen encoder", "Tuned encoder", "No encoder"


@dataclass(frozen=True)
class Variant:
    """The defaults are the paper's."""

    start: str = "pretrained"  # by 04_pretraining; or "random", one of ESM2, or "none" for no encoder
    frozen: bool = False
    loss: Literal["fenchel_young", "crf"] = "fenchel_young"
    tau: float = 0.1
    homology_weight: float = 20.0
    language_weight: float = 10.0
    gaps: str = "affine"  # or "linear"; or "scalar", which is affine and the same at every position
    extended: bool = True
    trunk: bool = False  # the shipped models' head: convolutions over three layers, and over the letters
    best_path: bool = True  # or else the path with the most residue pairs expected to be right

    def __post_init__(self) -> None:
        if self.start in shipped_names():
            raise DedalError(f"to go on training {self.start}, give it to 13_fine_tuning as its model")
        if self.start not in ("pretrained", "random", "none", *ESM2):
            raise DedalError(
                f"start must be pretrained, random, none or {' or '.join(ESM2)}, not {self.start!r}"
            )
        if self.gaps not in ("affine", "linear", "scalar"):
            raise DedalError(f"gaps must be affine, linear or scalar, not {self.gaps!r}")

    def model(self, encoder: EncoderConfig) -> ModelConfig:
        head = HeadConfig(taps=(encoder.layers,), substitution_rank=encoder.width, gap_rank=encoder.width)
        if self.trunk:
            head = replace(CONVOLUTIONAL_HEAD, taps=taps(encoder), width=192, dropout=0.1)
        head = replace(head, linear_gaps=self.gaps == "linear")
        head = replace(head, gap_rank=0) if self.gaps == "scalar" else head
        return ModelConfig(encoder, head, Decoding(best_path=self.best_path))

    def ablations(self) -> dict[str, Variant]:
        """The paper's six. Where this variant has made the paper's change already, it is undone."""
        crf = self.loss == "crf"
        return {
            UNCHANGED: self,
            SCALAR_GAPS: replace(self, gaps="scalar"),
            LINEAR_GAPS: replace(self, gaps="linear"),
            NOISE if crf else CRF: replace(self, loss="fenchel_young" if crf else "crf"),
            RAW: replace(self, extended=False),
            TUNED if self.frozen else FROZEN: replace(self, frozen=not self.frozen),
            NO_ENCODER: replace(self, start="none", frozen=False, gaps="scalar", trunk=False),
        }


def taps(encoder: EncoderConfig) -> tuple[int, ...]:
    """The layers that a trunk reads: a middle one, a high one and the last."""
    return tuple(sorted({encoder.layers // 2, encoder.layers * 5 // 6, encoder.layers}))
