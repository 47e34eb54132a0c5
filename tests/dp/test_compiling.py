import subprocess
import sys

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
