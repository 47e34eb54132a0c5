import gzip
import io
import tarfile

import pytest
from pyhmmer.easel import MSAFile

from dedal import DedalError
from dedal.bio.families import read_families
from dedal.data import homstrad, manifests, pfam, scop

SEED = "# STOCKHOLM 1.0\n#=GF ID toy\n#=GF AC PF1.7\n#=GF RA Müller\n#=GF CL CL9\n"
SEED += "a/1-5 MKt.\nb/2-6 -Rsq\n\na/1-5 WY\nb/2-6 FY\n#=GC RF xx\n//\n"


def test_stockholm_pairs_skip_gaps_and_inserts(tmp_path):
    (tmp_path / "seed").write_bytes(SEED.encode("latin-1"))  # as Pfam's is
    (family,) = read_families(tmp_path / "seed")
    (reference,) = family.references()
    assert (family.name, family.clan, reference.query, reference.target) == ("PF1", "CL9", "MKTWY", "RSQFY")
    assert reference.pairs.tolist() == [[1, 0], [3, 3], [4, 4]]


@pytest.mark.parametrize(
    ("text", "message"), [(SEED[:-3], "cut short"), (SEED.replace("FY", "F"), "differ in length")]
)
def test_broken_stockholm(tmp_path, text, message):
    (tmp_path / "seed").write_text(text, encoding="utf-8")
    with pytest.raises(DedalError, match=message):
        list(read_families(tmp_path / "seed"))


FORMS = {
    "stockholm": "# STOCKHOLM 1.0\na MKt.WY\nb -R.qFY\n//\n",
    "stockholm from Windows": "\ufeff# STOCKHOLM 1.0\r\n\r\na\tMKt.WY\r\nb\t-R.qFY\r\n//",
    "a2m": ">a\nMKt.WY\n>b\n-R.qFY\n",
    "a2m without dots": ">a\nMKtWY\n>b\n-RqFY\n",
    "fasta": ">a first\nMKT-\nWY*\n\n>b\n-R-QFY-\n",
    "fasta in lower case": ">a\nmkt-wy\n>b\n-r-qfy\n",
    "fasta with dots and a repeated name": ">a\nMKT.WY\n>a\n.R.QFY\n",
    "fasta with one row in lower case": ">a\nMKT-WY\n>b\n-r-qfy\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_alignment(tmp_path, form):
    (tmp_path / "toy.txt").write_text(FORMS[form], encoding="utf-8", newline="")
    ((reference,),) = (family.references() for family in read_families(tmp_path))
    assert (reference.query, reference.target) == ("MKTWY", "RQFY")
    assert reference.pairs.tolist() == [[1, 0], [3, 2], [4, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">a\nMKTW\n>b\nMKW\n", "rows 'a' and 'b' differ in length"),
        (">a\nMK1W\n>b\nMKTW\n", "row 'a': '1' is not an amino acid"),
        ("PileUp of three\n", "line 1: .* give Stockholm"),
        ("\n", "it is empty"),
    ],
)
def test_bad_families_name_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "bad.fasta").write_text(text)
    with pytest.raises(DedalError, match=rf"bad\.fasta.*{message}"):
        list(read_families(tmp_path / "bad.fasta"))


def test_a_domain_between_its_flanks_is_its_protein():
    parents, family = pfam.proteins("sample"), next(pfam.families("sample"))
    for member in family.rows:
        assert (
            family.sequence(member).join(pfam.flanks(member, parents, 10**6)) == parents[member.split("/")[0]]
        )


def test_tm_align_rows(tmp_path, monkeypatch):
    (tmp_path / "domains").write_text(">d1/a.1.2.3\nMKTW\n>d2/a.1.9.9\nGGMKW\n")
    (tmp_path / "alignments").write_text("d1 d2 .7 .7 .7 2 4 5 3 2I1P1M1D1P\nd1 d2 .7 .7 .7 2 4 6 4 2I4P\n")
    monkeypatch.setattr(scop, "locate", lambda name, role: tmp_path / role)
    (reference,) = scop.references(scop.domains())
    assert (reference.group, reference.pairs.tolist()) == ("a.1", [[0, 2], [1, 3], [3, 4]])


def test_homstrad_follows_the_majority_of_structure_aligners(tmp_path, monkeypatch):
    right, wrong = b">a.pdb\nMKTW\n>b.pdb\nM-TW\n", b">a\nMKTW\n>b\nMTW-\n"
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as archive:
        for name, text in {
            "usalign": wrong,
            "matt": right,
            "mustang": right,
            "mafft": wrong,
            "muscle": wrong,
        }.items():
            member = tarfile.TarInfo(f"./toy/{name}.fasta")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    monkeypatch.setattr(homstrad, "locate", lambda name, role: tmp_path / "all.tar.gz")
    assert [family.rows for family in homstrad.families()] == [{"a": "MKTW", "b": "M-TW"}]


def test_the_sample_reads_as_pyhmmer_reads_it():
    text = gzip.decompress(manifests.locate("sample", "families").read_bytes())
    with MSAFile(io.BytesIO(text), "stockholm") as file:
        theirs = [dict(zip(family.names, family.alignment, strict=True)) for family in file]
    assert [family.rows for family in pfam.families("sample")] == theirs and len(theirs) == 160
