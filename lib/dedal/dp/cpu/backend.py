"""The CPU back end: compiled kernels, called directly or from inside `jax.jit`."""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from dedal.dp import forms
from dedal.dp.callbacks import Spec, call_on_buffers
from dedal.dp.cpu.filling import fill_gradients, fill_paths, fill_scores, read_only
from dedal.dp.cpu.memory import ask_for_huge_pages
from dedal.dp.forms import Array
from dedal.dp.problem import Problem


def score(problem: Problem, tau: Array | None) -> Array:
    return _call(fill_scores, [Spec(problem.shape[:1], np.float32)], problem, tau)[0]


def paths(problem: Problem, tau: Array | None, seeds: Array | None, count: int) -> tuple[Array, Array]:
    batch, n, _ = problem.shape
    specs = [Spec((batch,), np.float32), Spec((batch, count, n), np.int32)]
    scores, partners = _call(fill_paths, specs, problem, tau, seeds)
    return scores, partners


def gradients(problem: Problem, tau: Array | None, count: int) -> tuple[Array, list[Array]]:
    specs = [Spec(problem.shape[:1], np.float32), *[Spec(problem.shape, np.float32)] * count]
    scores, *cells = _call(fill_gradients, specs, problem, tau)
    return scores, cells


def _call(fill: Callable[..., None], specs: list[Spec], *arguments: object) -> list[Array]:
    """Runs `fill(*arguments, *outputs)`: at once on NumPy arrays, else on XLA's own buffers."""

    def run(context: object, outputs: Sequence[object], *inputs: object) -> None:
        fill(*jax.tree.map(read_only, inputs), *(ask_for_huge_pages(np.asarray(x)) for x in outputs))

    if forms.namespace(arguments) is not np:
        return call_on_buffers(run, specs, *arguments)
    outputs: list[Array] = [np.empty(spec.shape, spec.dtype) for spec in specs]
    run(None, outputs, *arguments)
    return outputs
