"""Sets up .venv with the pinned packages, then runs a task, as in `python3 start.py quickstart`.

`python3 start.py gensim [PYTHON]` installs gensim: into .venv, or into the environment of that Python.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME, PINS = ROOT / ".venv", ROOT / "constraints.txt"
PYTHON = HOME / ("Scripts" if os.name == "nt" else "bin") / "python"
WANTED = (ROOT / ".python-version").read_text().strip()
GENSIM = "gensim==4.4.0"
GENSIM_SOURCE_SHA256 = "a3f5b626da5518e79a479140361c663089fe7998df8ba52d56e1ded71ac5bdf5"


def works(*command: object, quietly: bool = False) -> bool:
    hidden = subprocess.DEVNULL if quietly else None
    try:
        return not subprocess.run(list(map(str, command)), cwd=ROOT, stdout=hidden, stderr=hidden).returncode
    except OSError:
        return False


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def is_recent(python: object) -> bool:
    check = f"import sys; sys.exit(sys.version_info < ({WANTED.replace('.', ', ')}))"
    return works(python, "-c", check, quietly=True)


def uv_install(python: object, *arguments: object, quietly: bool = False) -> bool:
    # Relative, because uv splits this option at spaces.
    pins = "--constraints", PINS.name, "--build-constraints", PINS.name
    # Python compiles just the modules that it uses, unless it may not keep the result.
    compiling = ["--compile-bytecode"] if sys.dont_write_bytecode else []
    options = "--quiet", *compiling, "--python", python, *pins
    return works(PYTHON, "-m", "uv", "pip", "install", *options, *arguments, quietly=quietly)


def install(extra: str) -> None:
    inputs = PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    done = HOME / f"installed-{extra}-{hashlib.sha256(inputs).hexdigest()[:12]}"
    usable = is_recent(PYTHON)
    if usable and done.exists():
        return
    say(f"Installing into {HOME}. This happens once, and takes about a minute.")
    if not usable or not works(PYTHON, "-m", "pip", "--version", quietly=True):
        base = next(filter(is_recent, (f"python{WANTED}", sys.executable)), None)
        if not base:
            sys.exit(f"Python {WANTED} or later is needed.")
        works(base, "-m", "venv", "--clear", HOME)
    if not (
        works(PYTHON, "-m", "pip", "install", "--quiet", "--constraint", PINS, "uv")
        and uv_install(PYTHON, "--editable", f".[{extra}]")
    ):
        sys.exit("The packages could not be installed; the cause is above. Run this again to retry.")
    done.touch()


def install_gensim(python: object) -> bool:
    """From a wheel if there is one for this Python, and otherwise from its source."""
    present = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('gensim'))"
    if works(python, "-c", present) or uv_install(python, "--only-binary", "gensim", "gensim", quietly=True):
        return True
    say("Building gensim, for ProtVec and Seq2Vec. This needs a C++ compiler, and takes about a minute.")
    with tempfile.TemporaryDirectory() as place:
        wanted = Path(place) / "wanted.txt"
        wanted.write_text(f"{GENSIM} --hash=sha256:{GENSIM_SOURCE_SHA256}\n")
        options = "--quiet", "--no-deps", "--no-binary", "gensim", "--no-build-isolation", "--dest", place
        if not (
            uv_install(PYTHON, "--group", "setup")
            and works(PYTHON, "-m", "pip", "download", *options, "--requirement", wanted)
        ):
            return False
        with tarfile.open(next(Path(place).glob("*.tar.gz"))) as archive:
            archive.extractall(Path(place) / "source", filter="data")
        (source,) = (Path(place) / "source").iterdir()
        update_gensim(source)
        return uv_install(python, source)


def update_gensim(source: Path) -> None:
    """Its C files are from a Cython too old for this Python. Without them, Cython writes new ones."""
    for cython in source.rglob("*.pyx"):
        for suffix in (".c", ".cpp"):
            cython.with_suffix(suffix).unlink(missing_ok=True)
    # One extension has no Cython source. We use neither it nor the module that imports it.
    for name, word in ("setup.py", "fastss"), ("gensim/similarities/__init__.py", "levenshtein"):
        path = source / name
        path.write_text(re.sub(f"(?m)^.*{word}.*\n", "", path.read_text("utf-8")), "utf-8")
    (source / "setup.cfg").write_text(f"[build_ext]\nparallel = {os.cpu_count() or 1}\n")


def needs_gensim(name: str, arguments: list[str]) -> bool:
    if name == "run":
        metric_learning = any(re.match(r"09(_|$)|metric_learning", Path(word).name) for word in arguments)
        return metric_learning and "experiments=false" not in map(str.lower, arguments)
    return name in ("test", "workbook")


def main(task: list[str]) -> int:
    name, *arguments = task
    install("test" if name in ("test", "lint") else "workbook")
    if name == "gensim":
        python = shutil.which(arguments[0]) if arguments else PYTHON
        if not python:
            sys.exit(f"{arguments[0]}: no such Python")
        return not install_gensim(os.path.abspath(python))
    if needs_gensim(name, arguments) and not install_gensim(PYTHON):
        say("gensim could not be installed; the cause is above. ProtVec and Seq2Vec need it.")
        if name == "test":
            return 1
    return subprocess.run([PYTHON, "-m", "invoke", "--search-root", ROOT, *task]).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["--list"]))
