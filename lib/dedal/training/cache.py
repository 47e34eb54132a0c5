"""A frozen encoder's states for a fixed list of sequences, on disk."""

import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from itertools import accumulate

import haiku as hk
import numpy as np

from dedal.errors import DedalError
from dedal.files import atomic, cache_folder, fingerprint
from dedal.model.config import EncoderConfig
from dedal.model.embedding import embed
from dedal.progress import bar

FORMAT = 1
SEQUENCES_PER_SHARD = 128


class EmbeddingCache:
    """Maps a sequence to its float16 [residues, taps, width] states.

    Each shard is named by its sequences and written atomically, so a killed run loses at most one.
    """

    def __init__(self, config: EncoderConfig, params: hk.Params, taps: tuple[int, ...], limit_gb: float):
        self._config, self._params, self._taps, self._limit_gb = config, params, taps, limit_gb
        self._folder = cache_folder() / "embeddings" / fingerprint([FORMAT, asdict(config), taps])
        self._states: dict[str, np.ndarray] = {}

    def __getitem__(self, sequence: str) -> np.ndarray:
        return self._states[sequence]

    def padded(self, sequences: list[str], length: int) -> np.ndarray:
        batch = np.zeros((len(sequences), length, len(self._taps), self._config.width), np.float16)
        for row, sequence in zip(batch, sequences, strict=True):
            row[: len(sequence)] = self[sequence]
        return batch

    def add(self, sequences: Iterable[str]) -> None:
        new = [s for s in dict.fromkeys(sequences) if s not in self._states]
        shards = [new[k : k + SEQUENCES_PER_SHARD] for k in range(0, len(new), SEQUENCES_PER_SHARD)]
        paths = [self._folder / f"{fingerprint(shard)}.npy" for shard in shards]
        missing = [s for shard, path in zip(shards, paths, strict=True) if not path.exists() for s in shard]
        self._check_room(new, missing)
        with bar(None, "Embedding", total=sum(map(len, missing)), unit="aa") as progress:
            for shard, path in zip(shards, paths, strict=True):
                if not path.exists():
                    with ThreadPoolExecutor(2) as pool:  # one sequence at a time leaves the cores partly idle
                        states = list(pool.map(partial(embed, self._config, self._params, self._taps), shard))
                    with atomic(path) as unfinished:
                        np.save(unfinished, np.concatenate(states, dtype=np.float16))
                    progress.update(sum(map(len, shard)))
                rows = np.asarray(np.load(path, mmap_mode="r"))
                ends = list(accumulate(map(len, shard)))
                self._states.update(zip(shard, np.split(rows, ends[:-1]), strict=True))

    def _check_room(self, new: list[str], missing: list[str]) -> None:
        def gigabytes(sequences: Iterable[str]) -> float:
            return sum(map(len, sequences)) * len(self._taps) * self._config.width * 2 / 1e9

        if (size := gigabytes([*self._states, *new])) > self._limit_gb:
            raise DedalError(f"the embeddings would take {size:.1f} GB, past cache_gb = {self._limit_gb}")
        self._folder.mkdir(parents=True, exist_ok=True)
        if gigabytes(missing) > shutil.disk_usage(self._folder).free / 1e9:
            raise DedalError(
                f"{self._folder}: no room for {gigabytes(missing):.1f} GB of embeddings; set DEDAL_CACHE"
            )
