import math

import numpy as np
import pandas as pd
import pytest
from Bio import Align

from dedal import Aligner
from dedal.bio import pairing
from dedal.experiments.paper import profiles, sampling, scoring, sweep


def test_the_grid_is_the_papers():
    assert math.prod(map(len, sweep.GRID)) == 1008


def test_equation_17():
    criteria = pd.DataFrame({"a": [0.0, 5, 10], "b": [0.9, 0.7, 0.5], "c": [1.0, 3, 1], "flat": 2.0})
    assert sweep.merit(criteria).tolist() == pytest.approx([0.25, 0.5, 0.25])


def test_a_trial_agrees_with_biopython_and_with_the_aligner(data):
    examples = sampling.fixed(data, "validation, in distribution", True, 12)
    scorer = sweep.scorer("BLOSUM62", 9, 0.75)
    table = sweep.Trial(examples).run(scorer.matrix, 9, 0.75)
    peer = Align.PairwiseAligner(mode="local", open_gap_score=-9, extend_gap_score=-0.75)
    peer.substitution_matrix = Align.substitution_matrices.load("BLOSUM62")
    pairs = [(e.x, e.y) for e in examples]
    pairs += [(examples[k + 1].x, examples[k].y) for k in sampling.unrelated(examples)]
    assert table.score.tolist() == [peer.score(x, y) for x, y in pairs]
    correct = [pairing.shared(Aligner(scorer).align(e.x, e.y).pairs, e.pairs) for e in examples]
    assert table.correct[table.homologous].tolist() == correct


def test_the_sweep_prefers_a_sound_setting_and_it_is_tested_by_bin(data, tmp_path):
    sweep.sweep(data, tmp_path, 100, ["VTML10", "PFASUM60"], [1, 14], [1.0])
    later = sweep.sweep(data, tmp_path, 100, ["VTML10"], [5], [1.0], profiles.named("smoke"))
    assert sweep.winner(data, later)[0] == "VTML10/5/1, the best of 1"
    label, scorer, method = sweep.winner(data)
    assert scorer.id == "PFASUM60/14/1" and label.endswith("the best of 4")
    table = scoring.on_test_splits(data, method, 40).pivot_table("pairs", ["setting", "split"], "identity")
    assert (table.pop("remote") == table["< 0.25"]).all()
    assert (table.pop("all") == 40).all() and (table.sum(axis=1) == 40).all()


def test_f1_is_pooled_and_intervals_are_students():
    homologs = pd.DataFrame(
        {"correct": [9, 0], "predicted": [10, 90], "reference": [10, 20], "logit": [3, 1]}
    )
    found = scoring.measure(homologs, np.array([2, 0]))
    expected = {"pairs": 2, "F1": 18 / 130, "precision": 0.09, "recall": 0.3, "AUPRC": 5 / 6, "AUROC": 0.75}
    assert found == pytest.approx(expected)
    keys = dict.fromkeys(["setting", "split", "identity", "method"], "x")
    row = scoring.over_replicates(pd.DataFrame([keys | found | {"F1": f1} for f1 in (1, 2, 3)])).iloc[0]
    assert (row["mean"], row.high) == pytest.approx((2, 2 + 4.303 / 3**0.5), abs=1e-3)
