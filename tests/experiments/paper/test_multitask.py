from dataclasses import replace

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from dedal import Aligner, DedalError
from dedal.experiments.paper import cost, findings, ladder, multitask, profiles, sampling
from dedal.experiments.paper.variants import Variant
from dedal.model import checkpoint
from dedal.model.vocabulary import VOCABULARIES
from dedal.training import language, runs

SMOKE = profiles.named("smoke")


def test_the_paper_profile_has_the_papers_numbers():
    paper, variant = profiles.named("paper"), Variant()
    assert (paper.encoder.layers, paper.encoder.heads, paper.encoder.width) == (6, 12, 768)
    for schedule, steps in (paper.pretraining, 1e6), (paper.multitask, 2e6):
        assert (schedule.steps, schedule.batch_size) == (steps, 128)
        assert [schedule.rate(step - 1) for step in (4000, 8000, 32_000)] == pytest.approx([5e-5, 1e-4, 5e-5])
    assert (variant.homology_weight, variant.language_weight, variant.tau) == (20, 10, 0.1)


@pytest.mark.parametrize("name", VOCABULARIES)
def test_masking_follows_the_15_and_80_10_10_rule(name):
    vocabulary, sequences = (
        VOCABULARIES[name],
        ["U" * 300, "U" * 100] * 300,
    )  # U is never drawn as a replacement
    batch = language.mask(vocabulary, sequences, 300, np.random.default_rng(0))
    original, chosen = vocabulary.encode(sequences, 300), batch.targets >= 0
    assert chosen.sum() / 120_000 == pytest.approx(0.15, abs=0.005) and not chosen[1::2, 100:].any()
    assert set(batch.targets[chosen]) == {vocabulary.tokens.index("U")}
    seen = batch.tokens[:, vocabulary.offset : -1][chosen]
    shares = [np.mean(seen == vocabulary.tokens.index(token)) for token in ("<mask>", "U")]
    assert shares == pytest.approx([0.8, 0.1], abs=0.01)
    assert (batch.tokens != original).sum() == (seen != vocabulary.tokens.index("U")).sum()


def test_crops_start_anywhere():
    rng = np.random.default_rng(0)
    assert {language.crop("ABCDE", 3, rng) for _ in range(50)} == {"ABC", "BCD", "CDE"}


def parameters(data, tmp_path, **changes):
    objective = multitask.Experiment(
        data, replace(SMOKE, variant=Variant(**{"start": "random"} | changes))
    ).objective
    checkpoint.Model(objective.model, objective.initialize(jax.random.key(0))).save(tmp_path)
    return Aligner(tmp_path).parameters("MKMWY", "KMKH")


def test_the_ablations_change_what_they_name(data, tmp_path):
    S, O, E = parameters(data, tmp_path, gaps="linear")
    assert O.tolist() == E.tolist() and np.ptp(O) > 0.1 and abs(S[0, 0] - S[2, 2]) > 1e-3
    S, O, E = parameters(data, tmp_path, start="none", gaps="scalar")
    assert np.ptp(O) == np.ptp(E) == 0 and O[0, 0] > E[0, 0]
    assert S[0, 0] == pytest.approx(S[2, 2]) == pytest.approx(S[1, 1])


def test_a_frozen_encoder_stays_and_other_data_cannot_test_it(data, tmp_path):
    brief = replace(SMOKE, multitask=replace(SMOKE.multitask, steps=2), validation_pairs=4)
    experiment = multitask.Experiment(data, replace(brief, variant=Variant("random", frozen=True)))
    folder, start = experiment.train(tmp_path, 0), experiment.objective.initialize(jax.random.key(0))
    trained = checkpoint.load(folder).params
    same = {part: jax.tree.all(jax.tree.map(np.array_equal, start[part], trained[part])) for part in start}
    assert same == {"encoder": True, "head": False}
    with pytest.raises(DedalError, match="was not trained on other"):
        runs.check_made_from(folder, {"run": "other"})
    with pytest.raises(DedalError, match="nothing from 04_pretraining"):
        multitask.Experiment(data, replace(brief, variant=Variant()))


