import json
import os
import resource
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from dedal import DedalError, Index
from dedal.pairwise.scorers import LearnedScorer
from dedal.search import building, database, prefilter

DEDAL = str(Path(sys.executable).with_name("dedal"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def fasta(path, records):
    path.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in records))
    return path


@pytest.fixture
def some(benchmark):
    return benchmark.targets[:24:2]


@pytest.fixture
def whole(some, small, tmp_path):
    return Index.build(some, tmp_path / "whole", model=small).folder


def test_it_is_small_and_keeps_its_sequences(index, benchmark):
    assert list(index.sequences) == benchmark.targets
    residues = sum(len(t.sequence) for t in benchmark.targets)
    assert sum(map(len, contents(index.folder).values())) <= 16 * residues


def test_growing_and_appending_give_the_index_of_the_whole(some, small, whole, tmp_path):
    folder = Index.build(some[:4], tmp_path / "grown", model=small).folder
    Index.build(some[:8], folder, model=small)
    with pytest.raises(DedalError, match=r"other sequences, from record 1 .*--append"):
        Index.build(some[8:], folder, model=small)
    for _ in range(2):
        Index.build(some[6:], folder, model=small, append=True)
        assert contents(folder) == contents(whole)


def test_bad_input_leaves_an_index_as_it_was(some, small, whole, tmp_path):
    path = fasta(tmp_path / "more.fa", [*some, ("fine", "MKTWY"), ("gene", "ACGTACGTTTGA")])
    with pytest.raises(DedalError, match=r"more\.fa, record 14 \('gene'\)"):
        Index.build(path, whole, model=small)
    assert list(Index(whole).sequences) == some
    assert Index.build([*some, ("other", "WW")], whole, model=small).sequences[12] == ("other", "WW")


def test_an_interrupted_build_is_refused_and_then_resumes(some, small, whole, tmp_path, monkeypatch):
    prepare, seen, folder = small.prepare, [], tmp_path / "stopped"

    def stopping(sequence):
        if sequence == some[9].sequence:
            raise KeyboardInterrupt
        return prepare(sequence)

    monkeypatch.setattr(building, "PART", 300)
    monkeypatch.setattr(small, "prepare", stopping)
    with pytest.raises(KeyboardInterrupt):
        Index.build(some, folder, model=small)
    with pytest.raises(DedalError, match="unfinished"):
        Index(folder)
    monkeypatch.setattr(small, "prepare", lambda sequence: seen.append(sequence) or prepare(sequence))
    Index.build(some, folder, model=small)
    assert contents(folder) == contents(whole) and some[0].sequence not in seen


def test_after_a_full_disk_what_is_missing_is_embedded_again(some, small, whole, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "PART", 300)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8_000, limits[1]))
    try:
        with pytest.raises(DedalError, match=r"full: cannot be written.*run this again"):
            Index.build(some, tmp_path / "full", model=small)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (tmp_path / "full" / Index(whole).header.files[0]).unlink()
    assert contents(Index.build(some, tmp_path / "full", model=small).folder) == contents(whole)


def test_any_truncated_or_missing_file_is_refused_and_its_remedy_works(some, small, whole, tmp_path):
    sound = contents(whole)
    assert len(sound) == 8
    for name in sound.keys() - {"index.json"}:
        for spoil in (lambda path: path.write_bytes(path.read_bytes()[:-5]), Path.unlink):
            spoil(whole / name)
            with pytest.raises(DedalError, match=f"{name}: truncated") as refusal:
                Index(whole, model=small).search(some)
            follow(refusal.value, some, whole, small)
            assert contents(whole) == sound


def follow(refusal, records, folder, model):
    if "dedal reindex" in str(refusal):
        Index.rebuild(folder, model=model)
    else:
        assert "`dedal index` again" in str(refusal)
        Index.build(records, folder, model=model)


