"""What turns sequences into S, O and E, and those into an alignment: a trained model or a fixed matrix."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from copy import copy
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from scoring_matrices import ScoringMatrix

from dedal.bio import words
from dedal.bio.sequences import MAX_LENGTH, STANDARD, letter_codes, uninformative
from dedal.dp import single
from dedal.dp.forms import Lookup
from dedal.dp.problem import Mode
from dedal.errors import DedalError
from dedal.model import checkpoint, head, pieces, pooling, precision, profile
from dedal.model.config import Decoding
from dedal.model.embedding import Embedder, head_of
from dedal.model.profile import Profile
from dedal.pairwise import closeness, significance
from dedal.pairwise.boxes import Box
from dedal.pairwise.decoding import USUAL, Decoded, Parameters, Reading, decode
from dedal.pairwise.significance import Calibration, Measures, Verdict
from dedal.runtime.devices import jax
from dedal.runtime.threads import in_order

NOTHING = np.zeros(0)


class Embedded(NamedTuple):
    letters: np.ndarray
    forms: dict[str, list[head.Factors]]
    vectors: np.ndarray = NOTHING  # see dedal.model.pooling
    novel: np.ndarray = NOTHING  # see dedal.model.pieces
    profile: Profile | None = None  # of a query, where it was asked for

    @property
    def sequence(self) -> str:
        return (self.letters + ord("A")).tobytes().decode()

    def part(self, residues: slice | np.ndarray) -> Embedded:
        forms = {
            task: [form._replace(values=form.values[:, residues]) for form in each]
            for task, each in self.forms.items()
        }
        return self._replace(letters=self.letters[residues], forms=forms)

    def heeded(self) -> np.ndarray:
        """The letters, with IGNORED wherever the homology score sees none."""
        seen = self.forms["homology"][0].values[0, :, :-1].any(axis=1)
        return np.where(seen, self.letters, significance.IGNORED).astype(np.uint8)


def _joined(pieces: tuple[head.Features, ...]) -> head.Features:
    def form(task: str, k: int) -> head.Factors:
        values = np.hstack([piece.forms[task][k].values for piece in pieces])
        return pieces[0].forms[task][k]._replace(values=values)

    forms = {task: [form(task, k) for k in range(len(each))] for task, each in pieces[0].forms.items()}
    return head.Features(np.hstack([piece.embedding for piece in pieces]), forms)


class _Preparing(ABC):
    @abstractmethod
    def prepare(self, sequence: str) -> Embedded: ...

    def prepare_many(self, sequences: Iterable[str]) -> Generator[Embedded]:
        return in_order(self.prepare, sequences, lambda sequence: len(sequence) / MAX_LENGTH)


class LearnedScorer(_Preparing):
    """`states` replaces the encoder, for sequences that are embedded already."""

    def __init__(
        self,
        model: checkpoint.Model,
        esm_folder: str | Path | None = None,
        states: Callable[[str], np.ndarray] | None = None,
        device: jax.Device | None = None,
    ):
        self.model, self.id = model, model.id
        self._esm_folder, config, params = esm_folder, model.config.head, model.params
        self._head = head_of(head.features, config, params["head"], device)
        tuned, taught = params.get("tuned"), params.get("profile")
        self._tuned = head_of(head.features, config.for_alignment(), tuned, device) if tuned else None
        self._learned_profile = head_of(profile.learned, config, taught, device) if taught else None
        fitted = model.params.get("search", {}).get("significance", {})
        self._calibration = Calibration(**{k: np.asarray(v) for k, v in fitted.items()}) if fitted else None
        self.states = states or Embedder.of(model, esm_folder, device)

    def on(self, device: jax.Device | None) -> LearnedScorer:
        return LearnedScorer(self.model, self._esm_folder, device=device)

    def embed(self, sequence: str) -> np.ndarray:
        return np.asarray(self._features(sequence, self._pieces(sequence))[0].embedding[0])

    @property
    def arithmetic(self) -> str:
        return precision.arithmetic()

    def prepare(self, sequence: str, with_profile: bool = False) -> Embedded:
        cut = self._pieces(sequence)
        features, states = self._features(sequence, cut)
        metric = self.model.params.get("search", {}).get("metric")
        vectors = pooling.vectors(metric, states, uninformative(sequence)) if metric else NOTHING
        own = self._profile(sequence, states) if with_profile else None
        return Embedded(letter_codes(sequence), features.forms, vectors, cut.novel, own)

    def _profile(self, sequence: str, states: np.ndarray) -> Profile:
        if not self._learned_profile:
            return profile.classical(letter_codes(sequence))
        return Profile(*(part[0] for part in self._learned_profile(sequence, states)))

    def _pieces(self, sequence: str) -> pieces.Pieces:
        if self.model.config.head.separate_homology:
            return pieces.cut(sequence)
        return pieces.Pieces([slice(None)], np.ones(len(sequence), bool))  # the paper's model reads it whole

    def _features(self, sequence: str, cut: pieces.Pieces) -> tuple[head.Features, np.ndarray]:
        """With the encoder's states."""
        read = cache(self._read)  # exact copies are read once
        features, states = zip(*(read(sequence[part]) for part in cut.parts), strict=True)
        return (features[0], states[0]) if len(states) == 1 else (_joined(features), np.concatenate(states))

    def _read(self, piece: str) -> tuple[head.Features, np.ndarray]:
        states = np.asarray(self.states(piece), np.float32)
        features = self._head(piece, states)
        if self._tuned:
            own = self._tuned(piece, states)
            features = own._replace(forms=features.forms | {"alignment": own.forms["alignment"]})
        return features, states

    def matrices(self, x: Embedded, y: Embedded, task: head.Task = "alignment") -> head.Parameters:
        return head.matrices(x.forms[task], y.forms[task])

    def homology_score(self, x: Embedded, y: Embedded) -> float:
        S, O, E = self.matrices(x, y, "homology")
        return single.score(S, O, E, self.model.config.head.homology_tau)

    def decode(self, x: Embedded, y: Embedded, mode: Mode, reading: Reading = USUAL) -> Decoded:
        own = self.model.config.decoding
        return decode(self._sharpened(x, y), mode, own.tau * reading.warmth, reading.applied_to(own))

    def posteriors(self, x: Embedded, y: Embedded) -> np.ndarray:
        return single.posteriors(*self._sharpened(x, y), self.model.config.decoding.tau)

    def _sharpened(self, x: Embedded, y: Embedded) -> head.Parameters:
        matrices, own = self.matrices(x, y), self.model.config.decoding
        return (
            matrices if own.best_path else closeness.sharpened(matrices, x.letters, y.letters, own.sharpening)
        )

    def log_odds(self, score: float, cells: float) -> float:
        """Of homology: the paper's equation 2."""
        return float(head.homology_logit(self.model.classifier, score, head.log_cells(cells)))

    @property
    def calibration(self) -> Calibration:
        if not self._calibration:
            raise DedalError(f"the model {self.id} has no E-values")
        return self._calibration

    def measure(
        self,
        x: Embedded,
        y: Embedded,
        box: Box | None = None,
        hopeful: Callable[[Measures], bool] = lambda _: True,
    ) -> Measures:
        """Of the whole pair, or of one box of it. Only if it is `hopeful` is the backwards score taken."""
        a, b = (x.part(box.x), y.part(box.y)) if box else (x.part(x.novel), y.part(y.novel))
        sides = [(x.vectors, len(x.letters), box and box.x), (y.vectors, len(y.letters), box and box.y)]
        letters = a.heeded(), b.heeded(), np.array([len(b.letters)])
        bias, hydropathy = significance.compositions(*letters)
        found = Measures(
            self.homology_score(a, b),
            0.0,
            pooling.similarity(*(pooling.covering(*side) for side in sides)),
            bias[0],
            hydropathy[0],
            significance.letter_scores(*letters)[0],
            x.novel.sum(),
            y.novel.sum(),
        )
        return (
            found._replace(backwards=self.homology_score(a.part(slice(None, None, -1)), b))
            if hopeful(found)
            else found
        )

    def judge(self, x: Embedded, y: Embedded, box: Box | None = None) -> Verdict:
        """Of a box that is not significant, this may be too high."""
        if not self._calibration:  # the paper's model
            score = self.homology_score(*((x.part(box.x), y.part(box.y)) if box else (x, y)))
            return Verdict(
                score, significance.chance_of(self.log_odds(score, len(x.letters) * len(y.letters)))
            )
        contained = words.contained_bits(x.sequence, y.sequence, *box or ())

        def verdict(measures: Measures) -> Verdict:
            return self.calibration.verdict(measures.score, self.calibration.bits(measures, contained))

        # The backwards score can only count against a box, and most fail without it.
        return verdict(self.measure(x, y, box, lambda so_far: not box or verdict(so_far).significant))


