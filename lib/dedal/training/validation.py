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
from dedal.scorers import LearnedScorer
from dedal.training.pairs import NO_PAIRS, Example

PRIOR = 0.2  # the share of homologous pairs for which the probability is calibrated
REAL_ALIGNED = ("scop", "homstrad", "pfam")
REAL_HOMOLOGS = ("remote", "pfam", "peptide")  # not HOMSTRAD, whose families are often related to each other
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


def prior_weights(homologous: np.ndarray) -> np.ndarray:
    return np.where(homologous, PRIOR / homologous.sum(), (1 - PRIOR) / (~homologous).sum())


class Validator:
    """Scores one set of weights. `states` gives a frozen encoder's cached output."""

    def __init__(self, model: Model, examples: list[Example], states: States, each: int = PAIRS_PER_GROUP):
        self.model, self._states = model, states
        self._examples = thin(examples, each)
        scorer = LearnedScorer(model, states=states)
        self._features = {s: scorer.prepare(s) for s in {s for e in self._examples for s in (e.x, e.y)}}

    def alignment(self, decoding: Decoding | None = None) -> pd.Series:
        """F1 for each kind of example, averaged within each group and then over groups.

        Under CONFIDENCE is the calibration error of the columns' confidence, on the real kinds.
        """
        config = replace(self.model.config, decoding=decoding or self.model.config.decoding)
        scorer, rows, columns = LearnedScorer(replace(self.model, config=config), states=self._states), [], []
        for e in self._examples:
            if len(e.pairs):
                decoded = scorer.decode(self._features[e.x], self._features[e.y], "local")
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
        real = _real(self.homology())
        figures = {k if k == CONFIDENCE else f"F1 {k}": float(value) for k, value in self.alignment().items()}
        return figures | {"homology AUROC": float(roc_auc_score(real.homologous, real.logit))}

    def tuned(self) -> Model:
        """The model with its best decoder, and with equation 2 fitted again to unseen folds and clans."""

        def merit(setting: Decoding) -> float:
            found = self.alignment(setting)
            return found.filter(REAL_ALIGNED).mean() - max(found[CONFIDENCE] - CONFIDENCE_ALLOWANCE, 0)

        decoding = max(
            (Decoding(threshold, tau=tau) for threshold, tau in product((0.3, 0.4), (1.0, 1.15, 1.3))),
            key=merit,
        )
        model = replace(self.model, config=replace(self.model.config, decoding=decoding))
        return model.with_classifier(calibrate(_real(self.homology())))


def _real(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.kind.isin([*REAL_HOMOLOGS, "unrelated"])]


def calibrate(table: pd.DataFrame) -> np.ndarray:
    """Equation 2's coefficients by maximum likelihood, at the odds of PRIOR."""
    homologous, score = table.homologous.to_numpy(bool), table.score.to_numpy()
    sizes = log_cells(table.cells.to_numpy())
    weights, signs = prior_weights(homologous), np.where(homologous, -1, 1)

    def loss(coefficients: Any) -> float:
        return float(weights @ np.logaddexp(0, signs * homology_logit(coefficients, score, sizes)))

    return minimize(loss, [0.5, 0.5, 0.0], bounds=[(1e-3, None), (1e-3, None), (None, None)], tol=1e-12).x
