import io
import json
import tarfile
from dataclasses import replace

import numpy as np
import pytest

from dedal import DedalError
from dedal.experiments.paper import pretraining, profiles
from dedal.experiments.tape import benchmark, tasks
from dedal.experiments.tape.model import Predictor
from dedal.experiments.tape.protocols import PROTOCOLS
from dedal.model.encoder import Pass
from dedal.training import trainer

SMOKE = profiles.named("smoke")


def test_tapes_own_archive(tmp_path, monkeypatch):
    (tmp_path / "tape").mkdir()
    with tarfile.open(tmp_path / "tape/proteinnet.tar.gz", "w:gz") as archive:
        for split, sequence in ("train_unfiltered", "WW"), ("test", "MY"), ("valid", "MV"), ("train", "MT"):
            record = {"primary": sequence, "tertiary": [[0, 0, 0], [1, 2, 3]], "valid_mask": [False, True]}
            member, text = (
                tarfile.TarInfo(f"proteinnet/proteinnet_{split}.json"),
                json.dumps([record]).encode(),
            )
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    monkeypatch.setenv("DEDAL_DATA", str(tmp_path))
    splits = tasks.load(tasks.TASKS["contacts"], "tape", None, None)
    assert [protein.sequence for (protein,) in splits] == ["MT", "MV", "MY"]
    np.testing.assert_array_equal(splits[0][0].label, [[np.nan] * 3, [1, 2, 3]])


@pytest.mark.parametrize("length", [13, 32, 33, 101])
def test_windows_score_each_medium_range_pair_once(length):
    places = np.random.default_rng(0).normal(0, 5, (length, 3))
    predictor = Predictor(tasks.TASKS["contacts"], SMOKE.encoder, (1,), None, 32, 4, Pass())
    items = predictor.cover([tasks.Labelled("A" * length, places)])
    batch = predictor.collate(lambda *_: None, items, length, scored=True)
    found = [
        (items[k].start + i, items[k].start + j, batch.labels[k, i, j])
        for k, i, j in np.argwhere(batch.labels >= 0)
    ]
    medium = [(i, j) for i in range(length) for j in range(i + 12, min(i + 24, length))]
    assert sorted(found) == [(i, j, np.linalg.norm(places[i] - places[j]) < 8) for i, j in medium]


def test_the_rate_is_chosen_on_validation_and_the_head_learns(tmp_path):
    schedule = replace(PROTOCOLS["smoke"].schedule, steps=30, checkpoint_every=15)
    protocol = replace(PROTOCOLS["smoke"], residues=(1200, 400, 400), schedule=schedule, rates=(1e-7, 3e-3))
    bench = benchmark.Bench("secondary structure", protocol, Pass())
    start = benchmark.Start("random", pretraining.papers_model(SMOKE.encoder), None)
    result = bench.run(start, tmp_path, 0)
    scores = [row["score"] for row in trainer.read_history(next(tmp_path.glob("*/0.003")))]
    assert (result["rate"], result["validation"]) == (3e-3, max(scores))
    assert result["test"] > bench.constant_guess(start) + 0.2


def test_residues_outside_valid_mask_have_no_label_and_records_come_as_a_stream(tmp_path):
    record = {"primary": "MKT", "ss3": [0, 1, 2], "valid_mask": [True, False, True]}
    (tmp_path / "a.json").write_text(f"[{json.dumps(record)}, " + " " * 200_000 + "cut short")
    stream = tasks.read(tasks.TASKS["secondary structure"], tmp_path / "a.json", "")
    assert next(stream).label.tolist() == [0, -1, 2]
    with pytest.raises(DedalError, match="cannot be read as TAPE data"):
        next(stream)
