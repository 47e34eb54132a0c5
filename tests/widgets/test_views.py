"""The views' Python side. test_browser.py drives them as a user does."""

import gzip
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dedal
from dedal import Aligner, dp
from dedal.widgets import Explorer, HitTable, Playground, board, pairs, scene

X, Y = "MKTWYCHHLPEWGGDNRAC", "KTWYCLPEWGADNR"


def upload(view, **files):
    about = {"type": "", "size": 0, "last_modified": datetime.now(UTC)}
    view.upload.set_trait("value", [{"name": k, "content": memoryview(v), **about} for k, v in files.items()])


def test_a_hit_table_without_hits_says_so():
    view = HitTable([], model="BLOSUM62")
    assert (view.board.message, view.alignments) == ("There are no hits.", [])


def test_it_shows_what_align_gives_in_either_order(base):
    x, y, _ = pairs.examples()["Two distant globins"]
    one, other = Explorer(x, y, model=base, compare="PFASUM60"), Explorer(y, x, model=base)
    assert list(map(str, one.alignments)) == [str(base.align(x, y)), str(dedal.align(x, y, model="PFASUM60"))]
    S, O, E, posteriors = (panel.values for panel in one.board.scene.sides[0].panels)
    tau = base.scorer.model.config.decoding.tau
    assert_allclose(posteriors, dp.posteriors(S[None], O[None], E[None], tau=tau)[0], atol=1e-3)
    assert_array_equal(other.board.scene.sides[0].panels[3].values, posteriors.T)


def test_each_control_reaches_the_alignment():
    view = Explorer(model="BLOSUM62")
    side, (x, y, _) = view.settings[0], pairs.examples()[view.example.value]
    side.mode.value, side.gaps[0].value, side.gaps[1].value = "global", 5, 2
    best = Aligner("BLOSUM62", mode="global", gap_open=5, gap_extend=2).align(x, y)
    assert str(view.alignments[0]) == str(best)
    side.decoder.value = False
    assert view.alignments[0].confidence.mean() > best.confidence.mean()
    side.warmth.value = 0
    assert (view.alignments[0].confidence == 1).all()
    side.model.value = "PFASUM60"
    assert view.alignments[0].model == "PFASUM60/16/2"


@pytest.mark.parametrize(
    "files",
    [
        {"a": f"\ufeff>x y\r\n{X.lower()}*\r\n\r\n>y\r\n{Y}".encode()},
        {"a": gzip.compress(f">x\n{X}\n>y\n{Y}\n".encode())},
        {"a": f">x\n{X}".encode(), "b": f">y\n{Y}".encode()},
    ],
)
def test_uploads_as_people_save_them(files):
    view = Explorer(model="BLOSUM62")
    upload(view, **files)
    assert view.board.scene.query == ("x", X) and view.board.scene.target == ("y", Y)
    assert view.board.scene.reference is None and view.example.value == "Your own"


def test_files_may_come_one_at_a_time():
    view = Explorer(model="BLOSUM62")
    upload(view, a=f">x\n{X}".encode())
    upload(view, b=f">y\n{Y}".encode())
    assert (view.alignments[0].query.id, view.alignments[0].target.id) == ("x", "y")


def test_its_own_fasta_comes_back_as_a_reference(tmp_path):
    view = Explorer(X, Y, model="BLOSUM62")
    view.settings[0].gaps[0].value = 5
    view.save(tmp_path / "out.fasta")
    upload(view, a=(tmp_path / "out.fasta").read_bytes())
    assert "F1 against the reference 1.00" in view.board.scene.sides[0].caption[1]
    assert {column.agrees for column in view.board.scene.columns(view.alignments[0])} == {True, None}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "bad.fa: it is empty"),
        (b">a\nMK\n>b\nACGTACGTAAGG", "bad.fa, record 2 ('b'): this looks like DNA"),
        (b">a\nMK\n" * 3, "it has 3 records"),
        (">a\nMK".encode("utf-16"), "UTF-8"),
        ((b">a\n" + b"MK" * 3000 + b"\n") * 2, "past the explorer's limit"),
    ],
)
def test_a_bad_upload_is_a_message_and_the_view_stays(content, message):
    view = Explorer(X, Y, model="BLOSUM62")
    upload(view, **{"bad.fa": content})
    assert view.board.failed and message in view.board.message
    assert view.alignments[0].query.sequence == X


def test_bad_arguments_are_messages_too():
    assert "not an amino acid" in Explorer("MK?", Y, model="BLOSUM62").board.message
    assert "unknown model" in Explorer(X, Y, model="nonesuch").board.message
    assert "must be rows" in Explorer(X, Y, model="BLOSUM62", reference=[(3, 3), (2, 4)]).board.message
    assert "equally long" in Playground("HEA", "HE").board.message
    assert "at most 12" in Playground("HEA" * 5, "HEA" * 5).board.message


def test_pictures_even_of_no_alignment(tmp_path):
    view = Explorer((r"$\x$<b>", "W"), "P", model="BLOSUM62")
    view.save(tmp_path / "a.svg")
    assert not len(view.alignments[0].pairs) and b"<b>" not in (tmp_path / "a.svg").read_bytes()
    assert view._repr_mimebundle_()["image/png"].startswith(b"\x89PNG")


def test_a_large_pair_sends_blocks_until_it_is_zoomed():
    values = np.random.default_rng(0).normal(size=(1001, 650))
    tile, block = scene.signed("", values).tile([0, 1001, 0, 650], board.BLOCKS)
    padded = np.pad(values, ((0, 3), (0, 1)), constant_values=-np.inf)
    assert block == [4, 3]
    assert_array_equal(tile, padded.reshape(251, 4, 217, 3).max(axis=(1, 3)))
    assert_array_equal(scene.signed("", values).tile([5, 50, 7, 90], board.BLOCKS)[0], values[5:50, 7:90])


def test_the_playground_melts_and_steps():
    view = Playground()

    def panel(k):
        return view.board.scene.sides[0].panels[k].values

    assert set(np.unique([panel(3), panel(7)])) == {0, 1}
    view.tau.value = view.noise.value = 3
    assert_allclose(panel(7), dp.posteriors(*view.parameters[:, None], tau=3.0)[0], atol=1e-4)
    assert len(np.unique(panel(3))) > 10
    view.stage.value, view.step.value = "Wavefront", 6
    assert np.argwhere(np.isfinite(panel(4))).sum(axis=1).max() == 2 and np.isfinite(panel(4)).sum() == 6
    view.stage.value, view.step.value = "Traceback", 99
    assert view.board.scene.sides[0].path.tolist() == [[4, 1], [5, 2], [7, 3], [8, 4]]


@pytest.mark.parametrize("loss", ["CRF", "Perceptron", "Fenchel-Young"])
def test_training_reaches_the_reference(loss, monkeypatch):
    monkeypatch.setattr("dedal.widgets.playground.PAUSE", 0)
    view = Playground()
    view.loss.value, before = loss, view.parameters
    view.train.click()
    assert_array_equal(view.board.scene.sides[0].path, view.board.scene.reference)
    assert (view.parameters[:2] != before[:2]).any(axis=(1, 2)).all()
