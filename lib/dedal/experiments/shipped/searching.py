"""Readies a trained model for search: its metric, and the statistic behind its E-values and probabilities."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dedal.bio.sequences import uninformative
from dedal.data import hard_cases, scop, splits
from dedal.data.examples import Example
from dedal.data.scop import Domain
from dedal.evaluation import sensitivity
from dedal.experiments.shipped import projection
from dedal.experiments.shipped.validation import States
from dedal.model import pooling
from dedal.model.checkpoint import Model
from dedal.pairwise import significance
from dedal.pairwise.scorers import LearnedScorer
from dedal.pairwise.significance import Measures
from dedal.runtime.threads import in_order
from dedal.search import codes
from dedal.search.database import Database
from dedal.search.ranking import Comparison
from dedal.training.significance import calibrate

QUERIES_PER_FOLD, DISTRACTORS, DECOYS = 10, 4000, 400
QUANTIZED = 1000  # sequences


def domains(split: splits.Split, structures: bool) -> list[Domain]:
    """SCOP's; or for a wiring check the sample's, where a clan stands for both superfamily and fold."""
    if structures:
        return list(splits.scop_domains(split).values())
    families = splits.pfam_families("sample")[split][:24]
    return [Domain(f.sequence(m), f.clan, f.clan, f.name) for f in families for m in list(f.rows)[:4]]


def with_metric(model: Model, states: States, training: list[Domain], seed: int) -> Model:
    states = LearnedScorer(model, states=states).states
    pooled = [pooling.pooled(states(d.sequence), uninformative(d.sequence))[0][0] for d in training]
    metric = projection.fit(np.array(pooled), training, seed)
    return replace(model, params=model.params | {"search": {"metric": metric}})


def with_quantizers(model: Model, states: States, sequences: list[str]) -> Model:
    """Fitted to some of these training sequences."""
    some = [sequences[k] for k in np.random.default_rng(0).permutation(len(sequences))[:QUANTIZED]]
    fitted = codes.fit(list(LearnedScorer(model, states=states).prepare_many(some)))
    return replace(model, params=model.params | {"search": model.params["search"] | fitted})


def searched(structures: bool) -> tuple[list[Domain], list[Domain]]:
    """The targets that the statistic is fitted on: validation domains, and training ones to distract."""
    training = domains("train", structures)
    some = np.random.default_rng(0).permutation(len(training))[:DISTRACTORS]
    return domains("validation", structures), [training[k] for k in some]


def decoy_pairs(structures: bool, source: str) -> list[Example]:
    """Unrelated pairs that look alike. `source` is that of Pfam."""
    validation = domains("validation", structures)
    membranes = hard_cases.membrane_domains(f for part in splits.pfam_families(source).values() for f in part)
    made = hard_cases.Cases(validation, membranes, min(DECOYS, len(validation)))
    return made.shuffled() + made.reversed() + made.membranes()


def calibrated(model: Model, states: States, structures: bool, source: str) -> tuple[Model, pd.DataFrame]:
    """On a search with validation domains, whose sensitivity it also gives. `source` is that of Pfam."""
    kept = {name: each for name, each in model.params["search"].items() if not name.endswith("_codes")}
    exact = replace(model, params=model.params | {"search": kept})  # as `Aligner` sees a pair
    scorer, (validation, distractors) = LearnedScorer(exact, states=states), searched(structures)
    folds = pd.Series([domain.fold for domain in validation])
    asked = folds.sample(frac=1, random_state=0).groupby(folds).head(QUERIES_PER_FOLD).index.to_numpy()
    queries = [validation[k] for k in asked]
    targets = validation + distractors
    measures, kinship = _measure(scorer, queries, targets), sensitivity.kinship(queries, targets)

    related = kinship <= sensitivity.SUPERFAMILY
    related[np.arange(len(asked)), asked] = False
    shares = (related / np.maximum(related.sum(axis=1, keepdims=True), 1))[related]
    distinct = scop.distinct() if structures else {domain.sequence for domain in targets}
    sure = np.array([domain.sequence in distinct for domain in targets])
    unrelated = (kinship == sensitivity.UNRELATED) & sure & sure[asked, None]

    pairs = decoy_pairs(structures, source)
    decoys = in_order(lambda e: scorer.measure(scorer.prepare(e.x), scorer.prepare(e.y)), pairs)
    fitted = calibrate(
        measures[:, related], shares / shares.sum(), measures[:, unrelated], np.array(list(decoys)).T
    )

    def found(by: np.ndarray) -> pd.Series:
        each = map(sensitivity.up_to_first_error, kinship, np.argsort(-by, axis=1), strict=True)
        return pd.DataFrame(each, columns=sensitivity.LEVELS).mean()

    ways = {
        "the score": measures[0],
        "the evidence": significance.evidence(fitted.weights, Measures(*measures)),
    }
    rankings = pd.DataFrame({way: found(by) for way, by in ways.items()}).T.rename_axis("by").reset_index()
    search = model.params["search"] | {"significance": fitted._asdict()}
    return replace(model, params=model.params | {"search": search}), rankings


def _measure(scorer: LearnedScorer, queries: list[Domain], targets: list[Domain]) -> np.ndarray:
    """[measure, query, target], as a search finds them."""
    ranker = Database([(d.family, d.sequence) for d in targets], model=scorer).ranker

    def measure(query: Domain) -> np.ndarray:
        comparison, every = Comparison(ranker, scorer.prepare(query.sequence)), ranker.everything()
        return np.array(Measures(*comparison.forwards(every))._replace(backwards=comparison.backwards(every)))

    return np.stack(list(in_order(measure, queries)), axis=1)
