import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from dedal import Database, DedalError, Record, read_fasta
from dedal.model import profile
from dedal.search import database, scanning


@pytest.fixture
def embedded(small, tmp_path, monkeypatch):
    """Each target that is embedded, from an empty cache, by a search that soon gives up."""
    seen, prepare = [], small.prepare

    def counting(sequence, with_profile=False):
        seen.extend([] if with_profile else [sequence])
        return prepare(sequence, with_profile)

    monkeypatch.setenv("DEDAL_CACHE", str(tmp_path))
    monkeypatch.setattr(small, "prepare", counting)
    monkeypatch.setattr(database, "ROUND", 600)
    monkeypatch.setattr(database, "PATIENCE", 600)
    return seen


def test_it_gives_an_indexs_hits_and_embeds_few_targets_once(index, benchmark, small, embedded):
    queries = benchmark.queries[:3]
    found = [hits.blast() for hits in Database(benchmark.targets, model=small).search(queries, evalue=1e-3)]
    assert len(set(embedded)) == len(embedded) < len(benchmark.targets) / 2
    embedded.clear()
    again = Database(benchmark.targets[::-1], model=small).search(queries, evalue=1e-3)
    assert [hits.blast() for hits in again] == found and not embedded
    assert found == [hits.blast() for hits in index.search(queries, evalue=1e-3)] and all(found)


def test_a_damaged_or_unwritable_cache_changes_nothing(benchmark, small, embedded, tmp_path, monkeypatch):
    def found():
        return repr(list(Database(benchmark.targets[:3], model=small).search(benchmark.targets[0])))

    expected, (path,) = found(), tmp_path.glob("targets/*")
    with closing(sqlite3.connect(path)) as cache, cache:
        cache.execute("UPDATE codes SET residues = zeroblob(length(residues))")
    assert found() == expected and len(embedded) == 6
    path.write_bytes(b"not a database" * 99)
    assert found() == found() == expected and len(embedded) == 9
    monkeypatch.setenv("DEDAL_CACHE", str(path))
    assert found() == expected


def test_peptides_collagens_and_each_domain_are_found(benchmark, small, embedded):
    collagen, known = "GPPGAPGERGPPGPKGDPGPPGSPGPAGPPGEPGKP", benchmark.targets
    crowd = [Record(f"copy{k}", known[0].sequence[: -1 - k]) for k in range(30)]
    targets = Database([*crowd, *known, ("collagen", collagen)], model=small)
    queries = [known[50].sequence[30:41], collagen, known[0].sequence + known[60].sequence]
    peptide, plain, both = ({a.target.id for a in hits} for hits in targets.search(queries, max_hits=20))
    assert known[50].id in peptide and "collagen" in plain
    assert known[60].id in both and any(name.startswith("copy") for name in both)


def test_the_learned_profile_tells_a_remote_relative_better_than_blosum62(benchmark, small):
    sequences = Database(["examples/leghemoglobin.fasta", *benchmark.targets], model=small).sequences
    x = small.prepare(read_fasta("examples/hemoglobin.fasta")[0].sequence, with_profile=True)

    def lead(own):
        globin, *others = scanning.second_pass(own, sequences, np.arange(len(sequences)))
        return (globin - np.mean(others)) / np.std(others)

    assert lead(x.profile) > 1.5 * lead(profile.classical(x.letters)) > 0


def test_the_command_takes_a_file_or_a_pipe(tmp_path):
    command = [Path(sys.executable).with_name("dedal"), "search", "--model", "small"]
    text = Path("examples/hemoglobin.fasta").read_text() + Path("examples/leghemoglobin.fasta").read_text()
    (tmp_path / "both.fa").write_text(text)
    piped = subprocess.check_output([*command, "-", "-"], input=text, text=True)
    assert piped == "".join(h.blast() for h in Database(tmp_path / "both.fa", model="small").search(text))
    assert piped.count("\n") == 4


def test_bad_databases_are_refused(tmp_path):
    (tmp_path / "db.fa").write_text(">gene\nACGTACGTTTGA\n")
    with pytest.raises(DedalError, match=r"db\.fa, record 1 \('gene'\)"):
        Database(tmp_path / "db.fa")
    with pytest.raises(DedalError, match="no sequences"):
        Database(tmp_path / "db.fa", skip_invalid=True)
    with pytest.raises(DedalError, match="not trained to search"):
        Database(["MKT"], model="BLOSUM62").search("MKT")
