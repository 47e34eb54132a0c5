"""The views' Python side. test_browser.py drives them as a user does."""

import copy
import gzip
import json
import re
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
    view.inputs.upload.set_trait(
        "value", [{"name": k, "content": memoryview(v), **about} for k, v in files.items()]
    )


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
    side, (x, y, _) = view.settings[0], pairs.examples()[view.inputs.example.value]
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
    assert view.board.scene.reference is None and view.inputs.example.value == "Your own"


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
        (b">a\nMK\n>b\nACGTACGTAAGG", "('b'): this looks like DNA"),
        (">a\nMK".encode("utf-16"), "UTF-8"),
        ((b">a\n" + b"MK" * 3000 + b"\n") * 2, "past the explorer's limit"),
    ],
)
def test_a_bad_upload_is_a_message_that_stays_and_leaves_no_result(content, message):
    view = Explorer(X, Y, model="BLOSUM62")
    upload(view, **{"bad.fa": content})
    view.settings[0].warmth.value = 2
    assert view.board.failed and message in view.board.message and not view.alignments
    for attempt in view.result, lambda: view.export("png"), lambda: view.export("fasta"):
        with pytest.raises(dedal.DedalError, match=re.escape(message)):
            attempt()


def shown(view):
    return view.alignments[0].query.id, view.alignments[0].target.id


def test_nothing_that_a_user_gave_is_lost():
    view = Explorer(model="BLOSUM62")
    inputs = view.inputs
    inputs.texts[0].value = f">mine\n{X}"
    assert not view.alignments and view.result().query.id == "mine"
    upload(view, a=f">up\n{Y}".encode())
    assert shown(view) == ("mine", "up") and inputs.picking.layout.display == "none"
    inputs.example.value = "Remote domains"
    inputs.example.value = "Your own"
    assert shown(view) == ("mine", "up")
    upload(view, a=f">a\n{X}\n>b\n{Y}\n>dna\nACGTACGTAAGG\n>c\nWWCC".encode())
    assert shown(view) == ("a", "b") and inputs.picking.layout.display is None
    inputs.pickers[0].label, inputs.pickers[1].label = "1. mine", "6. c"
    assert shown(view) == ("mine", "c")


def test_a_file_of_many_records_lets_you_pick():
    view = Explorer("examples/database.fasta", model="BLOSUM62")
    records = dedal.read_fasta("examples/database.fasta")
    view.inputs.pickers[1].index = 5
    assert (view.result().query, view.result().target) == (records[0], records[5])


def test_models_keep_their_names_and_their_gap_costs(base):
    learned = Aligner("BLOSUM62", gap_open=4.34, gap_extend=0.33)
    view = Explorer(X, Y, model=base, compare=learned)
    assert view.settings[0].model.value == "base" and base.id not in view.settings[0].model.options
    assert [(gap.value, gap.step) for gap in view.settings[1].gaps] == [(4.34, 0.01), (0.33, 0.01)]
    view.settings[0].warmth.value = 1.5
    assert f"model base ({base.id}), local mode, temperature 1.5" in view.export("fasta").decode()


def test_a_hit_opens_as_the_search_aligned_it(base, tmp_path):
    index = dedal.Index.build("examples/database.fasta", tmp_path, model=base.scorer)
    (hits,) = index.search("examples/hemoglobin.fasta")
    view = HitTable(hits, model=base)
    for k in 0, len(hits) - 1:
        view.table.value = k
        assert view.alignments == [hits[k]]
        posteriors = view.board.scene.sides[0].panels[3].values
        assert_allclose(posteriors[*hits[k].pairs.T], hits[k].confidence, atol=1e-4)
    view.table.sort, view.table.evalue = [4, -1], hits[1].evalue
    rows = [line.split("\t")[1] for line in view.export("tsv").decode().splitlines()[1:]]
    assert rows == [a.target.id for a in sorted(hits[:2], key=lambda a: -len(a.pairs))]
    assert [(bar.start, bar.lane) for bar in view.table.tracks[0].bars] == [
        (hits[k].pairs[0, 0], k) for k in (0, 1)
    ]
    view.afresh.value = True
    assert str(view.alignments[0]) == str(base.align(hits[-1].query, hits[-1].target))
    assert hits[0].target.id in view.export("svg").decode()
    assert copy.deepcopy(hits).blast() == hits.blast()


def test_bad_arguments_are_messages_too():
    assert "not an amino acid" in Explorer("MK?", Y, model="BLOSUM62").board.message
    assert "unknown model" in Explorer(X, Y, model="nonesuch").board.message
    assert "must be rows" in Explorer(X, Y, model="BLOSUM62", reference=[(3, 3), (2, 4)]).board.message
    assert "equally long" in Playground("HEA", "HE").board.message
    assert "at most 12" in Playground("HEA" * 5, "HEA" * 5).board.message
    assert "a stop (*) inside" in Playground("H*A", "HEA").board.message
    assert Playground("HEA*", "HEA").board.scene.query.sequence == "HEA"


def test_pictures_even_of_no_alignment(tmp_path):
    view = Explorer((r"$\x$<b>", "W"), "P", model="BLOSUM62")
    view.save(tmp_path / "a.svg")
    assert not len(view.alignments[0].pairs) and b"<b>" not in (tmp_path / "a.svg").read_bytes()
    assert view.export("png").startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error:Glyph")
def test_a_picture_has_the_screens_settings_and_any_ids_letters():
    view = Explorer(("蛋白β", X), Y, model="BLOSUM62")
    view.board.window = [12, 18, 8, 14]
    texts = re.findall(r">([^<>]+)</text>", view.export("svg").decode())
    digits = json.loads(view.board._panel3["digits"])
    assert {"13 G", *digits[0]} <= set(texts) and any("蛋白β" in text for text in texts)
    with_paths, view.board.paths = view.export("png"), False
    assert view.export("png") != with_paths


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

    assert set(np.unique([panel(1), panel(2)])) == {0, 1}
    view.tau.value = view.noise.value = 3
    assert_allclose(panel(1), dp.posteriors(*view.parameters[:, None], tau=3.0)[0], atol=1e-4)
    assert len(np.unique(panel(2))) > 10
    view.stage.value, view.step.value = "Wavefront", 6
    assert np.argwhere(np.isfinite(panel(0))).sum(axis=1).max() == 2 and np.isfinite(panel(0)).sum() == 6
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


def test_the_caption_gives_one_loss_and_noise_never_lowers_it(monkeypatch):
    monkeypatch.setattr("dedal.widgets.playground.PAUSE", 0)
    view, losses = Playground(tau=1, noise=0.1), {}
    untrained = view.parameters[:, None]
    view.train.click()
    for name in "Perceptron", "Fenchel-Young", "CRF":
        view.loss.value = name
        losses[name] = list(map(float, re.findall(r"\d+\.\d+", view.board.scene.sides[0].caption[-1])))
    assert (np.array(losses["Fenchel-Young"]) >= losses["Perceptron"]).all()
    partners = np.array([[-1, -1, 0, -1, 1, 2, -1, 3, 4, 6]])
    expected = [float(dp.crf_loss(partners, *theta)[0]) for theta in (view.parameters[:, None], untrained)]
    assert losses["CRF"] == pytest.approx(expected, abs=0.006)
    view.rows[0].value = "HE?"
    view.tau.value = 2
    assert view.board.failed and view.train.disabled and not view.board.scene
