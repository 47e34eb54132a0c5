"""Data parallelism: every device of every host holds the weights, and takes a share of each batch."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import jax
import numpy as np
from jax._src.distributed import global_state
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from dedal.errors import DedalError

A_YEAR = 365 * 86_400_000  # in milliseconds; a host that dies is noticed by its missing heartbeat
_TURNS = itertools.count()


def join(hosts: str | None) -> None:
    """Before any use of JAX. `hosts` is "auto" on a TPU pod or in Slurm, or "address:port,count,rank"."""
    if not hosts or jax.distributed.is_initialized():
        return
    address, *numbers = hosts.split(",")
    if hosts == "auto":
        try:
            jax.distributed.initialize(local_device_ids=_own_gpus())
        except ValueError as error:
            raise DedalError(
                'hosts is "auto", but this is no Slurm job or TPU pod; leave it out, '
                'or give "address:port,count,rank"'
            ) from error
    elif (
        len(numbers) == 2 and all(n.strip().isdigit() for n in numbers) and int(numbers[1]) < int(numbers[0])
    ):
        jax.distributed.initialize(address, int(numbers[0]), int(numbers[1]), _own_gpus())
    else:
        raise DedalError(
            f'hosts must be "auto" or "address:port,count,rank", with ranks from 0, not {hosts!r}'
        )


def _own_gpus() -> list[int] | None:
    """Under Slurm JAX takes one GPU a task. A task that has its machine to itself should take them all."""
    tasks, machines, gpus = map(
        os.environ.get, ("SLURM_NTASKS", "SLURM_STEP_NUM_NODES", "CUDA_VISIBLE_DEVICES")
    )
    return list(range(len(gpus.split(",")))) if tasks and tasks == machines and gpus else None


def place() -> tuple[int, int]:
    """This process's rank, and how many there are."""
    return (jax.process_index(), jax.process_count()) if jax.distributed.is_initialized() else (0, 1)


def is_first() -> bool:
    """Whether this is the process that writes files. All must see the same folders."""
    return place()[0] == 0


@contextmanager
def together() -> Iterator[None]:
    """No host leaves the block until all have, however long that takes. One's error is then everyone's."""
    outcome = "it stopped"
    try:
        yield
        outcome = ""
    except DedalError as error:
        outcome = str(error)
        raise
    finally:
        outcomes = _gathered(outcome) if jax.distributed.is_initialized() else []
    for rank, failure in enumerate(outcomes):
        if failure:
            raise DedalError(f"the host of rank {rank} failed: {failure}")


def wait() -> None:
    with together():
        pass


def _gathered(own: str) -> list[str]:
    # JAX's public barrier is a collective, which on CPUs gives up after 30 seconds.
    client, turn, (rank, count) = global_state.client, next(_TURNS), place()
    assert client
    client.key_value_set(f"dedal/{turn}/{rank}", own)
    return [client.blocking_key_value_get(f"dedal/{turn}/{k}", A_YEAR) for k in range(count)]


@cache
def mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), ("batch",))


def replicated[Tree](tree: Tree) -> Tree:
    return jax.tree.map(lambda leaf: _placed(np.asarray(leaf), PartitionSpec()), tree)


def divided[Tree](batch: Tree) -> Tree:
    """Along each array's first axis. One that does not divide evenly goes whole to every device."""

    def place(leaf: np.ndarray) -> jax.Array:
        even = leaf.ndim and len(leaf) % mesh().size == 0
        return _placed(leaf, PartitionSpec("batch") if even else PartitionSpec())

    return jax.tree.map(lambda leaf: place(np.asarray(leaf)), batch)


def _placed(array: np.ndarray, spec: PartitionSpec) -> jax.Array:
    return jax.make_array_from_callback(array.shape, NamedSharding(mesh(), spec), array.__getitem__)
