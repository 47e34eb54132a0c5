"""Reading the notebooks' parameters."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from dedal.bio.sequences import Record
from dedal.data.manifests import ROOT, given
from dedal.errors import DedalError
from dedal.model import checkpoint
from dedal.pairwise.jobs import as_record, names_a_file


def choose[Choice](parameter: str, value: str, **choices: Choice) -> Choice:
    if value not in choices:
        raise DedalError(f"{parameter} must be {' or '.join(choices)}, not {value!r}")
    return choices[value]


def required(parameter: str, value: str | None) -> str:
    if not value:
        raise DedalError(f"this needs the parameter {parameter}")
    return value


def listed[Item](value: str | Item | list[Item] | None, default: Iterable[Item]) -> Sequence[Item | str]:
    """A parameter that takes a list, one item, or names with commas between them."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return list(default) if value is None else list(value) if isinstance(value, list | tuple) else [value]


def protein(text: str, role: str) -> Record:
    """From a sequence, a FASTA record, or the name of a file that holds one."""
    return as_record(given(text) if names_a_file(text) or os.path.isfile(given(text)) else text, role)


def model_id(model: str) -> str:
    return checkpoint.load(checkpoint.find(model)).id


def relative(path: Path) -> Path:
    return path.relative_to(ROOT) if path.is_relative_to(ROOT) else path


def folder(path: str) -> Path:
    """For results. A relative path is taken from the project's root, wherever the notebook was started."""
    return ROOT / Path(path).expanduser()


def optional(path: str | None) -> Path | None:
    return given(path) if path else None
