import io
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pyhmmer
import pytest
from Bio import Align, AlignIO, Phylo
from scipy import sparse

import dedal
from dedal import DedalError, Record
from dedal.bio import pairing
from dedal.bio.families import Family
from dedal.data import pfam, splits
from dedal.data.benchmarks import Case
from dedal.dp import single
from dedal.evaluation.multiple import claims, compare, scores
from dedal.multiple import chains, choosing, trees
from dedal.multiple.core import Core


@pytest.fixture(scope="module")
def family():
    held_out = (f for f in pfam.families("sample") if splits.split_of(f.clan) == "test")
    whole = min(held_out, key=lambda f: abs(len(f.sequence(min(f.rows))) - 90))
    return Family(whole.name, whole.clan, dict(list(whole.rows.items())[:8]))


@pytest.fixture(scope="module")
def records(family):
    return [Record(member, family.sequence(member)) for member in family.rows]


@pytest.fixture(scope="module")
def msa(base):
    def checked(records, **options):
        found = dedal.msa(records, model=base.scorer, **options)
        given = list(zip(found.ids, map(pairing.ungapped, found.rows), strict=True))
        assert given[-len(records) :] == list(records) and len(set(map(len, found.rows))) == 1
        return found

    return checked


def sp(family, alignment):
    return scores(family, dict(zip(alignment.ids, alignment.rows, strict=True)))[0]


def test_the_proximal_histidines_of_globins_share_a_column(msa):
    found = msa(dedal.read_fasta("tests/cases/globins.fasta"))
    histidine = found.rows[0].index("LAQSHA") + 4
    assert {row[histidine] for row in found.rows} == {"H"} and found.column_confidence[histidine] > 0.5


@pytest.mark.parametrize(
    "limits", [{}, {"MOST_MEMBERS": 4}, {"NEAR": 1, "FEWEST_DRAWN": 1, "DRAWN_IN_ALL": 0}]
)
def test_a_family_is_aligned_in_any_order_and_from_few_pairs(limits, msa, family, records, monkeypatch):
    for name, value in limits.items():
        monkeypatch.setattr(choosing, name, value)
    found, turned = msa(records), msa(records[::-1])
    assert sp(family, found) > 0.85 and not found.strangers
    assert turned.rows[::-1] == found.rows and turned.tree == found.tree


def test_fragments_flanks_copies_repeats_and_a_stranger(msa, family, records, proteins):
    own, plain = records[0].sequence, msa(records)
    stranger = Record("stranger", dedal.read_fasta("examples/hemoglobin.fasta")[0].sequence)
    odd = {"copy": own, "fragment": own[20:50], "flanked": stranger.sequence[::-1] + own, "twice": own * 2}
    found = msa([*records, *map(Record._make, odd.items())])
    rows = dict(zip(found.ids, found.rows, strict=True))
    assert rows["copy"] == found.rows[0] and sp(family, found) > sp(family, plain) - 0.03
    for name, count in ("fragment", 30), ("flanked", len(own)), ("twice", len(own)):
        pairs = pairing.aligned_pairs(found.rows[0], rows[name])
        assert sum(own[i] == odd[name][j] for i, j in pairs) >= 0.95 * count, name
    spoilt = msa([*records, stranger])
    assert spoilt.strangers == ("stranger",) and "stranger" in repr(spoilt).splitlines()[1]
    assert sp(family, spoilt) == pytest.approx(sp(family, plain), abs=0.01)


def test_an_added_fragments_flank_is_not_strewn_over_the_columns(msa, records, tmp_path):
    (tmp_path / "held").write_text(msa(records).format())
    flank = dedal.read_fasta("examples/hemoglobin.fasta")[0].sequence
    found = msa([Record("fused", records[0].sequence[:35] + flank)], add_to=tmp_path / "held")
    assert 30 <= (found.letters[-1, found.matched] != ord("-")).sum() < 45


def test_an_added_near_copy_is_no_surer_than_its_original(base, records):
    first = Core.aligned(base.scorer, [base.scorer.prepare(r.sequence) for r in records[:3]])
    original = first.placed[0]._replace(support=first.placed[0].support / 2)
    added = Core(base.scorer, first.members[:1], [original], first.width).add(first.members[0])
    assert added.support.mean() > 0.3 and (added.support <= original.support + 1e-6).all()


def test_one_two_and_tiny_sequences(msa, records, base):
    one, two = msa(records[:1]), msa(records[:2])
    assert one.rows == [records[0].sequence] and one.matched.all() and one.tree.endswith(":0);\n")
    assert pairing.f1(pairing.aligned_pairs(*two.rows), base.align(*records[:2]).pairs) > 0.9
    assert len(set(msa([Record("a", records[0].sequence), Record("b", records[0].sequence)]).rows)) == 1
    msa([Record("a", "M"), Record("b", "WK"), Record("c", "XXXX")])
    assert dedal.msa(["MKTWYCH", "MKTYCH"], model="BLOSUM62").rows == ["MKTWYCH", "MKT-YCH"]


def test_other_programs_read_every_format(msa, records):
    ids = ["#one", "a (b):c's", "same", "same", "same_2"]
    found = msa([Record(name, r.sequence) for name, r in zip(ids, records, strict=False)])
    for kind in "fasta", "clustal", "stockholm":
        read = AlignIO.read(io.StringIO(found.format(kind)), kind)
        assert [str(row.seq).upper() for row in read] == found.rows
    assert len(Align.read(io.StringIO(found.format("stockholm")), "stockholm")) == 5
    amino = pyhmmer.easel.Alphabet.amino()
    for kind, theirs in {
        "fasta": "afa",
        "a3m": "a2m",
        "clustal": "clustal",
        "stockholm": "stockholm",
    }.items():
        with pyhmmer.easel.MSAFile(
            io.BytesIO(found.format(kind).encode()), theirs, digital=True, alphabet=amino
        ) as file:
            read = file.read()
        read.name = "family"
        hmm, *_ = pyhmmer.plan7.Builder(amino).build_msa(read, pyhmmer.plan7.Background(amino))
        assert hmm.nseq == 5 and hmm.M > 60
    leaves = {leaf.name for leaf in Phylo.read(io.StringIO(found.tree), "newick").get_terminals()}
    assert leaves == {"_#one", "a_(b):c's", "same", "same_2", "same_3"}
    assert [str(row.seq) for row in found.to_biopython()] == found.rows


