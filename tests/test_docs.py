import re
import shlex
import subprocess
import sys
from pathlib import Path

import papermill
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_run(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], path

    for example in re.findall(r"```python\n(.*?)```", text, re.S):
        exec(example, {})
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program.endswith("dedal"):
            done = subprocess.run([Path(sys.executable).with_name("dedal"), *arguments], capture_output=True)
            assert done.returncode == 0 and (done.stdout or "index" in arguments[0]), done.stderr

    # These take up to hours, and test_notebooks.py runs each notebook, so only their parameters are checked.
    for number, options in re.findall(r"invoke run (\d\d)([^`\n]*)", text):
        known = papermill.inspect_notebook(next(ROOT.glob(f"notebooks/{number}_*.ipynb")))
        assert set(re.findall(r"-[pg] (\w+)=", options)) <= known.keys()
