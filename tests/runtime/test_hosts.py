import os
import socket
import subprocess
import sys

import jax
import pytest

from dedal.runtime import hosts

SCRIPT = """
import sys, time
from dedal import DedalError
from dedal.runtime import hosts
hosts.join(sys.argv[1])
try:
    with hosts.together():
        if hosts.is_first():
            time.sleep(1)
            raise DedalError("db.fasta is empty")
except DedalError as error:
    print(error)
"""


def test_the_others_wait_for_a_slow_host_and_learn_of_its_error():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = os.environ | {"JAX_PLATFORMS": "cpu", "GLOO_SOCKET_IFNAME": "lo"}
    commands = ([sys.executable, "-c", SCRIPT, f"{address},2,{rank}"] for rank in range(2))
    started = [
        subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) for command in commands
    ]
    said = [host.communicate(timeout=300)[0] for host in started]
    assert said == ["db.fasta is empty\n", "the host of rank 0 failed: db.fasta is empty\n"]


@pytest.mark.parametrize(("tasks", "expected"), [("2", [0, 1, 2]), ("6", None)])
def test_a_slurm_task_alone_on_its_machine_takes_all_its_gpus(tasks, expected, monkeypatch):
    asked = {}
    monkeypatch.setattr(jax.distributed, "initialize", asked.update)
    for name, value in {
        "SLURM_NTASKS": tasks,
        "SLURM_STEP_NUM_NODES": "2",
        "CUDA_VISIBLE_DEVICES": "1,2,5",
    }.items():
        monkeypatch.setenv(name, value)
    hosts.join("auto")
    assert asked == {"local_device_ids": expected}
