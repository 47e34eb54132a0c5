"""A frozen encoder's states for a fixed list of sequences, on disk."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path

import numpy as np

from dedal.errors import DedalError
from dedal.model.embedding import Embedder
from dedal.runtime.caches import cache_folder
from dedal.runtime.files import atomic, fingerprint, write_json
from dedal.runtime.progress import bar
from dedal.training.batches import padded

FORMAT = 2
SEQUENCES_PER_SHARD = 128


class EmbeddingCache:
    """Maps a sequence to its float16 [residues, taps, width] states.

    Each shard is written atomically, and then the list of its sequences, so a killed run loses at most one.
    """

    def __init__(self, embed: Embedder, limit_gb: float = 0):
        self._embed, self._config, self._taps, self._limit_gb = embed, embed.config, embed.taps, limit_gb
        name = fingerprint([FORMAT, asdict(embed.config), embed.taps, embed.arithmetic])
        self._folder = cache_folder() / "embeddings" / name
        self._states: dict[str, np.ndarray] = {}
        for listing in sorted(self._folder.glob("[!.]*.json")):
            self._open(listing)

    def __getitem__(self, sequence: str) -> np.ndarray:
        """A sequence that was never added is embedded, and not kept."""
        return self._states[sequence] if sequence in self._states else self._embed(sequence)

    def padded(self, sequences: list[str], length: int) -> np.ndarray:
        return padded(self.__getitem__)(sequences, length)

    def add(self, sequences: Iterable[str]) -> None:
        wanted = list(dict.fromkeys(sequences))
        missing = [s for s in wanted if s not in self._states]
        self._check_room(wanted, missing)
        with bar(None, "Embedding", total=sum(map(len, missing)), unit="aa") as progress:
            for k in range(0, len(missing), SEQUENCES_PER_SHARD):
                shard = missing[k : k + SEQUENCES_PER_SHARD]
                listing = self._folder / f"{fingerprint(shard)}.json"
                each = []
                for states in self._embed.many(shard):
                    each.append(states.astype(np.float16))
                    progress.update(len(states))  # a large encoder takes minutes over a shard
                with atomic(listing.with_suffix(".npy")) as unfinished:
                    np.save(unfinished, np.concatenate(each))
                write_json(listing, shard)
                self._open(listing)

    def _open(self, listing: Path) -> None:
        shard = json.loads(listing.read_text())
        rows = np.asarray(np.load(listing.with_suffix(".npy"), mmap_mode="r"))
        self._states.update(zip(shard, np.split(rows, list(accumulate(map(len, shard)))[:-1]), strict=True))

    def _check_room(self, wanted: list[str], missing: list[str]) -> None:
        def gigabytes(sequences: Iterable[str]) -> float:
            return sum(map(len, sequences)) * len(self._taps) * self._config.width * 2 / 1e9

        if (size := gigabytes(wanted)) > self._limit_gb:
            raise DedalError(f"the embeddings would take {size:.1f} GB, past cache_gb = {self._limit_gb}")
        self._folder.mkdir(parents=True, exist_ok=True)
        if gigabytes(missing) > shutil.disk_usage(self._folder).free / 1e9:
            raise DedalError(
                f"{self._folder}: no room for {gigabytes(missing):.1f} GB of embeddings; set DEDAL_CACHE"
            )
