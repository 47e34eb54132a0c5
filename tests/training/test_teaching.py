from dataclasses import replace

import jax
import numpy as np
import pytest

import oracles
from dedal import DedalError
from dedal.data import scop, splits
from dedal.data.examples import NO_PAIRS, Example
from dedal.experiments.shipped import recipes
from dedal.experiments.shipped.teaching import Trial, unlabelled
from dedal.model.checkpoint import Model
from dedal.pairwise.decoding import spelt_out
from dedal.pairwise.scorers import LearnedScorer
from dedal.training import teaching
from dedal.training.batches import collate

SMOKE = recipes.recipe("smoke").model
CONFIG = replace(SMOKE, head=replace(SMOKE.head.for_alignment(), dropout=0.0))
OBJECTIVE = teaching.TaughtObjective(CONFIG, homology_weight=0)
X, Y = "MKWY", "MKTWY"


def states(sequence):
    return np.random.default_rng(len(sequence)).normal(size=(len(sequence), 1, 32)).astype("f")


def batch_of(example):
    def padded(sequences, length):
        return np.array([np.pad(states(s), ((0, length - len(s)), (0, 0), (0, 0))) for s in sequences])

    return collate([example], 6, 6, padded)


def weights(seed):
    return {k: v for k, v in OBJECTIVE.initialize(jax.random.key(seed)).items() if k != "encoder"}


@jax.jit
def terms(params, batch):
    return OBJECTIVE(params, jax.random.key(0), batch)[1]


def chances(params):
    scorer = LearnedScorer(Model(CONFIG, params), states=states)
    matrices = spelt_out(scorer.matrices(scorer.prepare(X), scorer.prepare(Y)))
    return oracles.enumerate_paths(*matrices, 1.0)[2]


@pytest.mark.parametrize(("path", "share"), [((), 1), (((0, 0), (1, 1), (2, 3)), 0.3)])
def test_the_loss_is_the_cross_entropy_over_all_the_teachers_paths(path, share):
    student, teacher = weights(0), weights(1)
    example = Example("scop", "a", X, Y, np.array(path) if path else NO_PAIRS, True)
    batch = teaching.Teacher(Model(CONFIG, teacher), states).labelled(batch_of(example), [X], [Y])
    learnt = chances(student)
    expected = -sum(chance * np.log(learnt[each]) for each, chance in chances(teacher).items())
    expected = share * expected - (1 - share) * np.log(learnt[path])
    assert terms(student, batch)["alignment"] == pytest.approx(expected, rel=1e-3)


def test_only_residues_with_a_known_structure_count():
    batch = teaching.with_structures(
        batch_of(Example("scop", "a", X, Y, NO_PAIRS, True)), [X], [Y], {X: "DDVA"}
    )
    params = weights(0)
    params["structure"]["linear"]["b"][ord("D") - ord("A")] = np.log(25)  # even odds
    assert terms(params, batch)["structure"] == pytest.approx(2 * np.log(2) + 2 * np.log(50), rel=1e-5)


def test_unlabelled_pairs_join_two_families_of_one_clan():
    clans = {"one": [("a", "MK"), ("a", "MR"), ("b", "WYC")], "other": [("c", "GG"), ("c", "GA")]}
    assert {(e.group, e.x, e.y) for e in unlabelled("clan", clans.items())} == {
        ("one", "MK", "WYC"),
        ("one", "MR", "WYC"),
    }


def test_a_newer_domain_trains_only_if_nothing_held_out_is_near_it(monkeypatch):
    folds = [f"a.{k}" for k in range(30)]
    (kept, merged, *_), (held, *_) = (
        [f for f in folds if splits.split_of(f) == s] for s in ("train", "test")
    )

    def release(**members):
        return {name: scop.Domain(name.upper(), fold, fold, fold) for name, fold in members.items()}

    releases = {
        "scop40": release(old=kept, moved=held),
        "scope208": release(old=kept, moved=merged, kin=merged, test=held, leak=kept, new=kept, lengthy=kept),
    }
    monkeypatch.setattr(scop, "domains", lambda name="scop40": releases[name])
    monkeypatch.setattr(splits.benchmarks, "sequences", list)
    monkeypatch.setattr(splits, "leaking", lambda sequences: {"LEAK"} & set(sequences))
    assert [domain.sequence for domain in splits.newer_scop_domains(5)] == ["NEW"]


@pytest.mark.parametrize("names", [("tiny", "base"), ("small", "tiny")])
def test_an_unknown_model_is_refused_before_any_work(names):
    with pytest.raises(DedalError, match="'tiny'"):
        Trial(*names)