def test_trimming_keeps_the_sure_columns(msa, records):
    found = msa(records)
    kept = found.trimmed(0.9)
    assert 0 < len(kept.rows[0]) == (found.column_confidence >= 0.9).sum() < len(found.rows[0])
    assert found.trimmed(0).rows == found.rows


@pytest.mark.parametrize("kind", ["fasta", "a3m", "stockholm"])
def test_adding_leaves_the_columns_as_they_are(kind, msa, family, records, tmp_path):
    first = msa(records[:5])
    (tmp_path / "held").write_text(first.format(kind))
    inserted = Record("inserted", records[0].sequence[:40] + "WWPWW" + records[0].sequence[40:])
    found = msa([*records[5:], inserted], add_to=tmp_path / "held")
    assert sp(family, found) > 0.85 and "WWPWW" in found.rows[-1]
    old, new = (a.letters[:5, a.matched & (a.letters[:5] != 45).any(axis=0)] for a in (first, found))
    assert np.array_equal(first.letters if kind == "fasta" else old, new)


def test_the_heaviest_chain_earns_what_the_full_table_does():
    rng = np.random.default_rng(0)
    for density in np.linspace(0, 1, 60):
        cells = sparse.random_array(tuple(rng.integers(1, 20, 2)), density=density, rng=rng, dtype="f")
        i, j = pairing.to_pairs(chains.heaviest(cells)).T
        best = single.score(cells.toarray()[None], 0.0, 0.0)
        assert (np.diff(j) > 0).all() and cells.toarray()[i, j].sum() == pytest.approx(best, abs=1e-5)


def test_a_lone_outlier_is_in_the_core_and_each_member_has_few_pairs(monkeypatch):
    rng = np.random.default_rng(0)
    own, other = rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), (2, 80))
    alike = ["".join(np.where(rng.random(80) < 0.1, "A", own)) for _ in range(200)]
    assert choosing.compared(alike[:20]).sum() == 20 * 19 and choosing.compared(alike).sum() <= 200 * 30
    monkeypatch.setattr(choosing, "MOST_MEMBERS", 4)
    assert "".join(other) in choosing.varied([*alike, "".join(other)])


def test_a_residue_is_right_by_the_share_of_its_column():
    made = dedal.msa(["MKW", "MKW", "MKW"], model="BLOSUM62")
    reference = Family("f", "f", {"a": "MK-W", "b": "MK-W", "c": "M-KW"})
    assert claims(reference, made).right.tolist() == [1, 0.5, 1, 1, 0.5, 1, 1, 0, 1]


def test_a_killed_benchmark_goes_on_from_the_family_that_it_had_reached(tmp_path):
    cases, asked = [Case.of("set", Family(s, s, {"a": s, "b": s})) for s in ("MK", "WW")], []

    def tool(sequences):
        asked.append(sequences[0])
        if len(asked) == 2:
            raise KeyboardInterrupt
        return sequences

    with pytest.raises(KeyboardInterrupt):
        compare(cases, {"tool": tool}, tmp_path / "kept")
    assert compare(cases, {"tool": tool}, tmp_path / "kept")[0].TC.tolist() == [1, 1]
    assert asked == ["MK", "WW", "WW"]


def test_distances_follow_the_substitutions_made():
    rng = np.random.default_rng(0)
    alphabet = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
    rows = [rng.choice(alphabet, 900)]
    for _ in range(4):
        rows.append(np.where(rng.random(900) < 0.4, rng.choice(alphabet, 900), rows[-1]))
    found = dict(zip(combinations(range(5), 2), trees.distances(np.array(rows)), strict=True))
    assert 0 < found[0, 1] < found[0, 2] < found[0, 3] < found[0, 4] and (rows[0] == rows[3]).mean() < 0.3


def test_sp_and_tc_count_only_upper_case():
    reference = Family("f", "f", {"a": "MKTw", "b": "MK-w", "c": "MKTw"})
    assert scores(reference, {"a": "MKTW-", "b": "M-K-W", "c": "MKTW-"}) == (5 / 7, 2 / 3)


def test_limits_and_the_command(records, tmp_path):
    for sequences, cause in (
        ([], "1 to 20,000"),
        (["MK"] * 20_001, "not 20,001"),
        (["MKL" * 1700], "limit of 5,000"),
    ):
        with pytest.raises(DedalError, match=cause):
            dedal.msa(sequences)
    text = "".join(f">{name}\n{sequence}\n" for name, sequence in records)
    command = [
        Path(sys.executable).with_name("dedal"),
        "msa",
        "-",
        "--model",
        "BLOSUM62",
        "--tree",
        tmp_path / "t",
    ]
    expected = dedal.msa(records, model="BLOSUM62")
    assert subprocess.check_output(command, input=text, text=True) == expected.format()
    assert (tmp_path / "t").read_text() == expected.tree


def test_a_relative_is_nearest_even_if_it_shares_no_word(proteins):
    members = [protein[:90] for protein in proteins]
    remote = "".join(letter if k % 3 else "X" for k, letter in enumerate(members[3]))
    assert choosing.by_nearness(remote, members)[0] == 3
