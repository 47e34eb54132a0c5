"""The notebooks, through the commands that users run."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import dedal
from dedal import reports
from dedal.reports import reference
from dedal.reports.pages import still

ROOT = Path(__file__).parents[1]


def python(*arguments):
    return subprocess.run(
        [sys.executable, "-m", *map(str, arguments)], cwd=ROOT, capture_output=True, text=True
    )


def run(number, output, *arguments):
    done = python("invoke", "run", number, "-p", f"output={output}", *arguments)
    for report in map(Path, re.findall("Report: (.*)", done.stdout)):
        report.unlink()
        report.with_suffix(".ipynb").unlink()
    for summary in map(Path, re.findall("Summary: (.*)", done.stdout)):
        summary.move(output / f"grid{summary.suffix}")
    assert done.returncode == 0, done.stderr[-3000:]


def table(folder, pattern):
    return pd.read_csv(next(folder.glob(pattern)), sep="\t")


def test_the_smoke_workbook(tmp_path):
    pytest.importorskip("gensim", reason="`python3 start.py test` installs it")
    done = python("invoke", "workbook", "--profile", "smoke", "--output", tmp_path)
    assert done.returncode == 0, done.stderr[-3000:]
    smoke = tmp_path / "smoke"
    for notebook in (ROOT / "notebooks").glob("*.ipynb"):
        cells = nbformat.read(smoke / notebook.name, 4).cells
        pictures = [
            o.data["image/png"]
            for c in cells
            for o in c.get("outputs", [])
            if "image/png" in o.get("data", {})
        ]
        page = (smoke / f"{notebook.stem}.html").read_text(encoding="utf-8")
        assert pictures and all(picture.strip()[-200:] in page for picture in pictures), notebook.name
        for cell in (c for c in cells if "live_curves" in c.source):  # the live picture has made way
            assert sum("image/png" in o.get("data", {}) for o in cell.outputs) == 1, notebook.name

    assert json.loads(next(tmp_path.glob("quickstart-*/alignment.json")).read_text())[0]["probability"] > 0.9
    losses = table(smoke, "pretraining-*/test_loss.tsv").set_index("loss").nats
    assert losses["all targets"] < losses["unigram entropy"]
    ends = table(smoke, "multitask-*/start_and_end.tsv").query("measure.str.startswith('F1')")
    assert (ends["at the end"] > ends["at the start"]).all()
    f1 = table(smoke, "benchmarks-*/alignment.tsv").set_index("method").f1
    assert f1["ours"] > f1["PFASUM60"] > 0.3
    assert table(smoke, "benchmarks-*/homology.tsv").set_index("kind").over_half["homologous"] > 0.8
    whole = table(smoke, "benchmarks-*/whole_proteins.tsv").set_index("kind").result
    assert whole.filter(like="deletion").item() == whole.filter(like="Collagens").item() == 1
    assert table(smoke, "multiple-*/accuracy.tsv").set_index("method").SP["ours"] > 0.63
    assert table(smoke, "search-*/whole_proteins.tsv").found[0] == 1
    assert table(smoke, "evaluation-*/by_identity.tsv").replicates.max() == 2
    assert len(table(smoke, "ablations-*/overall.tsv")) == 7
    tape = table(smoke, "table_s2-*/table_s2.tsv").set_index("task")
    assert len(tape) == 5 and tape["base, frozen"]["folds"] == "left out"
    assert tape.caption.str.contains("wiring check.*toy labels").all()
    errors = table(smoke, "metric-*/results.tsv").query("measure == 'accuracy' and at == 1")
    assert len(errors) == 20 and (errors[errors.embedding.str.startswith("Pooled")].value > 0.9).all()
    family = table(smoke, "search-*/sensitivity.tsv").set_index("method").family
    assert (family.filter(like="ours") > 0.8).all() and family["ours, with an index"] > family["phmmer"] > 0.5
    f1 = table(smoke, "speed-*/precision.tsv").set_index("precision").F1
    assert f1["float32"] > 0.3 and abs(f1["auto"] - f1["float32"]) < 0.02
    assert "LGB2_LUPLU" in next(smoke.glob("search-*/hits.tsv")).read_text().splitlines()[0]

    first, *_, last = json.loads(next(smoke.glob("smoke-*/history.json")).read_text())
    assert last["F1 pfam"] > first["F1 pfam"] and last["F1 copy"] > 0.9
    assert table(smoke, "smoke-*/rankings.tsv").family.max() > 0.8
    assert len(table(smoke, "ladder-*/ladder.tsv")) == 8

    pair = ROOT / "examples/hemoglobin.fasta", ROOT / "examples/leghemoglobin.fasta"
    old, new = (dedal.align(*pair, model=model) for model in ("base", next(smoke.glob("fine_tuning-*"))))
    assert (old.evalue, old.probability) == (new.evalue, new.probability) and old.model != new.model
    assert old.confidence.tolist() != new.confidence.tolist()

    assert len(reference.keep(smoke, tmp_path / "kept")) == len(list((ROOT / "notebooks").glob("*.ipynb")))
    assert max(path.stat().st_size for path in tmp_path.glob("kept/notebooks/*")) < 2e6
    assert (tmp_path / "kept/06_evaluation/overall.tsv").exists()


def test_the_site_needs_no_network(tmp_path):
    done = python("invoke", "site", "--output", tmp_path)
    assert done.returncode == 0, done.stderr[-3000:]
    pages = {path.stem: path.read_text(encoding="utf-8") for path in tmp_path.rglob("*.html")}
    assert "<math" in pages["01_differentiable_alignment"] and "<img" in pages["06_evaluation"]
    assert not [name for name, page in pages.items() if re.search(r'<(script|link|img)[^>]*"https?:', page)]


def test_a_page_keeps_warnings_and_no_trace_of_nested_progress_bars(tmp_path):
    said = ["\rTraining: 1%", "\n", "\rEmbedding: 5%", "\x1b[A", "A warning\n"]
    outputs = [nbformat.v4.new_output("stream", name="stderr", text=text) for text in said]
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=outputs)]), tmp_path / "a"
    )
    assert [output.text for output in still(tmp_path / "a").cells[0].outputs] == ["A warning\n"]


def test_a_table_shows_a_small_number_as_more_than_nothing(tmp_path):
    given = pd.DataFrame({"rate": [1e-4, 0.12345, 0.0], "steps": [1, 2, 3], "name": list("abc")})
    shown = reports.Report(tmp_path, "A caption").table(given, "rates")
    pd.testing.assert_frame_equal(shown, given.assign(rate=[1e-4, 0.123, 0.0]))


def test_a_file_beside_the_notebook_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.fasta").write_text(">mine\nMKTWYC\n")
    assert reports.protein("mine.fasta", "query").id == "mine"
    assert reports.protein("examples/hemoglobin.fasta", "query").id == "HBA_HUMAN"


def test_a_grid_on_a_users_own_references(tmp_path):
    (tmp_path / "=mine.fasta").write_text(">=a\nMKTWYCHHLPEW\n>b\nMKTWYCHHLPEW\n>c\nMKTWYCHHLPE-\n")
    run("14", tmp_path, "-p", f"references={tmp_path / '=mine.fasta'}", "-g", "model=BLOSUM62,BLOSUM45")
    assert len(list(tmp_path.glob("smoke/own-*"))) == 2
    grid = table(tmp_path, "grid.tsv")
    assert grid.model.tolist() == ["BLOSUM62", "BLOSUM45"] and grid["F1, model"].tolist() == [1, 1]
    pairs = table(tmp_path, "smoke/own-*/pairs.tsv")
    assert pairs.f1.tolist() == [1] * 6 and pairs["query"][0] == "'=a"


def test_under_plain_papermill_a_missing_input_names_its_notebook(tmp_path):
    done = python(
        "papermill", "notebooks/04_pretraining.ipynb", tmp_path / "out.ipynb", "-p", "output", tmp_path
    )
    assert done.returncode and "nothing from 02_data_prep here yet" in done.stderr


@pytest.mark.parametrize(
    ("option", "setting", "message"),
    [
        ("-p", "modle=base", "no parameter modle"),
        ("-g", "modle=a,b", "no parameter modle"),
        ("-p", "evalue=low", "must be a number"),
    ],
)
def test_a_wrong_parameter_is_refused(option, setting, message):
    done = python("invoke", "run", "10", option, setting)
    assert done.returncode and message in done.stderr


def test_a_parameter_takes_the_kind_of_its_default():
    value, known = (
        runpy.run_path(ROOT / "tasks.py")["_value"],
        {"evalue": {"default": "10.0"}, "query": {"default": '"A"'}},
    )
    assert (value("evalue", ".1", known), value("evalue", "1e-3", known), value("query", "123", known)) == (
        0.1,
        1e-3,
        "123",
    )


def test_students_copies_have_the_exercises_and_no_solutions(tmp_path):
    (tmp_path / "00_quickstart.ipynb").write_text("my work")
    assert python("invoke", "students", "--output", tmp_path).returncode == 0
    assert (tmp_path / "00_quickstart.ipynb").read_text() == "my work"
    for original in (ROOT / "notebooks").glob("[01][1-9]*.ipynb"):
        full, copy = (path.read_text(encoding="utf-8") for path in (original, tmp_path / original.name))
        assert copy.count("**Exercise") == full.count("Solution") > 0 == copy.count("Solution")
