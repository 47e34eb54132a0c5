"""Making an index, adding to it and repairing it. Each goes on from where a killed run stopped."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import BinaryIO

import jax
import numpy as np
from filelock import FileLock, Timeout

from dedal.bio.sequences import MAX_LENGTH, Record
from dedal.errors import DedalError
from dedal.pairwise.scorers import LearnedScorer
from dedal.runtime import hosts
from dedal.runtime.progress import bar
from dedal.runtime.threads import THREADS, in_order
from dedal.search import prefilter, storage
from dedal.search.codes import Codec, Codes
from dedal.search.sequences import Sequences, parsed, write
from dedal.search.storage import HEADER, KINDS, NO_SEQUENCES, STARTS, TEXT, Header, Snapshot

PART = 2**15  # residues; the hosts take parts in turn
LOCK, REPAIRED = ".lock", ".repaired"


def build(
    folder: Path, records: Iterable[Record], scorer: LearnedScorer, name: str, how: str, progress: bool = True
) -> None:
    """`how` is "extend" if `records` begin with those held, "append" if they are others, or "rebuild"."""
    codec = Codec.of(scorer.model)
    with ExitStack() as stack:
        with hosts.together():
            if hosts.is_first():
                _lock(folder, stack)
                if not (folder / HEADER).exists():
                    Header(name, scorer.id, codec.id).write(folder)
                _store(folder, records, how)
        held = Header.read(folder)
        wanted = replace(held, model=name, model_id=scorer.id, codec=codec.id, embedded=held.stored)
        sequences = Snapshot(folder, held).sequences()
        with hosts.together():
            _embed(folder, sequences, wanted, scorer, codec, progress)
        with hosts.together():
            if hosts.is_first():
                wanted = prefilter.clustered(Snapshot(folder, wanted), sequences, codec)
                wanted.write(folder)
                _tidy(folder, wanted)


def _lock(folder: Path, stack: ExitStack) -> None:
    others = folder.exists() and (folder.is_file() or any(folder.glob("[!.]*")))
    if others and not (folder / HEADER).exists():
        raise DedalError(f"{folder}: it is there already, and is not an index; name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        stack.enter_context(FileLock(folder / LOCK).acquire(timeout=0))
    except Timeout as error:
        raise DedalError(f"{folder}: another process is building this index") from error


def _tidy(folder: Path, header: Header) -> None:
    shutil.rmtree(folder / "finished parts", ignore_errors=True)  # of an earlier format
    for kind in *KINDS, "clusters":
        for path in folder.glob(f"{'[0-9a-f]' * 12}*.{kind}"):
            if path.name not in (*header.files, header.clusters):
                path.unlink()


def _store(folder: Path, records: Iterable[Record], how: str) -> None:
    """The new sequences count only once all have been read, so bad input leaves the index as it was."""
    header, rest = Header.read(folder), iter(records)
    try:
        held = Snapshot(folder, header).sequences()
    except DedalError as error:
        if not _repaired(folder, header, rest if how == "extend" else _lines(folder / TEXT)):
            raise DedalError(
                f"{folder / TEXT}: damaged. Run `dedal index` with exactly the records that it held, "
                "or index them into a new folder"
            ) from error
        held = Snapshot(folder, header).sequences()
    else:
        if how == "extend":
            _check_same(held, rest, folder)
    count = len(held) + _write(folder, held, _others(held, rest) if how == "append" else rest)
    if not count:
        raise DedalError(f"{folder}: there are no sequences to index")
    grown = replace(header, stored=count, checksums={})
    replace(grown, checksums=header.checksums | storage.checksums(Snapshot(folder, grown).sequences())).write(
        folder
    )


def _write(folder: Path, held: Sequences, records: Iterable[Record]) -> int:
    ends = [int(starts[-1]) for starts in held.starts]
    with ExitStack() as stack:
        text = stack.enter_context(_opened(folder / TEXT, ends[0]))
        starts = [stack.enter_context(_opened(folder / name, 8 * len(held))) for name in STARTS]
        for file, end in zip(starts, ends, strict=True):
            file.write(end.to_bytes(8, "little"))
        return write(records, ends, text, *starts)


def _repaired(folder: Path, header: Header, records: Iterator[Record]) -> bool:
    """Writes the sequences again, if the first of `records` are exactly those that were stored."""
    place, unchecked = folder / REPAIRED, replace(header, checksums={})
    place.mkdir(exist_ok=True)
    try:
        if _write(place, NO_SEQUENCES, islice(records, header.stored)) != header.stored:
            return False
        written = storage.checksums(Snapshot(place, unchecked).sequences())
        if not written.items() <= header.checksums.items():
            return False
        for name in TEXT, *STARTS:
            (place / name).replace(folder / name)
        return True
    finally:
        shutil.rmtree(place)


def _lines(path: Path) -> Iterator[Record]:
    if path.exists():
        with path.open("rb") as file:
            yield from map(parsed, file)


def _check_same(held: Sequences, records: Iterator[Record], folder: Path) -> None:
    for number, record in enumerate(held, 1):
        if next(records, None) != record:
            raise DedalError(
                f"{folder}: it holds other sequences, from record {number} ({record.id!r}) on; "
                "add these to them with --append, or name a new folder"
            )


def _others(held: Sequences, records: Iterable[Record]) -> Iterator[Record]:
    known = {hash(record): k for k, record in enumerate(held)}
    return (record for record in records if hash(record) not in known or held[known[hash(record)]] != record)


def _embed(
    folder: Path, sequences: Sequences, wanted: Header, scorer: LearnedScorer, codec: Codec, progress: bool
) -> None:
    """Whatever fails its checksum. Each has its own range of the files, so hosts write side by side."""
    paths, (rank, count), devices = (
        [folder / name for name in wanted.files],
        hosts.place(),
        jax.local_devices(),
    )
    scorers, parts = [scorer, *map(scorer.on, devices[1:])], sequences.residue_starts[:-1] // PART
    starts = [
        sequences.residue_starts * codec.residue_bytes,
        sequences.vector_starts * codec.vector_bytes,
        np.arange(len(sequences) + 1) * 4,
    ]

    def is_sound(k: int, files: list[BinaryIO]) -> bool:
        found = []
        for file, offsets in zip(files, starts, strict=True):
            file.seek(offsets[k])
            found.append(np.frombuffer(file.read(offsets[k + 1] - offsets[k]), np.uint8))
        return found[2].tobytes() == checksum(k, Codes(found[0], found[1]))

    def checksum(k: int, codes: Codes) -> bytes:
        return codes.checksum(sequences.residues(k)).to_bytes(4, "little")

    def encode(k: int) -> tuple[bytes, ...]:
        codes = codec.encode(scorers[k % len(scorers)].prepare(sequences[k].sequence))
        return codes.residues.tobytes(), codes.vectors.tobytes(), checksum(k, codes)

    with ExitStack() as stack:
        files = [stack.enter_context(_opened(path)) for path in paths]
        own = np.flatnonzero(parts % count == rank)
        missing = own[[not is_sound(k, files) for k in own.tolist()]]
    encoded = in_order(
        encode, missing, lambda k: sequences.lengths(k) / MAX_LENGTH, max(THREADS, len(devices))
    )
    total = int(sequences.lengths(missing).sum())
    with bar(None, "Indexing", total=total, unit="aa", unit_scale=True, disable=not progress) as shown:
        for _, part in groupby(missing, parts.__getitem__):
            with ExitStack() as stack:
                files = [stack.enter_context(_opened(path)) for path in paths]
                for k in part:
                    for file, offsets, data in zip(files, starts, next(encoded), strict=True):
                        file.seek(offsets[k])
                        file.write(data)
                    shown.update(int(sequences.lengths(k)))


@contextmanager
def _opened(path: Path, offset: int = 0) -> Iterator[BinaryIO]:
    """For writing from `offset` on. What is written has reached the disk when the block ends."""
    try:
        path.touch()
        with path.open("r+b") as file:
            file.seek(offset)
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise DedalError(
            f"{path.parent}: cannot be written: {error.strerror}; run this again to go on"
        ) from error
