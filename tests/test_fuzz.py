"""Each reader of ours, on damaged copies of a good file, gives a result or one line that names the file."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dedal import DedalError, read_fasta
from dedal.data.proteins import read_proteins
from dedal.evaluation import alignment
from dedal.experiments.kimothi import labelled
from dedal.experiments.tape import tasks
from dedal.model import checkpoint
from dedal.search import storage
from dedal.widgets import pairs

STOCKHOLM = b"""# STOCKHOLM 1.0
#=GF AC PF1.2
#=GF CL CL1
#=GS a/1-6 AC P1.1
a/1-6 MKt.WY-H
b/2-8 MK.eW-CH
//
"""
UNIREF = b"""<UniRef50 xmlns="u"><entry id="UniRef50_P1"><representativeMember>
<sequence>MKTWY</sequence></representativeMember></entry></UniRef50>"""
LABELLED = b"".join(b">%d f%d\nMKTWY\n" % (k, k % 2) for k in range(8))
CONTACTS = [{"primary": "MK", "tertiary": [[0, 1, 2], [3, 4, 5]], "valid_mask": [True, False]}]
HEADER = {"format": 1, "model": "m", "model_id": "i", "residue_bytes": 1, "vector_bytes": 1, "stored": 0}
CHECKPOINT = (Path(__file__).parent / "released" / "checkpoint_3" / checkpoint.FILE).read_bytes()


def open_index(path):
    return storage.Snapshot(path.parent, storage.Header.read(path.parent)).sequences()


READERS = {
    "in.fasta": (b">a one\nMKT\nWY*\n\n>b\r\nmk-tw\r\n", read_fasta),
    "in.sto": (STOCKHOLM, alignment.own_set),
    "in.a2m": (b">a\nMKtWY-H\n>b\nMK.W-CH\n>c\nMKWYCHee\n", alignment.own_set),
    "uniprot.fasta": (b">sp|P1|A_B x\nMKT\n>UniRef50_P2.1\nWY\n", lambda path: list(read_proteins(path))),
    "uniref50.xml": (UNIREF, lambda path: list(read_proteins(path))),
    "labelled.fasta": (LABELLED, labelled.read),
    "tape.json": (json.dumps(CONTACTS).encode(), lambda path: tasks.read(tasks.TASKS["contacts"], path, "")),
    "upload.fasta": (b">a\nMK-WY\n>b\nMKTW-\n", lambda path: pairs.uploaded(str(path), path.read_bytes())),
    storage.HEADER: (json.dumps(HEADER).encode(), open_index),
    checkpoint.FILE: (CHECKPOINT, lambda path: checkpoint.load(path.parent)),
}
INSERTS = [
    b"",
    b"\n",
    b" ",
    b"//\n",
    b"null",
    b"\xff",
    b"\xc3\xa9",
    *(bytes([c]) for c in b'\0>#-.*/|"[]aM09'),
]
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 4), st.sampled_from(INSERTS)), max_size=3)


@pytest.mark.parametrize("name", READERS)
def test_damage_gives_a_result_or_our_error(name, tmp_path):
    (good, read), path = READERS[name], tmp_path / name
    path.write_bytes(good)
    read(path)

    @settings(derandomize=True, max_examples=300, deadline=None, database=None)
    @given(EDITS)
    def check(edits):
        content = bytearray(good)
        for place, length, insert in edits:
            start = place % (len(content) + 1)
            # A checkpoint's header must keep its length to be read at all.
            content[start : start + (len(insert) if name == checkpoint.FILE else length)] = insert
        path.write_bytes(content)
        try:
            read(path)
        except DedalError as error:
            assert str(tmp_path) in str(error) and "\n" not in str(error)

    check()
