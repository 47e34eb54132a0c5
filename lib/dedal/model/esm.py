"""ESM-2's weights, from Hugging Face or a local folder."""

import os
from pathlib import Path

import haiku as hk
import numpy as np
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.numpy import load_file

from dedal.errors import DedalError, first_line
from dedal.files import sha256
from dedal.model.config import EncoderConfig

FILE = "model.safetensors"
_LINEAR = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_out": "attention.output.dense",
    "mlp_in": "intermediate.dense",
    "mlp_out": "output.dense",
}
_NORMS = {"attention_norm": "attention.LayerNorm", "mlp_norm": "LayerNorm"}


def load(config: EncoderConfig, folder: str | Path | None = None) -> hk.Params:
    """From `folder`, else the folder that DEDAL_ESM names, else Hugging Face or its cache."""
    folder = folder or os.environ.get("DEDAL_ESM")
    path = _within(Path(folder).expanduser(), config) if folder else _download(str(config.pretrained))
    if not path.is_file():
        raise DedalError(f"{path}: no such file; it should be {FILE} from huggingface.co/{config.pretrained}")
    # Our heads were trained on these very weights: any others would give wrong alignments silently.
    if config.sha256 and sha256(path) != config.sha256:
        remedy = (
            f"this model needs {config.pretrained}" if folder else "delete it, and it will download again"
        )
        raise DedalError(f"{path}: damaged, or another model's; {remedy}")
    return convert(load_file(path), config.layers)


def _within(folder: Path, config: EncoderConfig) -> Path:
    """One folder may serve several models, with a folder inside it for each."""
    own = folder / str(config.pretrained).split("/")[-1]
    return (own if own.is_dir() else folder) / FILE


def _download(repository: str) -> Path:
    cached = try_to_load_from_cache(repository, FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, FILE))
    except Exception as error:  # the hub raises its HTTP client's errors as well as its own
        cause = first_line(error).split(". ")[0].rstrip(".")
        raise DedalError(
            f"could not download {repository} ({cause}); put {FILE} from huggingface.co/{repository} "
            "in a folder, and name that folder with --esm or DEDAL_ESM"
        ) from error


def convert(tensors: dict[str, np.ndarray], layers: int) -> dict[str, dict[str, np.ndarray]]:
    """From the names and layout of `transformers` to those of `dedal.model.encoder`."""

    def norm(name: str) -> dict[str, np.ndarray]:
        return {"scale": tensors[f"esm.encoder.{name}.weight"], "offset": tensors[f"esm.encoder.{name}.bias"]}

    params = {
        "input/embed": {"embeddings": tensors["esm.embeddings.word_embeddings.weight"]},
        "output/norm": norm("emb_layer_norm_after"),
    }
    for layer in range(layers):
        for ours, theirs in _NORMS.items():
            params[f"layer_{layer}/{ours}"] = norm(f"layer.{layer}.{theirs}")
        for ours, theirs in _LINEAR.items():
            name = f"esm.encoder.layer.{layer}.{theirs}"
            params[f"layer_{layer}/{ours}"] = {"w": tensors[f"{name}.weight"].T, "b": tensors[f"{name}.bias"]}
    return params
