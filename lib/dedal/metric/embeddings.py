"""One vector for each protein. Each of these takes a list of sequences."""

import shlex
import sys
import zlib
from collections.abc import Iterable
from importlib import import_module
from itertools import batched, chain
from pathlib import Path
from types import ModuleType
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize

from dedal.bio.sequences import clean
from dedal.errors import DedalError
from dedal.model import checkpoint
from dedal.model.embedding import Embedder
from dedal.runtime.progress import bar

AT_ONCE = 128  # sequences
# One worker, because gensim's threads race, and the result would change from run to run.
_GENSIM = {"min_count": 1, "workers": 1}


def gensim_models() -> ModuleType:
    """Imported only when it is used, because the plain install lacks it."""
    try:
        return import_module("gensim.models")
    except ModuleNotFoundError as error:
        raise DedalError(
            "ProtVec and Seq2Vec need gensim. To install it, run this in a clone of dedal-workbook: "
            f"python3 start.py gensim {shlex.quote(sys.executable)}"
        ) from error


def frames(sequence: str) -> list[list[str]]:
    """The sequence as three sentences of 3-mers that do not overlap."""
    words = [sys.intern(sequence[k : k + 3]) for k in range(len(sequence) - 2)]  # a corpus repeats them
    return [words[start::3] for start in range(3)]


def _cleaned(sequences: Iterable[str]) -> list[str]:
    if isinstance(sequences, str):
        raise DedalError("expected a list of sequences, not one string; read a file with dedal.read_fasta")
    return [clean(sequence, f"sequence {k}") for k, sequence in enumerate(sequences, 1)]


def _mixed(sequences: list[str]) -> list[int]:
    """An order that owes nothing to the file's. Read family by family, gensim would learn from the order."""
    return sorted(range(len(sequences)), key=lambda k: (zlib.crc32(sequences[k].encode()), sequences[k]))


class ProtVec(TransformerMixin, BaseEstimator):
    """The mean of a protein's 3-mers' skip-gram vectors (Asgari and Mofrad)."""

    def __init__(self, dimensions: int = 100, window: int = 5, epochs: int = 3, seed: int = 0):
        self.dimensions, self.window, self.epochs, self.seed = dimensions, window, epochs, seed

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        sequences = _cleaned(X)
        sentences = [frame for k in _mixed(sequences) for frame in frames(sequences[k])]
        sizes = {"vector_size": self.dimensions, "window": self.window, "epochs": self.epochs}
        self.words_ = gensim_models().Word2Vec(sentences, sg=1, seed=self.seed, **sizes, **_GENSIM).wv
        return self

    def transform(self, X: Iterable[str]) -> np.ndarray:
        def mean(sequence: str) -> np.ndarray:
            rows = [places[word] for frame in frames(sequence) for word in frame if word in places]
            return self.words_.vectors[rows].sum(axis=0) / max(len(rows), 1)

        places = self.words_.key_to_index
        return np.array([mean(sequence) for sequence in _cleaned(X)])


class Seq2Vec(TransformerMixin, BaseEstimator):
    """A protein's own doc2vec vector, at length 1. `vectors_` holds those of the proteins it was fitted on.

    The vector predicts each of the protein's 3-mers, with the help of `window` neighbours on either side.
    """

    def __init__(self, dimensions: int = 100, window: int = 0, epochs: int = 10, seed: int = 0):
        self.dimensions, self.window, self.epochs, self.seed = dimensions, window, epochs, seed

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        tagged, sequences = gensim_models().doc2vec.TaggedDocument, _cleaned(X)
        order = _mixed(sequences)
        documents = [tagged(self._words(sequences[k]), [place]) for place, k in enumerate(order)]
        sizes = {"vector_size": self.dimensions, "window": self.window, "epochs": self.epochs}
        # A protein has few words, and the hierarchical softmax learns more from each than sampled noise does.
        method = {"dm": int(self.window > 0), "hs": 1, "negative": 0}
        self.model_ = gensim_models().Doc2Vec(documents, seed=self.seed, **method, **sizes, **_GENSIM)
        # A short vector would be everything's neighbour.
        self.vectors_ = normalize(self.model_.dv.vectors[np.argsort(order)])
        return self

    def transform(self, X: Iterable[str]) -> np.ndarray:
        return normalize(np.array([self.model_.infer_vector(self._words(each)) for each in _cleaned(X)]))

    @staticmethod
    def _words(sequence: str) -> list[str]:
        return [word for frame in frames(sequence) for word in frame]


class Pooled(TransformerMixin, BaseEstimator):
    """The mean over a protein's residues of the top layer of a model's encoder. There is nothing to fit."""

    def __init__(self, model: str | Path = "base"):
        self.model = model

    def fit(self, X: object, y: object = None) -> Self:
        self.embedder_ = Embedder.of(checkpoint.load(checkpoint.find(self.model)))
        return self

    def transform(self, X: Iterable[str]) -> np.ndarray:
        sequences = _cleaned(X)
        embedded = chain.from_iterable(map(self.embedder_.many, batched(sequences, AT_ONCE, strict=False)))
        means = (states[:, -1].mean(axis=0) for states in embedded)
        return np.array(list(bar(means, "Embedding", total=len(sequences))))
