"""Everything that is chosen on validation data: the decoder's settings and the homology probability."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score

from dedal import metrics
from dedal.alignment import to_partners
from dedal.model.checkpoint import Model
from dedal.model.config import Decoding
from dedal.model.head import homology_logit, log_cells
from dedal.scorers import LearnedScorer, Prepared
from dedal.training.pairs import NO_PAIRS, Example

PRIOR = 0.2  # the share of homologous pairs for which the probability is calibrated
REAL_ALIGNED = ("scop", "homstrad", "pfam")
REAL_HOMOLOGS = ("remote", "pfam", "peptide")  # not HOMSTRAD, whose families are often related to each other
DECOYS, DECOY_SHARE = ("shuffled", "shared run", "bare run"), 0.25  # their share of the other pairs
# A higher temperature favours longer alignments, which run on into flanks unless S is lowered to match.
TEMPERATURES_AND_SHIFTS = ((1.0, 0.0), (1.15, 0.05), (1.15, 0.1), (1.3, 0.2))
THRESHOLDS = (0.3, 0.4)
PAIRS_PER_GROUP = 12
CONFIDENCE, CONFIDENCE_ALLOWANCE = "confidence error", 0.025

States = Callable[[str], np.ndarray] | None


def thin(examples: list[Example], each: int = PAIRS_PER_GROUP) -> list[Example]:
    """A few of each kind from each group, so that no large fold decides."""
    table = pd.DataFrame({"kind": [e.kind for e in examples], "group": [e.group for e in examples]})
    kept = table.sample(frac=1, random_state=0).groupby(["kind", "group"]).head(each)
    return [examples[k] for k in sorted(kept.index)]


def unrelated(examples: list[Example], each: int = 3) -> list[Example]:
    """Real sequences from different groups of one data set, with the lengths of its homologous pairs."""
    rng, found = np.random.default_rng(0), []
    for kind in REAL_HOMOLOGS:
        pool = [example for example in examples if example.kind == kind]
        for a in pool:
            others = (pool[k] for k in rng.integers(len(pool), size=each))
            found += [
                Example("unrelated", a.group, a.x, b.y, NO_PAIRS, False) for b in others if b.group != a.group
            ]
    return [example.shorter_first() for example in found]


def prior_weights(homologous: np.ndarray, decoy: np.ndarray | bool = False) -> np.ndarray:
    kinds, decoys = np.where(homologous, 0, 1 + decoy), DECOY_SHARE * np.any(decoy)
    shares = np.array([PRIOR, (1 - PRIOR) * (1 - decoys), (1 - PRIOR) * decoys])
    return shares[kinds] / np.bincount(kinds)[kinds]


class Validator:
    """Scores one set of weights. `states` gives a frozen encoder's cached output."""

    def __init__(self, model: Model, examples: list[Example], states: States, each: int = PAIRS_PER_GROUP):
        self.model, self._states = model, states
        self._examples = thin(examples, each)
        scorer = LearnedScorer(model, states=states)
        self._features = {s: scorer.prepare(s) for s in {s for e in self._examples for s in (e.x, e.y)}}

    def alignment(self, decoding: Decoding | None = None, shift: float = 0.0) -> pd.Series:
        """F1 for each kind of example, averaged within each group and then over groups.

        Under CONFIDENCE is the calibration error of the columns' confidence, on the real kinds.
        """
        config = replace(self.model.config, decoding=decoding or self.model.config.decoding)
        scorer, rows, columns = LearnedScorer(replace(self.model, config=config), states=self._states), [], []
        for e in self._examples:
            if len(e.pairs):
                decoded = scorer.decode(_lowered(self._features[e.x], shift), self._features[e.y], "local")
                pairs, confidence = decoded.pairs, decoded.confidence
                if e.open_ends:
                    known = ~((pairs < e.pairs[0]).all(axis=1) | (pairs > e.pairs[-1]).all(axis=1))
                    pairs, confidence = pairs[known], confidence[known]
                rows.append((e.kind, e.group, metrics.f1(pairs, e.pairs)))
                if e.kind in REAL_ALIGNED:
                    columns.append([confidence, to_partners(e.pairs, len(e.x))[pairs[:, 0]] == pairs[:, 1]])
        table = pd.DataFrame(rows, columns=["kind", "group", "f1"])
        found, (claimed, right) = (
            table.groupby(["kind", "group"]).f1.mean().groupby("kind").mean(),
            np.hstack(columns),
        )
        found[CONFIDENCE] = metrics.calibration_error(
            metrics.reliability(claimed, right, np.ones(len(right)))
        )
        return found

    def homology(self) -> pd.DataFrame:
        scorer = LearnedScorer(self.model, states=self._states)
        rows = [
            (
                e.kind,
                e.homologous,
                scorer.homology_score(*map(self._features.get, (e.x, e.y))),
                len(e.x) * len(e.y),
            )
            for e in self._examples + unrelated(self._examples)
            if e.homologous is not None
        ]
        table = pd.DataFrame(rows, columns=["kind", "homologous", "score", "cells"])
        return table.assign(logit=homology_logit(self.model.classifier, table.score, log_cells(table.cells)))

    def summary(self) -> dict[str, float]:
        real = self.homology().query(f"kind in {[*REAL_HOMOLOGS, 'unrelated']}")
        figures = {k if k == CONFIDENCE else f"F1 {k}": float(value) for k, value in self.alignment().items()}
        return figures | {"homology AUROC": float(roc_auc_score(real.homologous, real.logit))}

    def tuned(self) -> Model:
        """The model with its best decoder, and with equation 2 fitted again to unseen folds and clans."""

        def merit(setting: tuple[Decoding, float]) -> float:
            found = self.alignment(*setting)
            f1 = found.filter([*REAL_ALIGNED, "flanked"]).mean()
            return f1 - max(found[CONFIDENCE] - CONFIDENCE_ALLOWANCE, 0)

        settings = product(THRESHOLDS, TEMPERATURES_AND_SHIFTS)
        decoding, shift = max(((Decoding(t, tau=tau), shift) for t, (tau, shift) in settings), key=merit)
        head = dict(self.model.params["head"])
        for task in head.keys() & {"alignment", "hit"}:
            head[task] = head[task] | {"S_bias": head[task]["S_bias"] - np.float32(shift)}
        model = Model(replace(self.model.config, decoding=decoding), self.model.params | {"head": head})
        pairs = self.homology().query(f"kind in {[*REAL_HOMOLOGS, 'unrelated', *DECOYS]}")
        return model.with_classifier(calibrate(pairs, pairs.kind.isin(DECOYS).to_numpy()))


def _lowered(x: Prepared, nats: float) -> Prepared:
    """As if S's bias were lower: a pair takes its weights from its first sequence."""
    S, *gaps = x.forms["alignment"]
    weights: Any = np.append(S.weights[:-1], S.weights[-1] - np.float32(nats))
    return x._replace(forms=x.forms | {"alignment": [S._replace(weights=weights), *gaps]})


def calibrate(table: pd.DataFrame, decoy: np.ndarray | bool = False) -> np.ndarray:
    """Equation 2's coefficients by maximum likelihood, at the odds of PRIOR."""
    homologous, score = table.homologous.to_numpy(bool), table.score.to_numpy()
    sizes = log_cells(table.cells.to_numpy())
    weights, signs = prior_weights(homologous, decoy), np.where(homologous, -1, 1)

    def loss(coefficients: Any) -> float:
        return float(weights @ np.logaddexp(0, signs * homology_logit(coefficients, score, sizes)))

    return minimize(loss, [0.5, 0.5, 0.0], bounds=[(1e-3, None), (1e-3, None), (None, None)], tol=1e-12).x
