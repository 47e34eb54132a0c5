"""A folder for each training run, named by all that decides its result."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dedal.errors import DedalError
from dedal.files import fingerprint, write_json

PACKAGES = ("dedal-workbook", "jax", "dm-haiku", "optax", "numba", "numpy", "pyhmmer")


def machine() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return {
        "processor": names[0] if names else platform.processor(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "versions": {package: version(package) for package in PACKAGES},
    }


@contextmanager
def open_run(root: Path, name: str, inputs: dict[str, Any]) -> Iterator[Path]:
    """The same inputs give the same folder, and so resume; other inputs never touch it."""
    folder = root / f"{name}-{fingerprint(inputs)[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise DedalError(f"{folder}: another process is training this run") from error
    with lock:
        if not (folder / "run.json").exists():
            write_json(folder / "run.json", {**inputs, "machine": machine()})
        yield folder
