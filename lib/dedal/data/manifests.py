"""Finding a data set in the data folder, or downloading it, as its manifest says."""

import os
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from dedal.data.downloads import fetch
from dedal.errors import DedalError
from dedal.runtime.caches import cache_folder
from dedal.runtime.files import sha256

# A wheel carries its own copy of the manifests, and has no project folder.
_IN_WHEEL = Path(__file__).with_name("data_manifests")
ROOT = Path.cwd() if _IN_WHEEL.is_dir() else Path(__file__).resolve().parents[3]  # of relative paths
MANIFESTS = _IN_WHEEL if _IN_WHEEL.is_dir() else ROOT / "data_manifests"


def given(path: str | Path) -> Path:
    """An input that a user names. A relative one may lie beside the notebook, or in the project's root."""
    places = [base / Path(path).expanduser() for base in (Path.cwd(), ROOT / "notebooks", ROOT)]
    return next(filter(os.path.exists, places), places[-1])


@dataclass(frozen=True)
class Manifest:
    description: str
    source: str
    licence: str
    status: Literal["verified", "unverified", "derived"]
    files: dict[str, dict[str, str]]  # by role: path, and url and sha256 where they are known
    derivation: str = ""


def names() -> list[str]:
    return sorted(path.stem for path in MANIFESTS.glob("*.toml"))


@cache
def manifest(name: str) -> Manifest:
    path = MANIFESTS / f"{name}.toml"
    if not path.exists():
        raise DedalError(f"no data set is named {name!r}; there are {', '.join(names())}")
    return Manifest(**tomllib.loads(path.read_text(encoding="utf-8")))


def _places(name: str, role: str) -> list[Path]:
    data = os.environ.get("DEDAL_DATA")
    if data and not Path(data).expanduser().is_dir():
        raise DedalError(f"DEDAL_DATA is {data}, which is not a folder")
    roots = [*([Path(data).expanduser()] if data else []), MANIFESTS, cache_folder() / "data"]
    return [root / manifest(name).files[role]["path"] for root in roots]


def present(name: str) -> bool:
    return all(any(path.exists() for path in _places(name, role)) for role in manifest(name).files)


def locate(name: str, role: str) -> Path:
    """A data set's file, checked against its checksum. Downloads go to the cache, never to DEDAL_DATA."""
    if role not in manifest(name).files:
        raise DedalError(f"the data set {name} has no {role}; see data_manifests/{name}.toml")
    entry = manifest(name).files[role]
    places = _places(name, role)
    path = next((path for path in places if path.exists()), places[-1])
    if path.exists():
        if "sha256" in entry and sha256(path) != entry["sha256"]:
            raise DedalError(f"{path}: its checksum is not the one in data_manifests/{name}.toml")
        return path
    if "url" not in entry:
        raise DedalError(
            f"{entry['path']} is not in the folder that DEDAL_DATA names, and has no download; "
            f"data_manifests/{name}.toml says how it is made"
        )
    try:
        fetch(entry["url"], path, entry.get("sha256"))
    except DedalError as error:
        raise DedalError(
            f"{entry['url']}: the download failed ({error}); "
            f"save it as {entry['path']} in the folder that DEDAL_DATA names"
        ) from error
    return path
