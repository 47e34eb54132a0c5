"""What users have stored must keep opening.

Commit 00b4179 wrote released/index_2, and commit 0443cbf all the rest.
"""

import json
import shutil
from pathlib import Path

import pytest

from dedal import Aligner, Database, Index, read_fasta
from dedal.data.prepared import Prepared
from dedal.model import checkpoint

RELEASED = Path(__file__).with_name("released")
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


def test_checkpoint_3():
    recorded = EXPECTED["alignment"]
    alignment = Aligner(RELEASED / "checkpoint_3").align(recorded["query"], recorded["target"])
    assert (alignment.model, alignment.cigar) == (recorded["model"], recorded["cigar"])
    assert alignment.score == pytest.approx(recorded["score"], rel=1e-3)
    assert alignment.probability > 0.99 and alignment.evalue < 1e-4


def test_checkpoint_3_keeps_its_evalues_and_saves_in_todays_format(tmp_path):
    recorded = EXPECTED["unrelated"]
    checkpoint.load(RELEASED / "checkpoint_3").save(tmp_path)
    for folder in RELEASED / "checkpoint_3", tmp_path:
        alignment = Aligner(folder).align(recorded["query"], recorded["target"])
        assert alignment.evalue == pytest.approx(recorded["evalue"], rel=1e-3)


@pytest.mark.parametrize("name", ["index_1", "index_2"])
def test_an_earlier_index_is_searched_and_migrates(name, tmp_path, capsys):
    index, recorded = Index(shutil.copytree(RELEASED / name, tmp_path / "index")), EXPECTED["hit"]
    assert "dedal reindex" in capsys.readouterr().err
    (hits,) = index.search(read_fasta("examples/hemoglobin.fasta"))
    assert hits[0].target.id == recorded["target"] and len(hits[0].pairs) > 120
    assert hits[0].score == pytest.approx(recorded["score"], rel=0.1)  # its codes were finer
    lines = (RELEASED / name / "sequences.tsv").read_text().splitlines()
    migrated = Index.rebuild(index.folder)
    assert [
        "\t".join(record) for record in migrated.sequences
    ] == lines and not capsys.readouterr().err.count("format")
    assert len(list(index.folder.glob("*.residues"))) == 1 and migrated.header.codec
    assert repr(list(migrated.search("examples/hemoglobin.fasta"))) == repr([hits])


def test_an_earlier_index_can_be_added_to(tmp_path):
    folder = shutil.copytree(RELEASED / "index_1", tmp_path / "index")
    assert len(Index.build([("more", "MKTWYCHH")], folder, append=True)) == 5


def test_checkpoint_3_searches_with_an_index_and_without(tmp_path):
    recorded, model = EXPECTED["alignment"], RELEASED / "checkpoint_3"
    targets = [recorded["target"], EXPECTED["unrelated"]["target"]]
    for database in Index.build(targets, tmp_path, model=model), Database(targets, model=model):
        ((best, *_),) = database.search(recorded["query"])
        assert best.score == pytest.approx(recorded["score"], rel=0.01)


def test_prepared_data_1():
    data = Prepared(RELEASED / "prepared_1")
    assert data.counts().domains.tolist() == EXPECTED["domains"] and data.row(0) == EXPECTED["first row"]
