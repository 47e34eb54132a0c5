"""How exactly ESM-2's matrices are multiplied, on the device that JAX has chosen."""

import os

from dedal.dp.cpu import compiling, halves
from dedal.errors import DedalError
from dedal.runtime import devices
from dedal.runtime.devices import jax

OURS = "bfloat16", "int16"  # the kinds of arithmetic that `sixteen_bit` has kernels for


def exact() -> bool:
    precision = os.environ.get("DEDAL_PRECISION") or "auto"
    if precision not in ("auto", "float32"):
        raise DedalError(f"DEDAL_PRECISION must be auto or float32, not {precision!r}")
    return precision == "float32"


def arithmetic(pretrained: bool = True) -> str:
    """A name for it, since each rounds in its own way. Our kernels serve only a pretrained encoder."""
    wanted, platform = exact(), devices.platform()
    if platform != "cpu":
        return f"{platform}-float32" if wanted else platform
    if wanted or not pretrained:
        return platform
    return (
        "bfloat16" if compiling.has_feature("avx512bf16") else "int16" if halves.integers_pay() else platform
    )


def trains_in_bfloat16() -> bool:
    """XLA refuses it on NVIDIA's cards before Ampere, such as the T4 and the V100."""
    if jax.default_backend() == "cpu" or exact():
        return False
    capability = str(getattr(jax.local_devices()[0], "compute_capability", "")).partition(".")[0]
    return int(capability) >= 8 if capability.isdigit() else jax.default_backend() == "tpu"
