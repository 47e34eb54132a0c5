"""The ways to give a batch of n x m matrices. All but `Dense` take memory linear in n and m.

Each form can give some of its cells (`at`, for [batch, k] indices) or all of them (`dense`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from types import ModuleType

import jaxtyping
import numpy as np
from jaxtyping import Float, Int

from dedal.runtime.devices import jax, jax_in_use

type Array = np.ndarray | jax.Array


def namespace(tree: object) -> ModuleType:
    """NumPy if there is no JAX array in `tree`. Then nothing is compiled for its shapes."""
    leaves = jax.tree.leaves(tree) if jax_in_use() else ()
    return jax.numpy if any(isinstance(leaf, jax.Array) for leaf in leaves) else np


def pick(array: Array, *indices: Array) -> Array:
    """array[b, indices[0][b, k], ...] for every b and k."""
    return namespace((array, indices)).asarray(array)[np.arange(len(array))[:, None], *indices]


@dataclass(frozen=True)
class Dense:
    values: Array  # [batch, n, m]

    def at(self, i: Array, j: Array) -> Array:
        return pick(self.values, i, j)

    def dense(self) -> Array:
        return self.values


@dataclass(frozen=True)
class Constant:
    value: Array  # [batch]

    def at(self, i: Array, j: Array) -> Array:
        return namespace((self, i, j)).broadcast_to(
            self.value[:, None], np.broadcast_shapes(i.shape, j.shape)
        )

    def dense(self) -> Array:
        return self.value[:, None, None]


@dataclass(frozen=True)
class LowRank:
    """x[i] . y[j], through a softplus if asked, as gap penalties are. A bias is one more factor."""

    x: Array  # [batch, n, rank]
    y: Array  # [batch, m, rank]
    softplus: bool = field(default=False, metadata={"static": True})

    def at(self, i: Array, j: Array) -> Array:
        return self._finish((pick(self.x, i) * pick(self.y, j)).sum(-1))

    def dense(self) -> Array:
        # Left to itself an accelerator would round these, and they would differ from what `at` gives.
        exactly = {} if namespace(self) is np else {"precision": "highest"}
        return self._finish(namespace(self).matmul(self.x, self.y.swapaxes(-1, -2), **exactly))

    def _finish(self, products: Array) -> Array:
        return namespace(products).logaddexp(products, 0) if self.softplus else products


@dataclass(frozen=True)
class Lookup:
    """matrix[x[i], y[j]]: a fixed substitution matrix, and two sequences of integer codes."""

    matrix: Array  # [letters, letters], or one for each pair
    x: Array  # [batch, n]
    y: Array  # [batch, m]

    def at(self, i: Array, j: Array) -> Array:
        return self._entries(pick(self.x, i), pick(self.y, j))

    def dense(self) -> Array:
        return self._entries(self.x[:, :, None], self.y[:, None, :])

    def _entries(self, x: Array, y: Array) -> Array:
        xp, (rows, columns) = namespace((self, x, y)), self.matrix.shape[-2:]
        matrices = xp.broadcast_to(self.matrix, (len(x), rows, columns))
        pair = np.arange(len(x)).reshape(-1, *[1] * (x.ndim - 1))
        known = (x >= 0) & (x < rows) & (y >= 0) & (y < columns)
        return xp.where(known, matrices[pair, x % rows, y % columns], np.nan)


@dataclass(frozen=True)
class Overhangs:
    """The score for leaving residues of both sequences outside the pairs: x[i] + y[j], or the better one."""

    x: Array  # [batch, n]
    y: Array  # [batch, m]
    best_only: bool = field(metadata={"static": True})

    def at(self, i: Array, j: Array) -> Array:
        return self._join(pick(self.x, i), pick(self.y, j))

    def dense(self) -> Array:
        return self._join(self.x[:, :, None], self.y[:, None, :])

    def _join(self, x: Array, y: Array) -> Array:
        return namespace((x, y)).where(x >= y, x, y) if self.best_only else x + y


type Form = Dense | Constant | LowRank | Lookup | Overhangs

# As callers give them.
type Matrices = Float[jaxtyping.ArrayLike, "batch n m"] | LowRank | Lookup
type Gaps = Matrices | float
type Lengths = (
    Int[jaxtyping.ArrayLike, "batch 2"] | Sequence[Int[jaxtyping.ArrayLike, " k"] | Sequence[int]] | None
)
