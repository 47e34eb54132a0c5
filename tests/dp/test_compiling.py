import importlib
import resource
import subprocess
import sys

from dedal.dp.cpu.compiling import kernel


def test_a_kernel_runs_with_no_place_for_its_cache():
    # Numba finds none for a function whose file is absent, as for one in a read-only home.
    assert kernel(eval("lambda: 2"))() == 2


def test_a_kernel_runs_on_a_full_disk_and_is_kept_once_there_is_room(tmp_path, monkeypatch):
    (tmp_path / "toy_kernel.py").write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    double = kernel(importlib.import_module("toy_kernel").double)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        found = double(4)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert found == 8 and not list(tmp_path.rglob("*.nbc"))
    assert double(1.5) == 3 and list(tmp_path.rglob("*.nbc"))


PROGRAM = """
import time
from numba.extending import overload
from dedal.dp.cpu.compiling import kernel

def double(x): ...

@overload(double)
def _(x):
    print("compiling")
    time.sleep(1)
    return lambda x: 2 * x

@kernel
def run(x):
    return double(x)

print("ready", flush=True)
input()
print(run(21))
"""


def test_programs_that_start_together_compile_a_kernel_once(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    both = [subprocess.Popen([sys.executable, tmp_path / "program.py"], **pipes) for _ in range(2)]
    assert [process.stdout.readline() for process in both] == ["ready\n"] * 2
    for process in both:
        process.stdin.write("\n")
    said = sorted(sorted(set(process.communicate(timeout=120)[0].split())) for process in both)
    assert said == [["42"], ["42", "compiling"]]
