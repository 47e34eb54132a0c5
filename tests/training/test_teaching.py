from dataclasses import replace

import jax
import numpy as np
import pytest

import oracles
from dedal.data import pfam, scop, splits
from dedal.data.examples import NO_PAIRS, Example
from dedal.experiments.shipped import recipes
from dedal.experiments.shipped.teaching import Settings, draw, for_the_teacher, unlabelled
from dedal.model.checkpoint import Model
from dedal.pairwise.decoding import spelt_out
from dedal.pairwise.scorers import LearnedScorer
from dedal.training import teaching
from dedal.training.batches import collate, padded

SMOKE = recipes.recipe("smoke").model
CONFIG = replace(SMOKE, head=replace(SMOKE.head.for_alignment(), dropout=0.0))
OBJECTIVE = teaching.TaughtObjective(CONFIG, homology_weight=0)
X, Y = "MKWY", "MKTWY"


def states(sequence):
    return np.random.default_rng(len(sequence)).normal(size=(len(sequence), 1, 32)).astype("f2")


def batch_of(*examples):
    return collate(list(examples), 6, 6, padded(states))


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
    batch = teaching.Teacher(Model(CONFIG, teacher), states, [X, Y]).labelled(batch_of(example), [example])
    learnt = chances(student)
    expected = -sum(chance * np.log(learnt[each]) for each, chance in chances(teacher).items())
    expected = share * expected - (1 - share) * np.log(learnt[path])
    assert terms(student, batch)["alignment"] == pytest.approx(expected, rel=1e-3)


def test_only_the_reference_counts_for_a_pair_that_the_teacher_has_not_read_or_that_has_open_ends():
    known = Example("scop", "a", X, Y, np.array([(1, 1), (2, 3)]), True)
    examples = [replace(known, y="MKTW"), replace(known, open_ends=True), known]
    batch = teaching.Teacher(Model(CONFIG, weights(1)), states, [X, Y]).labelled(
        batch_of(*examples), examples
    )
    assert batch.lesson.shares.tolist() == pytest.approx([0, 0, 0.3])
    first = batch.parts(2)[0]
    plain = terms(weights(0), first._replace(lesson=None))["alignment"]
    assert terms(weights(0), first)["alignment"] == pytest.approx(float(plain), rel=1e-5)


def test_unlabelled_pairs_stay_within_a_clan_a_superfamily_or_a_fold():
    groups = {
        ("clan", "one", "one"): ["WYC", "MK"],
        ("superfamily", "a.1", "a.1.1"): ["G", "GG"],
        ("superfamily", "a.1", "a.1.2"): ["AAA"],
        ("superfamily", "a.2", "a.2.1"): ["CCCC"],
    }
    assert {(e.kind, e.group, e.x, e.y) for e in unlabelled(groups)} == {
        ("clan", "one", "MK", "WYC"),
        ("superfamily", "a.1", "G", "GG"),
        ("fold", "a.1", "G", "AAA"),
        ("fold", "a.1", "GG", "AAA"),
    }


def test_the_teacher_reads_no_held_out_clan():
    training, validation = draw(Settings("large"), "sample", structures=False)
    families = [f for f in pfam.families("sample") if splits.split_of(f.clan) != "train"]
    held = {f.sequence(m) for f in families for m in f.rows}
    read = for_the_teacher(training)
    assert read and held.isdisjoint(read) and not {e.group for e in training} & {e.group for e in validation}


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
