import json
from itertools import islice

import pyhmmer
import pytest

from dedal.data import benchmarks, leaks, pfam, splits


@pytest.fixture
def families():
    """Four unrelated ones."""
    return list(islice({family.clan: family for family in pfam.families("sample")}.values(), 4))


def members(family):
    return [family.sequence(member) for member in family.rows]


def test_the_split_rule():
    # crc32 of these names ends in 2, 4, 9 and 0.
    assert [splits.split_of(name) for name in ["a.19", "a.12", "a.1", "a.5"]] == [
        "train",
        "validation",
        "test",
        "test",
    ]


def test_the_filter_finds_relatives_only_and_remembers(families, monkeypatch):
    held_out, candidates = members(families[0])[:4], [s for f in families for s in members(f)[4:]]
    found = leaks.found_from(held_out, candidates)
    assert found and found <= set(members(families[0]))
    monkeypatch.setattr(pyhmmer.hmmer, "phmmer", None)
    assert leaks.found_from(held_out, candidates[::-1]) == found


def test_one_leaking_member_drops_its_family(families, monkeypatch):
    monkeypatch.setattr(benchmarks, "available", lambda: True)
    monkeypatch.setattr(benchmarks, "sequences", lambda: members(families[0])[:1])
    monkeypatch.setattr(splits, "_held_out_scop", lambda: members(families[1])[:1])
    assert splits._screen_families("pfam", families) == families[2:]


def test_without_the_benchmarks_only_cleared_families_pass(families, monkeypatch, tmp_path):
    (tmp_path / "cleared.json").write_text(json.dumps({"pfam": [family.name for family in families[1:]]}))
    monkeypatch.setattr(splits, "CLEARED", tmp_path / "cleared.json")
    monkeypatch.setattr(splits, "_held_out_scop", lambda: members(families[1])[:1])
    assert splits._screen_families("pfam", families) == families[2:]
