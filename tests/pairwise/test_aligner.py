from collections import Counter
from itertools import pairwise
from pathlib import Path

import jax
import numpy as np
import pytest
from Bio import Align
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from numpy.testing import assert_array_equal

import dedal
from dedal import Aligner, DedalError, dp
from dedal.model.compiled import padded_length
from dedal.pairwise import store


def diagonal(length, query=0, target=0):
    return np.arange(length)[:, None] + np.array([query, target])


def test_a_sequence_against_itself_and_a_point_mutant(base, proteins):
    for protein in proteins[:6]:
        mutant = protein[:70] + ("W" if protein[70] != "W" else "D") + protein[71:]
        for alignment in base.align_many([protein], [protein, mutant]):
            assert_array_equal(alignment.pairs, diagonal(len(protein)))
            assert alignment.probability > 0.999 and np.median(alignment.confidence) > 0.99


@pytest.mark.parametrize("size", [1, 3, 8])
def test_a_short_deletion_is_one_gap_and_no_mismatch(base, proteins, size):
    for protein in proteins[:6]:
        shorter = protein[:90] + protein[90 + size :]
        alignment = base.align(protein, shorter)
        assert alignment.rows[1].replace("-" * size, "", 1) == shorter
        assert all(protein[i] == shorter[j] for i, j in alignment.pairs)


@pytest.mark.parametrize("size", [8, 15, 30])
def test_a_peptide_against_its_protein(base, proteins, size):
    for protein in proteins[:6]:
        assert_array_equal(base.align(protein[60 : 60 + size], protein).pairs, diagonal(size, 0, 60))


def test_a_domain_inside_a_protein_longer_than_the_encoders_window(base, proteins):
    before = "".join(proteins[1:6])
    assert len(before) > 1022
    alignment = base.align(proteins[0], before + proteins[0] + proteins[6])
    assert_array_equal(alignment.pairs, diagonal(len(proteins[0]), 0, len(before)))


def test_a_domain_against_its_repeats_takes_one_whole_copy(base, proteins):
    unit = proteins[0][20:96]
    assert base.align(unit, unit * 9).cigar == "76M"


def test_distant_globins_align_at_their_distal_histidine(base):
    (x,), (y,) = (dedal.read_fasta(f"examples/{name}.fasta") for name in ("hemoglobin", "leghemoglobin"))
    alignment = base.align(x, y)
    assert [x.sequence.index("HGKKV"), y.sequence.index("HAGKV")] in alignment.pairs.tolist()
    assert alignment.identity < 0.25 and alignment.probability > 0.9 and len(alignment.pairs) > 120


def test_swapping_mirrors_and_the_batch_does_not_matter(base, proteins):
    some = [proteins[0][:120], proteins[1][:120], proteins[2]]
    together = iter(base.align_many(some, some))
    for x in some:
        for y in some:
            one, mirrored = next(together), base.align(y, x).mirrored()
            assert (one.score, one.probability) == (mirrored.score, mirrored.probability)
            assert_array_equal(one.pairs, mirrored.pairs)
            assert_array_equal(one.confidence, mirrored.confidence)


def test_decoys_get_low_probabilities(base, proteins):
    rng, some = np.random.default_rng(0), proteins[:6]
    decoys = [(p, "".join(rng.permutation(list(p)))) for p in some]
    runs = ["Q" * 40, "PA" * 30, "GGGGS" * 8, "X" * 60, "KE" * 25]
    decoys += [(x[:80] + run + x[80:], y + run) for (x, y), run in zip(pairwise(some), runs, strict=True)]
    varied = "".join(rng.choice(list("PKVE"), 80))  # longer than the domains that it is put into
    decoys += [(some[0][:40] + run, run + some[1][:70]) for run in (varied, 3 * "MQLSWG")]
    decoys += [
        ("X" * 300, "X" * 300),
        ("X" * 10, "X" * 10),
        ("X", "X"),
        ("X" * 100, some[0]),
        ("Q" * 200, "Q" * 150),
        ("EKPALS" * 20, "EKPALS" * 12),
        (some[0] + "GDRQNT" * 9, "GDRQNT" * 9 + some[1]),
    ]
    chances = [a.probability for a in base.align_many(*zip(*decoys, strict=True), paired=True)]
    assert max(chances) < 0.3 and np.median(chances) < 0.05


@pytest.mark.parametrize("memory", [2**29, 0])
def test_each_sequence_is_embedded_once(base, proteins, monkeypatch, memory):
    calls, prepare = Counter(), base.scorer.prepare
    some = [protein[:60] for protein in proteins[:3]]
    expected = [base.align(x, y).score for x in some for y in [*some, some[0]]]
    monkeypatch.setattr(store, "MEMORY_BYTES", memory)
    monkeypatch.setattr(
        base.scorer, "prepare", lambda sequence: calls.update([sequence]) or prepare(sequence)
    )
    assert [a.score for a in base.align_many(some, [*some, some[0]])] == expected
    assert calls == dict.fromkeys(some, 1)


