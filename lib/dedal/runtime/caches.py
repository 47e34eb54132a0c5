"""What is kept for use again: downloads, embeddings, compiled code and freed memory."""

import os
import warnings
from contextlib import suppress
from pathlib import Path

import platformdirs

_MALLOC = {"MALLOC_ARENA_MAX": 1, "MALLOC_MMAP_MAX_": 0, "MALLOC_TRIM_THRESHOLD_": 2**31 - 1}
_NOT_THE_USERS = _MALLOC.keys() - os.environ.keys()


def cache_folder() -> Path:
    return Path(os.environ.get("DEDAL_CACHE") or platformdirs.user_cache_dir("dedal")).expanduser()


def keep_compiled_code() -> None:
    """Before JAX is imported, here or in a child process. Without the cache, it is only slower to start."""
    with suppress(OSError):
        (cache_folder() / "xla").mkdir(parents=True, exist_ok=True)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "xla"))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def keep_freed_memory(wanted: bool = True) -> None:
    """In child processes on Linux. Each training step would otherwise map all of its working memory anew."""
    for name in _NOT_THE_USERS:
        if wanted:
            os.environ[name] = str(_MALLOC[name])
        else:
            os.environ.pop(name, None)
