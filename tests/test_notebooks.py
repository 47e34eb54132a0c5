"""Each notebook's smoke profile, through the task that users run."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]


def invoke(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "invoke", *arguments], cwd=ROOT, capture_output=True, text=True
    )


def run(number, output):
    done = invoke("run", number, "-p", f"output={output}")
    assert done.returncode == 0, done.stderr[-3000:]
    report = Path(re.search("Report: (.*)", done.stdout)[1])
    page = report.read_text(encoding="utf-8")
    report.unlink()
    report.with_suffix(".ipynb").unlink()
    assert "data:image/png" in page
    return page


def test_quickstart(tmp_path):
    assert "HBA_HUMAN (142 aa) against LGB2_LUPLU" in run("00", tmp_path)
    assert json.loads((tmp_path / "alignment.json").read_text())[0]["probability"] > 0.9


def test_training_learns_and_its_model_aligns(tmp_path):
    assert "homology probability" in run("05", tmp_path)
    (folder,) = tmp_path.iterdir()
    first, *_, last = json.loads((folder / "history.json").read_text())
    assert last["loss"] < first["loss"] and last["F1 copy"] > 0.9


def test_evaluation(tmp_path):
    run("06", tmp_path)
    table = pd.read_csv(next(tmp_path.glob("*/alignment.tsv")), sep="\t").set_index("method")
    assert table.f1["ours"] > table.f1["PFASUM60"] > 0.3


def test_speed(tmp_path):
    run("11", tmp_path)
    assert len(pd.read_csv(tmp_path / "smoke/against_scan.tsv", sep="\t")) == 4


def test_a_misspelt_parameter_is_refused():
    done = invoke("run", "06", "-p", "modle=base")
    assert done.returncode and "no parameter modle" in done.stderr
