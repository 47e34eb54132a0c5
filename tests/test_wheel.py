"""The package as a wheel holds it, with no project folder around it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CHECK = """
import dedal
from dedal.data import manifests, pfam, splits
from dedal.widgets import pairs
from dedal.widgets.board import Board
print(dedal.__file__)
assert len(pairs.examples()) == 5 and "render" in Board()._esm
assert "scop40" in manifests.names() and splits.CLEARED.exists() and next(pfam.families("sample")).rows
"""


@pytest.fixture
def wheel(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    return next(tmp_path.glob("*.whl"))


def test_the_widgets_and_the_manifests_work_from_a_wheel(tmp_path, wheel):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    settings = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    out = subprocess.check_output([sys.executable, "-c", CHECK], cwd=tmp_path, env=settings, text=True)
    assert Path(out.strip()).is_relative_to(tmp_path)


@pytest.mark.skipif(not os.environ.get("DEDAL_SLOW_TESTS"), reason="installs everything, and compiles again")
def test_a_plain_install_runs_every_command(tmp_path, wheel):
    def run(*arguments):
        return subprocess.check_output(arguments, cwd=tmp_path, text=True)

    uv, dedal = (sys.executable, "-m", "uv"), tmp_path / "env/bin/dedal"
    run(*uv, "venv", "--python", sys.executable, "env")
    run(*uv, "pip", "install", "--python", "env/bin/python", wheel)
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    query, database = examples / "hemoglobin.fasta", examples / "database.fasta"
    assert "LGB2_LUPLU" in run(dedal, "align", query, examples / "leghemoglobin.fasta")
    run(dedal, "index", database, "index")
    run(dedal, "reindex", "index", "--model", "small")
    for targets in "index", database:
        assert "LGB2_LUPLU" in run(dedal, "search", query, targets).splitlines()[0]
    family = examples / "ferredoxins.fasta"
    assert run(dedal, "msa", family, "--tree", "tree.nwk").count(">") == family.read_text().count(">")
