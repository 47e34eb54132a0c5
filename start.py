"""Sets up .venv with the pinned packages, then runs a task, as in `python3 start.py quickstart`."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts" if os.name == "nt" else "bin") / "python"


def install(extra: str) -> None:
    pins = (ROOT / "constraints.txt").read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    done = HOME / f"installed-{extra}-{hashlib.sha256(pins).hexdigest()[:12]}"
    if done.exists():
        return
    print(f"Installing into {HOME}. This happens once, and takes a few minutes.", file=sys.stderr)
    if not any(HOME.glob("installed-*")):
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", f".[{extra}]"]
    if subprocess.run(pip, cwd=ROOT).returncode:
        sys.exit("pip could not install the packages; its message is above. Run this again to retry.")
    done.touch()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked)
        sys.exit("Python 3.11 or later is needed.")
    task = sys.argv[1:] or ["--list"]
    install("test" if task[0] in ("test", "lint") else "workbook")
    sys.exit(subprocess.run([PYTHON, "-m", "invoke", "--search-root", ROOT, *task]).returncode)
