"""A trained model on disk: a folder with one file, which holds its weights and its configuration."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from dedal.dp.forms import Array
from dedal.errors import DedalError, first_line
from dedal.model.config import ModelConfig
from dedal.model.weights import Modules, Weights
from dedal.runtime.files import atomic

FORMAT = 5
FILE = "weights.safetensors"
SHIPPED = Path(__file__).parent / "shipped"


@dataclass(frozen=True, eq=False)
class Model:
    config: ModelConfig
    # Under "head", "encoder" unless that is ESM-2 as it came, "language", and "search" if it has E-values.
    # "profile" is for a search without an index.
    # Once it is fine-tuned, "tuned" is a second head, which gives the alignments.
    params: Weights

    @cached_property
    def id(self) -> str:
        """Changes with any weight or setting."""
        return _id(asdict(self.config), self._tensors())

    @property
    def classifier(self) -> np.ndarray:
        return np.asarray(self.params["head"]["~"]["classifier"])

    def with_classifier(self, coefficients: ArrayLike) -> Model:
        head: Modules = {**self.params["head"], "~": {"classifier": np.asarray(coefficients, np.float32)}}
        return replace(self, params={**self.params, "head": head})

    def save(self, folder: Path) -> None:
        config, tensors = asdict(self.config), self._tensors()
        about = {
            "format": FORMAT,
            "id": _id(config, tensors),
            "config": config,
        }
        with atomic(folder / FILE) as partial:
            # save_file would make it readable by its owner alone.
            partial.write_bytes(save(tensors, {"dedal": json.dumps(about)}))

    def _tensors(self) -> dict[str, np.ndarray]:
        return {
            f"{part}:{module}:{name}": np.ascontiguousarray(tensor, np.float32)
            for part, modules in self.params.items()
            for module, tensors in modules.items()
            for name, tensor in tensors.items()
        }


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{FILE}"))


@cache
def name_of(model_id: str) -> str:
    """A shipped model's name, and any other's id."""
    for name in shipped_names():
        with safe_open(SHIPPED / name / FILE, "np") as file:
            if json.loads(file.metadata()["dedal"])["id"] == model_id:
                return name
    return model_id


def find(model: str | Path) -> Path:
    """The folder of a shipped model's name, or of a checkpoint."""
    folder = SHIPPED / model if model in shipped_names() else Path(model).expanduser()
    if not folder.is_dir():
        raise DedalError(
            f"unknown model {str(model)!r}: give {', '.join(shipped_names())}, a checkpoint folder, "
            "or to align, a protein matrix such as BLOSUM62 or PFASUM60"
        )
    return folder


def load(folder: Path) -> Model:
    path = folder / FILE
    params: Weights = {}
    try:
        with safe_open(path, "np") as file:
            about = json.loads(file.metadata()["dedal"])
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, module, name = key.split(":")
                params.setdefault(part, {}).setdefault(module, {})[name] = file.get_tensor(key)
        if (version := about["format"]) in (3, 4, FORMAT):
            model = Model(ModelConfig.from_dict(about["config"]), params)
            intact = _id(about["config"], model._tensors()) == about["id"]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DedalError(f"{path}: not a dedal checkpoint ({first_line(error)})") from error
    if version not in (3, 4, FORMAT):
        remedy = "is no longer read; train it again" if version in (1, 2) else "needs a newer dedal-workbook"
        raise DedalError(f"{path}: checkpoint format {version!r} {remedy}")
    if not intact:
        raise DedalError(f"{path}: damaged; its contents do not match its id")
    if version == 3 and "search" in params:
        params["search"]["significance"] = _from_format_3(params["search"]["significance"])
    # The stored id stands, whatever settings later releases add to the configuration.
    vars(model)["id"] = about["id"]
    return model


def _from_format_3(fitted: dict[str, Array]) -> dict[str, Array]:
    """Its E-values in today's terms, with its power law as a table. It gets even odds at 8 bits."""
    doublings = np.arange(1, 17) / 16
    tables = {
        "weights": [fitted["weight"][0], 0, 0, 0, 80, 0.3, 5, 20 * np.log(2)],
        "marks": [*fitted["marks"], *max(fitted["marks"][-1], 1) * 2**doublings],
        "levels": [0, 1, 3, 5, 7, 10, 13, *13 + fitted["exponent"][0] * doublings],
        "odds": [np.log(2), -8 * np.log(2)],
    }
    return {name: np.array(values, np.float32) for name, values in tables.items()}


def _id(config: Mapping[str, object], tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(config, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode() + tensor.tobytes())
    return digest.hexdigest()[:12]