def test_a_flipped_bit_is_refused_in_one_line_or_changes_nothing(some, small, tmp_path, monkeypatch):
    monkeypatch.setattr(small, "prepare", cache(small.prepare))
    monkeypatch.setattr(prefilter, "FEWEST_CLUSTERED", 1)
    monkeypatch.setattr(database, "CANDIDATES", 2)
    monkeypatch.setattr(prefilter, "NEAREST", 1)
    folder = Index.build(some, tmp_path / "index", model=small).folder

    def found():
        return [hits.blast() for hits in Index(folder, model=small).search(some[:2], max_hits=2)]

    sound, expected, rng, harmless = contents(folder), found(), np.random.default_rng(0), set()
    assert len(sound) == 9
    for name, data in sound.items():
        for bit in rng.integers(8 * len(data), size=40 if name == "index.json" else 6):
            flipped = bytearray(data)
            flipped[bit // 8] ^= 1 << bit % 8
            (folder / name).write_bytes(flipped)
            try:
                assert found() == expected
                harmless.add(name.split(".")[-1])
                Index.rebuild(folder, model=small)
            except DedalError as refusal:
                assert "damaged" in str(refusal) and "\n" not in str(refusal)
                if name == "index.json":
                    (folder / name).write_bytes(data)
                else:
                    follow(refusal, some, folder, small)
            assert contents(folder) == sound
    assert "residues" in harmless and harmless <= {"residues", "checksums", "json"}  # not all is read


def test_damaged_text_is_replaced_only_by_the_same_records(some, small, whole):
    text = whole / "sequences.tsv"
    text.write_bytes(text.read_bytes().replace(b"L", b"M", 1))
    before = contents(whole)
    for records in some[:-1], some[::-1], ():
        with pytest.raises(DedalError, match=r"sequences\.tsv: damaged"):
            Index.build(records, whole, model=small)
        assert contents(whole) == before


def test_it_can_be_searched_during_an_append_and_after_a_killed_one(
    some, small, tmp_path, monkeypatch, capsys
):
    folder = Index.build(some[:6], tmp_path / "index", model=small).folder
    expected, other = repr(list(Index(folder, model=small).search(some[:2]))), small.on(None)

    def searching(sequence):
        assert repr(list(Index(folder, model=other).search(some[:2]))) == expected
        raise KeyboardInterrupt

    monkeypatch.setattr(small, "prepare", searching)
    with pytest.raises(KeyboardInterrupt):
        Index.build(some[6:7], folder, model=small, append=True)
    assert repr(list(Index(folder, model=other).search(some[:2]))) == expected
    assert "only its first 6 of 7" in capsys.readouterr().err
    assert len(Index.rebuild(folder, model=other)) == 7


def test_another_model_is_refused_and_rebuilds_it_in_place(some, small, whole, tmp_path):
    later = LearnedScorer(small.model.with_classifier([1, 1, 0]), states=small.states)
    with pytest.raises(DedalError, match=f"built by the model {small.id}.*dedal reindex"):
        Index(whole, model=later).search(["MKT"])
    Index.rebuild(whole, model=later)
    assert contents(whole) == contents(Index.build(some, tmp_path / "fresh", model=later).folder)


def test_other_folders_versions_models_and_builders_are_refused(some, small, whole, tmp_path):
    for place in tmp_path, fasta(tmp_path / "db.fa", some):
        with pytest.raises(DedalError, match="is not an index"):
            Index.build(some, place, model=small)
    with pytest.raises(DedalError, match="not trained to search"):
        Index.build(some, tmp_path / "new", model="BLOSUM62")
    with FileLock(whole / building.LOCK), pytest.raises(DedalError, match="another process"):
        Index.build(some, whole, model=small)
    (whole / "index.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(DedalError, match="needs a newer"):
        Index(whole)


def test_the_commands_on_two_hosts_of_two_devices(some, small, whole, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    script = "from dedal import cli; from dedal.search import building; building.PART = 300; cli.main()"
    command = [sys.executable, "-c", script, "index", fasta(tmp_path / "db.fa", some), tmp_path / "shared"]
    settings = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "GLOO_SOCKET_IFNAME": "lo"}
    started = [
        subprocess.Popen([*command, "--model", "small", "--hosts", f"{address},2,{rank}"], env=settings)
        for rank in range(2)
    ]
    assert [host.wait(600) for host in started] == [0, 0]
    out = subprocess.check_output([DEDAL, "search", tmp_path / "db.fa", tmp_path / "shared"], text=True)
    assert out == "".join(hits.blast() for hits in Index(whole, model=small).search(some)) != ""


def test_hosts_outside_a_cluster_are_refused():
    for setting, cause in ("auto", "no Slurm job"), ("127.0.0.1:1,2,2", "ranks from 0"):
        done = subprocess.run(
            [DEDAL, "index", "a.fa", "b", "--hosts", setting], capture_output=True, text=True
        )
        assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1


def test_an_open_index_outlives_a_rebuild(some, small, whole):
    opened = Index(whole, model=small)
    Index.rebuild(whole, model=LearnedScorer(small.model.with_classifier([1, 1, 0]), states=small.states))
    assert next(opened.search(some[:1]))[0].target == some[0]