class MatrixScorer(_Preparing):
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

    def with_gaps(self, gap_open: float, gap_extend: float) -> MatrixScorer:
        changed = copy(self)
        changed.gaps, changed.tau = [float(gap_open), float(gap_extend)], self.tau
        return changed

    @cached_property
    def tau(self) -> float:
        """The temperature at which the matrix is log-odds: 1 / lambda, at the composition that it implies."""
        from scipy.optimize import brentq  # slow to import, and only a matrix needs it

        scores = self.matrix[np.ix_(letter_codes(STANDARD), letter_codes(STANDARD))].astype(float)

        def excess(rate: float) -> float:
            """At the true rate, the composition p with exp(rate * scores) p = 1 sums to one."""
            return float(np.linalg.pinv(np.exp(rate * scores)).sum() - 1)

        # Smaller rates have poles and false roots, so the bracket is sought from above.
        for high, low in pairwise(np.geomspace(2, 0.05, 40)):
            if excess(high) < 0 <= excess(low):
                return 1 / brentq(excess, low, high)
        return float(scores.diagonal().mean() / 2)

    def embed(self, sequence: str) -> np.ndarray:
        return np.eye(26, dtype=np.float32)[letter_codes(sequence)]

    def prepare(self, sequence: str) -> Embedded:
        return Embedded(letter_codes(sequence), {})

    def matrices(self, x: Embedded, y: Embedded, task: head.Task = "alignment") -> Parameters:
        return Lookup(self.matrix, x.letters[None], y.letters[None]), self.gaps[0], self.gaps[1]

    def posteriors(self, x: Embedded, y: Embedded) -> np.ndarray:
        return single.posteriors(*self.matrices(x, y), self.tau)

    def decode(self, x: Embedded, y: Embedded, mode: Mode, reading: Reading = USUAL) -> Decoded:
        settings = reading.applied_to(Decoding(best_path=True))
        S, O, E = self.matrices(x, y)
        decoded = decode((S, O, E), mode, self.tau * reading.warmth, settings)
        if settings.best_path:
            return decoded
        return decoded._replace(best_score=single.score(S, O, E, mode=mode))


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
    if isinstance(model, str) and is_protein_matrix(model.upper()):
        return MatrixScorer(ScoringMatrix.from_name(model.upper()), gap_open, gap_extend)
    folder = checkpoint.find(model)
    if (gap_open, gap_extend) != (None, None):
        raise DedalError("gap penalties apply to a fixed matrix; a trained model predicts its own")
    trained = checkpoint.load(folder)
    if "head" not in trained.params:
        raise DedalError(
            f"{folder}: a language model alone cannot align; 05_multitask_training teaches it to"
        )
    return LearnedScorer(trained, esm_folder)
