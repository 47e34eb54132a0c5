"""Learned pairwise protein alignment and homology search."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dedal import dp
    from dedal.bio.alignment import Alignment
    from dedal.bio.fasta import read_fasta
    from dedal.bio.sequences import Record
    from dedal.errors import DedalError
    from dedal.multiple.aligning import msa
    from dedal.multiple.alignment import MultipleAlignment
    from dedal.pairwise.aligner import Aligner, align
    from dedal.search.database import Database
    from dedal.search.index import Index

__all__ = [
    "Aligner",
    "Alignment",
    "Database",
    "DedalError",
    "Index",
    "MultipleAlignment",
    "Record",
    "align",
    "dp",
    "msa",
    "read_fasta",
]

# Imported on first use, so that `dedal --help` and input errors do not wait for JAX.
_HOMES = {
    "Aligner": "pairwise.aligner",
    "align": "pairwise.aligner",
    "Alignment": "bio.alignment",
    "Database": "search.database",
    "DedalError": "errors",
    "Index": "search.index",
    "msa": "multiple.aligning",
    "MultipleAlignment": "multiple.alignment",
    "Record": "bio.sequences",
    "read_fasta": "bio.fasta",
}


def __getattr__(name: str) -> object:
    if name == "dp":
        return import_module("dedal.dp")
    if name in _HOMES:
        return getattr(import_module(f"dedal.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'dedal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
