"""JAX, and what it computes on. Importing it takes a second, which aligning on a processor can do without."""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING


class _OnFirstUse:
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):  # tools such as doctest look at everything in a module
            raise AttributeError(name)
        return getattr(import_module("jax"), name)


if TYPE_CHECKING:
    import jax as jax
else:
    jax = _OnFirstUse()


def jax_in_use() -> bool:
    return "jax" in sys.modules


def platform() -> str:
    return jax.default_backend() if jax_in_use() or _has_plugins() else "cpu"


def on_accelerator() -> bool:
    return platform() != "cpu"


@cache
def _has_plugins() -> bool:
    """JAX reaches every accelerator through one of these."""
    return any(map(find_spec, ("jax_plugins", "libtpu")))