def test_results_stream(monkeypatch):
    aligner, seen = Aligner("BLOSUM62"), []
    prepare = aligner.scorer.prepare
    monkeypatch.setattr(
        aligner.scorer, "prepare", lambda sequence: seen.append(sequence) or prepare(sequence)
    )
    next(aligner.align_many(["MKW"], ["MKW" + "L" * k for k in range(2000)]))
    assert len(seen) < 1000


def test_parameters_and_embeddings(base, proteins):
    x, y = proteins[0][:50], proteins[1][:70]
    S, O, E = base.parameters(x, y)
    assert S.shape == O.shape == E.shape == (50, 70) and min(O.min(), E.min()) >= 0
    alignment = base.align(x, y)
    posteriors = dp.posteriors(S[None], O[None], E[None], tau=base.scorer.model.config.decoding.tau)[0]
    assert len(alignment.pairs) > 5
    assert alignment.confidence == pytest.approx(posteriors[*alignment.pairs.T], abs=1e-4)
    homology = [matrix[None] for matrix in base.parameters(x, y, "homology")]
    assert dp.score(*homology, tau=1.0)[0] == pytest.approx(alignment.score, abs=1e-3)
    assert [rows.shape for rows in base.embed([x, y])] == [(50, 256), (70, 256)]
    assert len(base.embed(x)) == 1


@pytest.mark.parametrize("mode", ["local", "global", "semiglobal"])
def test_a_matrix_matches_biopython(proteins, mode):
    peer = Align.PairwiseAligner(
        mode="local" if mode == "local" else "global", open_gap_score=-11, extend_gap_score=-1
    )
    peer.substitution_matrix = Align.substitution_matrices.load("BLOSUM62")
    if mode == "semiglobal":
        peer.end_gap_score = 0
    for x, y in pairwise(proteins[:5]):
        assert dedal.align(x, y, model="BLOSUM62", mode=mode).score == peer.score(x, y)


def test_global_mode_covers_both_sequences(proteins):
    alignment = dedal.align(proteins[0][10:], proteins[0][:-20], mode="global")
    assert alignment.cigar == f"10D{len(proteins[0]) - 30}M20I"


def test_every_way_to_give_a_protein():
    forms = ["mk twy*", ">id\nMKT\nWY", ("id", "MKTWY"), Seq("MKTWY"), SeqRecord(Seq("MKTWY"), "id")]
    assert {dedal.align(form, "MKTWY", model="BLOSUM62").query.sequence for form in forms} == {"MKTWY"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Aligner("bsae"), "unknown model 'bsae': give base"),
        (lambda: Aligner("base", gap_open=3), "apply to a fixed matrix"),
        (lambda: Aligner("BLOSUM62", gap_open=-11), "must be 0 or more"),
        (lambda: Aligner("BLOSUM62").align("MKT", None), "target: expected a sequence"),
        (lambda: Aligner("BLOSUM62").align("MK" * 10_000, "MK" * 10_000), "past the limit"),
        (lambda: Aligner("BLOSUM62").align_many(["MK"], ["MK", "MK"], paired=True), "not 1 and 2"),
        (lambda: Aligner("BLOSUM62").align_many(["MK"], ["MK", "M?"]), "target2: '\\?' is not an amino acid"),
    ],
)
def test_bad_calls_raise_at_once(call, message):
    with pytest.raises(DedalError, match=message):
        call()


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_new_lengths_compile_nothing(precision, proteins, monkeypatch, caplog):
    monkeypatch.setenv("DEDAL_PRECISION", precision)
    aligner = Aligner("small")
    aligner.align(proteins[0][:110], proteins[1][:110])
    with jax.log_compiles():
        jax.jit(lambda x: x)(1)
    assert "Compiling" in caplog.text
    caplog.clear()
    jax.config.update("jax_log_compiles", True)  # the context above would not reach other threads
    try:
        for length in range(95, 110):
            aligner.align(proteins[0][:length], proteins[1][:length])
    finally:
        jax.config.update("jax_log_compiles", False)
    assert "Compiling" not in caplog.text and len(set(map(padded_length, range(1023)))) <= 32


@pytest.mark.parametrize(("name", "bits"), [("BLOSUM62", 1 / 2), ("BLOSUM45", 1 / 3), ("PAM250", 1 / 3)])
def test_a_matrixs_temperature_is_near_its_published_unit(name, bits):
    assert 1 / Aligner(name).scorer.tau == pytest.approx(bits * np.log(2), rel=0.1)


def test_a_files_name_is_read_or_refused_and_never_aligned():
    aligner, (x,) = Aligner("BLOSUM62"), dedal.read_fasta("examples/hemoglobin.fasta")
    for name in "examples/hemoglobin.fasta", Path("examples/hemoglobin.fasta"):
        assert aligner.align(name, x).query == next(aligner.align_many(name, [name])).target == x
    with pytest.raises(DedalError, match=r"a\.fasta: cannot be read"):
        aligner.align("a.fasta", "b.fasta")
    with pytest.raises(DedalError, match=r"database\.fasta: expected one record"):
        aligner.align("examples/database.fasta", x)
