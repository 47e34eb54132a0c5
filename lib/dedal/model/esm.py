"""ESM-2's weights, from Hugging Face or a local folder."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import safe_open

from dedal.dp.forms import Array
from dedal.errors import DedalError, first_line
from dedal.model.config import EncoderConfig
from dedal.model.weights import Modules
from dedal.runtime.files import sha256

FILE = "model.safetensors"
_LAYER = {
    "attention_norm": "attention.LayerNorm",
    "mlp_norm": "LayerNorm",
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_out": "attention.output.dense",
    "mlp_in": "intermediate.dense",
    "mlp_out": "output.dense",
}


def load(config: EncoderConfig, folder: str | Path | None = None) -> Modules:
    return dict(OnDisk(config, folder))


class OnDisk(Mapping[str, dict[str, Array]]):
    """Reads a module when it is asked for, in the names and layout of `dedal.model.encoder`.

    From `folder`, else the folder that DEDAL_ESM names, else Hugging Face or its cache.
    """

    def __init__(self, config: EncoderConfig, folder: str | Path | None = None):
        folder = folder or os.environ.get("DEDAL_ESM")
        self._path = _within(Path(folder).expanduser(), config) if folder else _from_hub(config)
        self._theirs = {
            "input/embed": "embeddings.word_embeddings",
            "output/norm": "encoder.emb_layer_norm_after",
        }
        for k in range(config.layers):
            self._theirs |= {
                f"layer_{k}/{ours}": f"encoder.layer.{k}.{name}" for ours, name in _LAYER.items()
            }

    def __getitem__(self, module: str) -> dict[str, Array]:
        with safe_open(self._path, "np") as file:
            weight = file.get_tensor(f"esm.{self._theirs[module]}.weight")
            if module == "input/embed":
                return {"embeddings": weight}
            bias = file.get_tensor(f"esm.{self._theirs[module]}.bias")
        return {"scale": weight, "offset": bias} if weight.ndim == 1 else {"w": weight.T, "b": bias}

    def __iter__(self) -> Iterator[str]:
        return iter(self._theirs)

    def __len__(self) -> int:
        return len(self._theirs)


def _is_sound(path: Path, config: EncoderConfig) -> bool:
    """Our heads were trained on these very weights: any others would give wrong alignments silently."""
    return not config.sha256 or sha256(path) == config.sha256


def _within(folder: Path, config: EncoderConfig) -> Path:
    """One folder may serve several models, with a folder inside it for each."""
    own = folder / str(config.pretrained).split("/")[-1]
    path = (own if own.is_dir() else folder) / FILE
    if not path.is_file():
        raise DedalError(f"{path}: no such file; it should be {FILE} from huggingface.co/{config.pretrained}")
    if not _is_sound(path, config):
        raise DedalError(f"{path}: damaged, or another model's; this model needs {config.pretrained}")
    return path


def _from_hub(config: EncoderConfig) -> Path:
    repository = str(config.pretrained)
    cached = try_to_load_from_cache(repository, FILE)
    if isinstance(cached, str) and _is_sound(Path(cached), config):
        return Path(cached)
    try:
        # Unless forced, the hub would link to the same damaged bytes again.
        path = Path(hf_hub_download(repository, FILE, force_download=isinstance(cached, str)))
        if _is_sound(path, config):
            return path
        cause = "what arrived has the wrong checksum"
    except Exception as error:  # the hub raises its HTTP client's errors as well as its own
        cause = first_line(error).split(". ")[0].rstrip(".")
    raise DedalError(
        f"could not download {repository} ({cause}); run this again, or put {FILE} from "
        f"huggingface.co/{repository} in a folder, and name that folder with --esm or DEDAL_ESM"
    )
