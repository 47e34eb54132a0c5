"""Learned pairwise protein alignment and homology search."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dedal import dp
    from dedal.aligner import Aligner, align
    from dedal.alignment import Alignment
    from dedal.errors import DedalError
    from dedal.fasta import read_fasta
    from dedal.search.index import Index
    from dedal.sequences import Record

__all__ = ["Aligner", "Alignment", "DedalError", "Index", "Record", "align", "dp", "read_fasta"]

# Imported on first use, so that `dedal --help` and input errors do not wait for JAX.
_HOMES = {
    "Aligner": "aligner",
    "align": "aligner",
    "Alignment": "alignment",
    "DedalError": "errors",
    "Index": "search.index",
    "Record": "sequences",
    "read_fasta": "fasta",
}


def __getattr__(name: str) -> Any:
    if name == "dp":
        return import_module("dedal.dp")
    if name in _HOMES:
        return getattr(import_module(f"dedal.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'dedal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
