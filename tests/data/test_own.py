from itertools import islice

import pytest

from dedal import DedalError
from dedal.bio.families import Family
from dedal.data import own, pfam
from dedal.data.examples import MAX_LENGTH

FAMILIES = list(islice(pfam.families("sample"), 8))
ROWS = {"a": "MKT-WYC", "b": "MRTAWYC", "c": "M-T-WFC"}


@pytest.mark.parametrize(
    "text",
    [
        "CLUSTAL W (1.83)\r\n\r\na MKT- 3\r\nb MRTA 4\r\nc M-T- 2\r\n  * *\r\n\r\na WYC\r\nb WYC\r\nc WFC",
        "MUSCLE (3.8) multiple sequence alignment\n\na mkt-wyc\nb mrtawyc\nc m-t-wfc\n",
        ">ss_conf\n998877\n>a\nMKTWYC\n>b\nMRTaWYC\n>copy\nMKTWYC\n>c\nM-TWFC\n",
    ],
)
def test_every_format_gives_the_same_pairs(text, tmp_path):
    (tmp_path / "x").write_text(text)
    (family,), expected = own.read(tmp_path / "x"), Family("", "", ROWS)
    assert [r.pairs.tolist() for r in family.references()] == [
        r.pairs.tolist() for r in expected.references()
    ]


@pytest.mark.parametrize("members", [2, 4, 16])
def test_no_held_out_sequence_is_trained_on(members):
    families = [Family(f.name, f.clan, dict(islice(f.rows.items(), members))) for f in FAMILIES]
    division = own.divide(families, "")
    trained = "|".join({s for e in division.training for s in (e.x, e.y)})
    assert not any(s in trained for r in division.test for s in (r.query, r.target))
    assert (division.counts.training + division.counts.test == members).all()


def test_one_long_family_is_trained_on_in_stretches_and_tested_whole():
    family = Family("long", "long", {name: row * 12 for name, row in FAMILIES[0].rows.items()})
    division = own.divide([family], "")
    assert max(len(e.y) for e in division.training) <= MAX_LENGTH < min(len(r.query) for r in division.test)
    same = [e.x[i] == e.y[j] for e in division.training for i, j in e.pairs]
    expected = [r.query[i] == r.target[j] for r in family.references() for i, j in r.pairs]
    assert sum(same) / len(same) == pytest.approx(sum(expected) / len(expected), abs=0.05)


def test_too_few_sequences_are_refused_by_name():
    with pytest.raises(DedalError, match=r"mine\.sto: too few"):
        own.divide([Family("x", "x", ROWS)], "mine.sto")
