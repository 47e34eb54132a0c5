"""Candidates from an index: the targets whose pooled vectors are nearest to a query's.

A large index sorts its vectors into clusters, and a query reads only those of the nearest clusters.
"""

import math
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import faiss
import numpy as np

from dedal.errors import DedalError
from dedal.pairwise.scorers import Embedded
from dedal.runtime.files import atomic
from dedal.search.codes import Codec
from dedal.search.sequences import Sequences, without_repeats
from dedal.search.storage import Header, Snapshot, StoredCodes

NEAREST = 50  # the fewest for each window of a query, so that one domain's family cannot crowd out another's
VECTORS_AT_ONCE = 2**13
FEWEST_CLUSTERED = 2**15  # vectors; fewer are quick to read whole
READ = 128  # times the square root of the number of vectors
MOST_UNCLUSTERED = 0.1  # the share that may be appended before the clusters are made again


class Clusters(NamedTuple):
    starts: np.ndarray  # of each one's members
    members: np.ndarray
    centroids: np.ndarray

    @classmethod
    def read(cls, files: Snapshot, dimensions: int) -> Clusters:
        header, count = files.header, _count(files.header.clustered)
        cuts = np.cumsum([8 * (count + 1), 4 * header.clustered, 2 * count * dimensions])
        starts, members, centroids, _ = np.split(files.checked(header.clusters, cuts[-1]), cuts)
        return cls(
            starts.view("<i8"), members.view("<u4"), centroids.view("<f2").reshape(count, -1).astype("f")
        )


def _count(vectors: int) -> int:
    return 2 * math.isqrt(vectors)


def clustered(files: Snapshot, sequences: Sequences, codec: Codec) -> Header:
    """The header once the index has sound clusters, if it is large enough to need any."""
    header, codes, total = (
        files.header,
        StoredCodes(files, sequences, codec),
        int(sequences.vector_starts[-1]),
    )
    if header.clusters in header.checksums and total <= (1 + MOST_UNCLUSTERED) * header.clustered:
        with suppress(DedalError):
            Clusters.read(files, codec.dimensions)
            return header
    checksums = {name: value for name, value in header.checksums.items() if not name.endswith(".clusters")}
    if total < FEWEST_CLUSTERED:
        return replace(header, clustered=0, checksums=checksums)
    header, count = replace(header, clustered=total), _count(total)
    means = faiss.Kmeans(codec.dimensions, count, niter=10, spherical=True, min_points_per_centroid=1)
    some = np.random.default_rng(0).choice(total, min(total, 64 * count), replace=False)
    means.train(codec.vectors(codes.vectors(np.sort(some))))
    labels = np.concatenate(
        [means.assign(codec.vectors(codes.vectors(rows)))[1] for rows in _blocks(0, total)]
    )
    starts, members = (
        np.append(0, np.bincount(labels, minlength=count).cumsum()),
        labels.argsort(kind="stable"),
    )
    data = (
        starts.astype("<i8").tobytes()
        + members.astype("<u4").tobytes()
        + means.centroids.astype("<f2").tobytes()
    )
    with atomic(files.folder / header.clusters) as partial, partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return replace(header, checksums=checksums | {header.clusters: zlib.crc32(data)})


def _blocks(start: int, stop: int) -> Iterator[np.ndarray]:
    return (np.arange(k, min(k + VECTORS_AT_ONCE, stop)) for k in range(start, stop, VECTORS_AT_ONCE))


class Prefilter:
    def __init__(self, files: Snapshot, sequences: Sequences, codec: Codec):
        self._starts, self._codes, self._codec = (
            sequences.vector_starts,
            StoredCodes(files, sequences, codec),
            codec,
        )
        self._clusters = Clusters.read(files, codec.dimensions) if files.header.clustered else None

    def candidates(self, queries: Sequence[Embedded], count: int) -> Iterator[np.ndarray]:
        """For each query, about `count` near targets. One pass over the vectors serves all the queries."""
        # Each window is coloured by its whole protein. The difference speaks of its own domain.
        each = [np.vstack([query.vectors, query.vectors[1:] - query.vectors[0]]) for query in queries]
        asked = np.concatenate(each, dtype=np.float32)
        # A target may come up once for each of its windows.
        heap = faiss.ResultHeap(len(asked), min(2 * count, int(self._starts[-1])), keep_max=True)
        for askers, rows in self._visits(asked, heap.k):
            closeness = asked[askers] @ self._codec.vectors(self._codes.vectors(rows)).T
            heap.add_result_subset(askers, closeness, rows)
        heap.finalize()
        owners = np.searchsorted(self._starts, heap.I, side="right") - 1
        cuts = np.cumsum(list(map(len, each)))[:-1]
        for targets, closeness in zip(np.split(owners, cuts), np.split(heap.D, cuts), strict=True):
            windows = len(targets) // 2
            ranked = targets.ravel()[np.argsort(-closeness[: windows + 1], axis=None, kind="stable")]
            best = without_repeats(ranked)[:count]
            yield np.union1d(best, targets[windows + 1 :, : max(count // max(windows, 1), NEAREST)])

    def _visits(self, asked: np.ndarray, fewest: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of the asked vectors, and the stored ones that they are to meet."""
        covered = 0
        if self._clusters:
            starts, members, centroids = self._clusters
            order, covered = np.argsort(-asked @ centroids.T, axis=1), len(members)
            sizes, visits = np.diff(starts)[order], np.empty(order.shape, bool)
            np.put_along_axis(
                visits, order, sizes.cumsum(axis=1) - sizes < max(READ * covered**0.5, fewest), 1
            )
            for k in np.flatnonzero(visits.any(axis=0) & (np.diff(starts) > 0)):
                yield np.flatnonzero(visits[:, k]), members[starts[k] : starts[k + 1]].astype(np.int64)
        for rows in _blocks(covered, self._starts[-1]):
            yield np.arange(len(asked)), rows