def test_the_gradient_does_not_depend_on_the_micro_batch(data):
    def gradient(micro_batch):
        profile = replace(SMOKE, multitask=replace(SMOKE.multitask, batch_size=4, micro_batch=micro_batch))
        experiment = multitask.Experiment(data, replace(profile, variant=Variant("random", loss="crf")))
        objective, key = experiment.objective, jax.random.key(0)
        params = objective.initialize(key)
        parts = experiment.batches(0)(3)
        return sum(share * ravel_pytree(of_part(params, objective, batch))[0] for share, batch in parts)

    of_part = jax.jit(jax.grad(lambda p, loss, batch: loss(p, jax.random.key(0), batch)[0]), static_argnums=1)
    whole = gradient(None)
    np.testing.assert_allclose(gradient(1), whole, atol=1e-4 * abs(whole).max())


def test_a_label_names_all_that_differs(data):
    def label(variant, seed=0, **changes):
        profile = replace(SMOKE, multitask=replace(SMOKE.multitask, **changes))
        return multitask.Experiment(data, replace(profile, variant=variant)).label(seed)

    assert label(Variant("random"), micro_batch=2) == "DEDAL, start random"
    frozen = Variant("random", frozen=True)
    assert label(frozen, 3, learning_rate=0.5) == "DEDAL, start random, frozen, learning_rate 0.5, seed 3"


def test_the_laptop_names_its_two_models_and_sends_base_to_fine_tuning(data):
    laptop = profiles.named("laptop")
    assert multitask.Experiment(data, laptop).label(0) == "DEDAL on ESM-2"
    scratch = replace(laptop.starting("random"), variant=Variant("random"))
    assert multitask.Experiment(data, scratch).label(0) == "DEDAL from scratch, start random"
    assert not laptop.variant.ablations()["Tuned encoder"].frozen
    with pytest.raises(DedalError, match="13_fine_tuning"):
        Variant("base")


def test_each_rung_changes_one_thing_and_the_top_is_the_laptops_model():
    laptop = profiles.named("laptop")
    _, *rungs = ladder.rungs(laptop).values()
    assert rungs[-1] == laptop
    assert [
        (r.variant.loss == "crf", r.variant.trunk, r.multitask.muon, not r.variant.best_path) for r in rungs
    ] == [tuple(k < done for k in range(4)) for done in range(5)]


def test_a_fixed_pool_lists_all_that_is_drawn(data):
    sampler, rng = sampling.PairSampler(data, "train", 3), np.random.default_rng(0)
    for extended in True, False:
        drawn = [sampler.draw(rng, extended) for _ in range(200)]
        assert {s for e in drawn for s in (e.x, e.y)} <= set(sampler.sequences(extended))


@pytest.mark.parametrize(
    ("low", "high", "verdicts"),
    [
        (0.03, 0.05, ["does not hold", "does not hold", "holds"]),
        (-0.01, 0.01, ["does not hold", "holds", "does not hold"]),
        (-0.01, 0.03, ["undecided"] * 3),
        (-0.05, -0.01, ["holds", "undecided", "does not hold"]),
        (np.nan, np.nan, ["undecided"] * 3),
    ],
)
def test_a_verdict_needs_the_whole_interval(low, high, verdicts):
    assert [findings.verdict(low, high, sign) for sign in (-1, 0, 1)] == verdicts


def test_cached_states_cost_the_encoder_nothing(data):
    experiment = multitask.Experiment(data, replace(SMOKE, variant=Variant("random")))
    (share, batch), *_ = experiment.batches(0)(0)
    cached = batch.x._replace(inputs=np.zeros((8, 127, 3, 32)))
    parts = [(share, batch)], [(share, batch._replace(x=cached, y=cached))]
    assert (
        cost.operations(experiment.objective, parts[0]) > cost.operations(experiment.objective, parts[1]) == 0
    )
