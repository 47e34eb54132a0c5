"""Numba's decorators, as our kernels use them."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba import types
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import overload_method

# Kernels allocate nothing, so they go without reference counts, which would cost more than a short row.
OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
inline = numba.njit(no_cpython_wrapper=True, **OPTIONS)
shared = numba.njit(no_cpython_wrapper=True, **OPTIONS | {"forceinline": False})  # one copy for all callers

_Class = TypeVar("_Class", bound=type)
_METHODS: dict[str, dict[type, Callable[..., Any]]] = {}


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own would first import all that compiling needs, SciPy too: a sixth of a cold start."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Any) -> Any:
    """Compiled for calls from Python, and kept on disk."""
    # Numba's cache watches only the function's own file, and would outlive a change to what it inlines.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    compiled = numba.njit(nogil=True, _nrt=False, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write, as in a read-only home
        compiled._cache = _Cache(function)
    return compiled


def compiled_methods(cls: _Class, borrowed: tuple[Any, ...] = ()) -> _Class:
    """Lets compiled code call a NamedTuple's methods; they are resolved and inlined at compile time."""
    for name, method in [*vars(cls).items(), *((method.__name__, method) for method in borrowed)]:
        if callable(method) and not name.startswith("_"):
            if name not in _METHODS:
                _METHODS[name] = {}
                _register(name, method)
            _METHODS[name][cls] = method
    return cls


def _register(name: str, prototype: Callable[..., Any]) -> None:
    @overload_method(types.BaseNamedTuple, name, jit_options=OPTIONS, strict=False)
    @wraps(prototype)
    def resolve(self: Any, *args: Any) -> Any:
        return _METHODS[name].get(self.instance_class)


def has_feature(name: str) -> bool:
    return f"+{name}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
