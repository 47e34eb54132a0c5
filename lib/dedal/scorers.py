"""What turns sequences into S, O and E, and those into an alignment: a trained model or a fixed matrix."""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

import haiku as hk
import jax
import numpy as np
from scoring_matrices import ScoringMatrix

from dedal import dp
from dedal.decoding import USUAL, Decoded, Reading, decode
from dedal.dp.problem import Mode
from dedal.errors import DedalError
from dedal.model import checkpoint, embedding, esm, head
from dedal.model.config import Decoding
from dedal.sequences import STANDARD, letter_codes

# The identities between which a pair goes from being scored as remote to being scored as near-identical.
REMOTE, CLOSE = 0.6, 0.9


class Prepared(NamedTuple):
    letters: np.ndarray
    forms: dict[str, list[head.Factors]]


_head = jax.jit(hk.transform(head.features).apply, static_argnums=2)


class LearnedScorer:
    """`states` replaces the encoder, for sequences that are embedded already."""

    def __init__(
        self,
        model: checkpoint.Model,
        esm_folder: str | Path | None = None,
        states: Callable[[str], np.ndarray] | None = None,
    ):
        self.model, self.id = model, model.id
        self._params = jax.device_put(model.params)
        config = model.config
        if states is None:
            encoder = self._params.get("encoder") or esm.load(config.encoder, esm_folder)
            states = partial(embedding.embed, config.encoder, encoder, config.head.taps)
        self._states = states

    def embed(self, sequence: str) -> np.ndarray:
        return self._features(sequence).embedding[0]

    def prepare(self, sequence: str) -> Prepared:
        return Prepared(letter_codes(sequence), self._features(sequence).forms)

    def _features(self, sequence: str) -> Any:
        length = len(sequence)
        padded = 2 ** max(math.ceil(math.log2(length)), 7) if length <= 1024 else -(-length // 1024) * 1024
        states = np.pad(
            np.asarray(self._states(sequence), np.float32), ((0, padded - length), (0, 0), (0, 0))
        )
        features = _head(
            self._params["head"],
            None,
            self.model.config.head,
            states[None],
            head.Residues.of([sequence], padded),
        )
        return jax.tree.map(lambda a: np.array(np.asarray(a)[:, :length] if a.ndim == 3 else a), features)

    def matrices(self, x: Any, y: Any, task: head.Task = "alignment") -> list[Any]:
        return head.matrices(x.forms[task], y.forms[task])

    def homology_score(self, x: Any, y: Any) -> float:
        S, O, E = self.matrices(x, y, "homology")
        return float(dp.score(S, O, E, tau=self.model.config.head.homology_tau, backend="cpu")[0])

    def decode(self, x: Any, y: Any, mode: Mode, reading: Reading = USUAL) -> Decoded:
        S, O, E = self.matrices(x, y)
        settings = reading.applied_to(self.model.config.decoding)
        decoded = decode([S, O, E], mode, reading.warmth, settings)
        # S and O cannot know how close the two are. Between near-identical sequences they would move a gap
        # to where structure favours one, at the price of a few mismatches. So such a pair gets a second pass.
        rows, columns = decoded.pairs.T
        identity = (x.letters[rows] == y.letters[columns]).sum() / (len(rows) + 2)
        # A peptide looks like the end of a chain, and can be drawn to one though its letters match elsewhere.
        identity = max(identity, _letters_in_common(x.letters, y.letters))
        nats = float(np.interp(identity, (REMOTE, CLOSE), (0, settings.sharpening)))
        if not nats or self.model.config.decoding.best_path:
            return decoded
        del decoded  # its posteriors may be large
        return decode([*head.sharpened(S, O, x.letters, y.letters, nats), E], mode, reading.warmth, settings)

    def homology(self, x: Any, y: Any) -> tuple[float, float]:
        """The score, and the log-odds that equation 2 makes of it."""
        score, cells = self.homology_score(x, y), len(x.letters) * len(y.letters)
        return score, float(head.homology_logit(self.model.classifier, score, head.log_cells(cells)))

    def judge(self, x: Any, y: Any, mode: Mode) -> tuple[float, float]:
        """An alignment's score and probability."""
        score, logit = self.homology(x, y)
        return score, math.exp(-np.logaddexp(0, -logit))


def _letters_in_common(x: np.ndarray, y: np.ndarray) -> float:
    """About what share of the shorter sequence the longer one holds, in order and with few gaps."""
    same = dp.Lookup(np.eye(26, dtype=np.float32), x[None], y[None])
    return float(dp.score(same, 4.0, 1.0, backend="cpu")[0]) / (min(len(x), len(y)) + 2)


class MatrixScorer:
    """Classical Smith-Waterman. A gap of k residues costs gap_open + (k - 1) gap_extend."""

    def __init__(self, source: ScoringMatrix, gap_open: float | None = None, gap_extend: float | None = None):
        self.name = name = str(source.name)
        # The paper's best setting for PFASUM; for the rest, the customary one of BLOSUM62.
        defaults = (16.0, 2.0) if name.startswith("PFASUM") else (11.0, 1.0)
        self.gaps = [
            d if given is None else float(given)
            for given, d in zip((gap_open, gap_extend), defaults, strict=True)
        ]
        if not all(0 <= gap < math.inf for gap in self.gaps):
            raise DedalError(f"gap penalties are subtracted, so they must be 0 or more, not {self.gaps}")
        table = np.pad(np.array(source, np.float32), (0, 1))  # zeros, for a matrix without X
        unknown = source.alphabet.find("X")
        rows = [source.alphabet.index(a) if a in source.alphabet else unknown for a in ascii_uppercase]
        self.matrix = table[np.ix_(rows, rows)]

    @property
    def id(self) -> str:
        return f"{self.name}/{self.gaps[0]:g}/{self.gaps[1]:g}"

    def with_gaps(self, gap_open: float, gap_extend: float) -> "MatrixScorer":
        changed = copy(self)
        changed.gaps, changed.tau = [float(gap_open), float(gap_extend)], self.tau
        return changed

    @cached_property
    def tau(self) -> float:
        """The temperature at which the matrix is log-odds: 1 / lambda, at the composition that it implies."""
        scores = self.matrix[np.ix_(letter_codes(STANDARD), letter_codes(STANDARD))].astype(float)
        rates = np.linspace(0.05, 2, 391)
        # At the true rate, the composition p with exp(rate * scores) p = 1 sums to one.
        totals = np.array([np.linalg.pinv(np.exp(rate * scores)).sum() for rate in rates])
        crossing = np.flatnonzero((totals[:-1] >= 1) & (totals[1:] < 1))
        return float(1 / rates[crossing[-1]]) if len(crossing) else float(scores.diagonal().mean() / 2)

    def embed(self, sequence: str) -> np.ndarray:
        return np.eye(26, dtype=np.float32)[letter_codes(sequence)]

    def prepare(self, sequence: str) -> np.ndarray:
        return letter_codes(sequence)[None]

    def matrices(self, x: Any, y: Any, task: head.Task = "alignment") -> list[Any]:
        return [dp.Lookup(self.matrix, x, y), *self.gaps]

    def decode(self, x: Any, y: Any, mode: Mode, reading: Reading = USUAL) -> Decoded:
        settings = reading.applied_to(Decoding(best_path=True))
        return decode(self.matrices(x, y), mode, self.tau * reading.warmth, settings)

    def judge(self, x: Any, y: Any, mode: Mode) -> tuple[float, float]:
        S, O, E = self.matrices(x, y)
        return float(dp.score(S, O, E, mode=mode, backend="cpu")[0]), math.nan


Scorer = LearnedScorer | MatrixScorer


def is_protein_matrix(name: str) -> bool:
    try:
        return set(STANDARD) <= set(ScoringMatrix.from_name(name).alphabet)
    except ValueError:
        return False


def resolve(
    model: str | Path, esm_folder: str | Path | None, gap_open: float | None, gap_extend: float | None
) -> Scorer:
    """A shipped model's name, a matrix's name, or a checkpoint folder, in that order."""
    shipped = checkpoint.shipped_names()
    if isinstance(model, str) and is_protein_matrix(model.upper()):
        return MatrixScorer(ScoringMatrix.from_name(model.upper()), gap_open, gap_extend)
    folder = checkpoint.SHIPPED / model if model in shipped else Path(model).expanduser()
    if not folder.is_dir():
        raise DedalError(
            f"unknown model {str(model)!r}: give {', '.join(shipped)}, a checkpoint folder, "
            "or a protein matrix such as BLOSUM62 or PFASUM60"
        )
    if (gap_open, gap_extend) != (None, None):
        raise DedalError("gap penalties apply to a fixed matrix; a trained model predicts its own")
    trained = checkpoint.load(folder)
    if "head" not in trained.params:
        raise DedalError(
            f"{folder}: a language model alone cannot align; 05_multitask_training teaches it to"
        )
    return LearnedScorer(trained, esm_folder)
