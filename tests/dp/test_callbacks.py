"""Data-parallel sharding. The number of devices is fixed when JAX starts, so this runs in a new process."""

import os
import subprocess
import sys
from contextlib import nullcontext

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from dedal import dp


def check(backend):
    S = np.random.default_rng(0).normal(size=(4, 5, 6)).astype("f")
    lengths = np.array([(5, 6), (3, 6), (5, 2), (4, 4)])
    by_pair = PartitionSpec("data")

    def scores(S, lengths):
        return sum(dp.score(S, S**2, 0.5, lengths, tau, mode="global", backend=backend) for tau in (0.0, 1.0))

    def step(scores):
        return jax.jit(jax.value_and_grad(lambda S, lengths: (scores(S, lengths) ** 2).sum()))

    expected = step(scores)(S, lengths)
    for kind in ("automatic", "explicit", "manual"):
        mesh = jax.make_mesh((2,), ("data",), (AxisType.Explicit if kind == "explicit" else AxisType.Auto,))
        inputs = jax.device_put((S, lengths), NamedSharding(mesh, by_pair))
        function = (
            jax.shard_map(scores, mesh=mesh, in_specs=by_pair, out_specs=by_pair)
            if kind == "manual"
            else scores
        )
        with jax.set_mesh(mesh) if kind == "explicit" else nullcontext():
            compiled = step(function).lower(*inputs).compile()
            value, gradient = compiled(*inputs)
        np.testing.assert_allclose(value, expected[0], rtol=1e-5)
        np.testing.assert_allclose(gradient, expected[1], atol=1e-4)
        assert gradient.addressable_shards[0].data.shape == (2, 5, 6), kind
        assert "f32[4,5,6]" not in compiled.as_text().split("ENTRY")[1], (
            f"{kind}: a device holds the whole batch"
        )


@pytest.mark.parametrize("name", ["cpu", "gpu", "wavefront"])
def test_two_devices_each_align_their_own_pairs(name):
    if name == "gpu":
        pytest.importorskip("triton")
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, __file__, name], env=os.environ | settings).returncode == 0


if __name__ == "__main__":
    if sys.argv[1] == "gpu":
        import interpreter

        interpreter.install(pytest.MonkeyPatch(), 32)
    check(sys.argv[1])
