"""Batches of items of like length, so that little is padding and few shapes are compiled."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from dedal.training.trainer import Part, Schedule

STEPS_PER_POOL = 16


class Bucketed:
    """Draws several steps' items at once, sorts them into micro-batches, and deals those out at random.

    A step's parts are a function of its number and the seed alone, so a resumed run sees the same ones.
    """

    def __init__(
        self,
        draw: Callable[[np.random.Generator], Any],
        length: Callable[[Any], int],
        collate: Callable[[list[Any], int, np.random.Generator], Any],
        buckets: Sequence[int],
        schedule: Schedule,
        seed: Sequence[int],
    ):
        self._draw, self._length, self._collate, self._buckets, self._seed = (
            draw,
            length,
            collate,
            buckets,
            seed,
        )
        self._size = schedule.micro_batch or schedule.batch_size
        self._parts = schedule.batch_size // self._size
        self._pool = lru_cache(1)(self._draw_pool)

    def __call__(self, step: int) -> list[Part]:
        pool, turn = divmod(step, STEPS_PER_POOL)
        rng = np.random.default_rng([*self._seed, 1, step])
        return [
            Part(1 / self._parts, self._collate(items, bucket(self._buckets, self._length(items[-1])), rng))
            for items in self._pool(pool)[turn::STEPS_PER_POOL]
        ]

    def _draw_pool(self, pool: int) -> list[list[Any]]:
        rng, count = np.random.default_rng([*self._seed, 0, pool]), STEPS_PER_POOL * self._parts
        # By bucket and not by length: the members of one family would gather, and leave no negatives.
        items = [self._draw(rng) for _ in range(count * self._size)]
        items.sort(key=lambda item: bucket(self._buckets, self._length(item)))
        return [items[k * self._size : (k + 1) * self._size] for k in rng.permutation(count)]


def bucket(buckets: Sequence[int], length: int) -> int:
    return next(size for size in buckets if size >= length)


def up_to(buckets: Sequence[int], longest: int) -> tuple[int, ...]:
    return (*(size for size in buckets if size < longest), longest)
