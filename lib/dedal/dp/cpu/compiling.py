"""Numba's decorators, as our kernels use them."""

import sys
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial, wraps
from pathlib import Path

import numba
from numba import types
from numba.core import event
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.extending import overload_method

# Kernels allocate nothing, so they go without reference counts, which would cost more than a short row.
OPTIONS = {"_nrt": False, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}


def inline[Function](function: Function) -> Function:
    return numba.njit(no_cpython_wrapper=True, **OPTIONS)(function)


def shared[Function](function: Function) -> Function:
    """One copy for all callers."""
    return numba.njit(no_cpython_wrapper=True, **OPTIONS | {"forceinline": False})(function)


class _Notice(event.Listener):
    """Tells a person at a terminal why the first run is slow. A kernel that was kept raises no event."""

    given = False

    def on_start(self, started: event.Event) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("dedal.")
        if ours and not self.given and sys.stderr and sys.stderr.isatty():
            self.given = True
            print("Compiling for this processor. The result is kept for later runs.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
_METHODS: dict[str, dict[type, Callable[..., object]]] = {}


class _Cache(FunctionCache):
    """Numba's own imports all of its compiler before it looks, which takes longer than aligning a pair."""

    def load_overload(self, sig: object, target_context: BaseContext) -> object:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def in_turn(self, compile_or_load: Callable[[object], object], sig: object) -> object:
        """Programs that start together would all compile the same, and could overwrite each other's files."""
        with ExitStack() as turn:
            with suppress(OSError):  # which includes waiting too long
                if (
                    self._index_key(sig, cpu_target.target_context.codegen())
                    not in self._cache_file._load_index()
                ):
                    from filelock import FileLock  # slow to import

                    turn.enter_context(FileLock(f"{self._cache_file._index_path}.lock", timeout=60))
            return compile_or_load(sig)


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compiled for calls from Python, and kept on disk where that is possible."""
    # Numba's cache watches only the function's own file, and would outlive a change to what it inlines.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    compiled = numba.njit(nogil=True, _nrt=False, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write, as in a read-only home
        compiled._cache = _Cache(function)
        compiled.compile = partial(compiled._cache.in_turn, compiled.compile)

    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return compiled(*args, **kwargs)
        except OSError:  # compiled, but not saved, as on a full disk: a kernel itself touches no file
            return compiled(*args, **kwargs)

    return call


def compiled_methods[Class: type](cls: Class, borrowed: tuple[Callable[..., object], ...] = ()) -> Class:
    """Lets compiled code call a NamedTuple's methods; they are resolved and inlined at compile time."""
    for name, method in [*vars(cls).items(), *((method.__name__, method) for method in borrowed)]:
        if callable(method) and not name.startswith("_"):
            if name not in _METHODS:
                _METHODS[name] = {}
                _register(name, method)
            _METHODS[name][cls] = method
    return cls


def _register(name: str, prototype: Callable[..., object]) -> None:
    @overload_method(types.BaseNamedTuple, name, jit_options=OPTIONS, strict=False)
    @wraps(prototype)
    def resolve(self: types.BaseNamedTuple, *args: types.Type) -> Callable[..., object] | None:
        return _METHODS[name].get(self.instance_class)


def has_feature(name: str) -> bool:
    return f"+{name}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
