"""The notebooks' parameters, and where they leave their tables and figures."""

import os
import re
from pathlib import Path
from typing import TypeVar

import pandas as pd
from matplotlib.figure import Figure

from dedal.data.manifests import MANIFESTS
from dedal.errors import DedalError
from dedal.fasta import read_fasta
from dedal.files import atomic
from dedal.jobs import as_record
from dedal.sequences import Record

ROOT = MANIFESTS.parent
_Choice = TypeVar("_Choice")


def by_profile(profile: str, **choices: _Choice) -> _Choice:
    if profile not in choices:
        raise DedalError(f"the profile must be {' or '.join(choices)}, not {profile!r}")
    return choices[profile]


def protein(text: str, role: str) -> Record:
    """From a sequence, a FASTA record, or the name of a file that holds one."""
    # "my.fasta" is a valid gapped sequence too, so a misspelt file must not be read as one.
    named = not text.lstrip().startswith(">") and re.search(
        r"[/\\]|\.(f[a-z]{1,4}|txt|seq|pep|gz)$", text, re.I
    )
    if not named and not os.path.isfile(ROOT / text):
        return as_record(text, role)
    first, *others = read_fasta(folder(text))
    if others:
        raise DedalError(f"{text}: expected one record, not {len(others) + 1}; `dedal align` takes many")
    return first


def relative(path: Path) -> Path:
    return path.relative_to(ROOT) if path.is_relative_to(ROOT) else path


def folder(path: str) -> Path:
    """A relative path is taken from the project's root, wherever the notebook was started."""
    return ROOT / Path(path).expanduser()


def save(result: pd.DataFrame | Figure, path: Path) -> pd.DataFrame | Figure:
    """Returns the result, for the notebook to show."""
    with atomic(path) as partial:
        if isinstance(result, Figure):
            result.savefig(partial, dpi=110)
        else:
            result.to_csv(partial, sep="\t", index=False, float_format="%.4g")
    return result
