import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from Bio import SearchIO

from dedal import Aligner, DedalError, Index, Record, read_fasta
from dedal.bio import pairing
from dedal.pairwise.scorers import LearnedScorer
from dedal.search import aligning, database, prefilter, words
from dedal.search import hits as formats
from dedal.search.ranking import Comparison


def test_a_query_finds_itself_and_then_its_family(index, benchmark):
    for query, hits in zip(benchmark.queries, index.search(benchmark.queries, evalue=1e-3), strict=True):
        assert hits.query == query
        assert hits[0].target == hits.query and hits[0].cigar == f"{len(hits.query.sequence)}M"
        assert [a.evalue for a in hits] == sorted(a.evalue for a in hits)
        assert {benchmark.domains[a.target.id].fold for a in hits} == {benchmark.domains[hits.query.id].fold}
    assert benchmark.sensitivity(r.targets for r in index.rank(benchmark.queries))["family"] > 0.9


def test_what_is_stored_scores_and_aligns_as_the_aligner_does(index, benchmark, small):
    query, aligner = benchmark.queries[0], Aligner(small)
    (stored,), (realigned,) = (index.search([query], max_hits=4, realign=r) for r in (False, True))
    assert len(realigned) == 4
    for hit in realigned:
        direct, (quick,) = aligner.align(query, hit.target), (a for a in stored if a.target == hit.target)
        assert (hit.cigar, hit.evalue) == (direct.cigar, direct.evalue * len(index))
        assert quick.bits == pytest.approx(direct.bits, rel=0.08, abs=1)
        assert pairing.f1(quick.pairs, direct.pairs) > 0.7
    (found,) = index.rank([query])
    assert -np.log2(found.evalues[1:4] / len(index)) == pytest.approx([a.bits for a in stored][1:], rel=1e-4)


def test_the_prefilter_finds_the_nearest_across_blocks(index, benchmark, small, monkeypatch):
    monkeypatch.setattr(prefilter, "VECTORS_AT_ONCE", 17)
    monkeypatch.setattr(prefilter, "NEAREST", 0)
    prepared = [small.prepare(query.sequence) for query in benchmark.queries]
    for x, found in zip(prepared, index.prefilter.candidates(prepared, 10), strict=True):
        nearest = np.argsort(-Comparison(index.ranker, x).forwards(index.ranker.everything())[2])
        assert set(nearest[:5]) <= set(found) and len(found) <= 20


def test_clusters_spare_most_vectors_and_miss_no_family(index, benchmark, small, tmp_path, monkeypatch):
    monkeypatch.setattr(prefilter, "FEWEST_CLUSTERED", 1)
    monkeypatch.setattr(prefilter, "READ", 2)
    monkeypatch.setattr(database, "CANDIDATES", 8)
    total = Index.rebuild(shutil.copytree(index.folder, tmp_path / "copy"), model=small).header.clustered
    query = benchmark.queries[0].sequence
    grown = Index.build(
        [("late", query[:5] + "".join(query[5::2]))], tmp_path / "copy", model=small, append=True
    )
    assert grown.header.clustered == total == index.sequences.vector_starts[-1]
    met = np.concatenate([rows for _, rows in grown.prefilter._visits(small.prepare(query).vectors[:1], 8)])
    assert len(met) < total / 2 and total in met
    assert benchmark.sensitivity(r.targets for r in grown.rank(benchmark.queries))["family"] > 0.9


def test_asking_for_few_hits_gives_the_first_of_many(index, benchmark):
    few, many = (index.search(benchmark.queries[:3], evalue=np.inf, max_hits=n) for n in (7, 30))
    for some, more in zip(few, many, strict=True):
        assert len(some) >= 7 and more.blast().startswith(some.blast())


def test_shared_words_are_those_that_a_plain_search_finds(index, benchmark, monkeypatch):
    monkeypatch.setattr(words, "BYTES_AT_ONCE", 50)
    queries = [target.sequence[k : k + 6 + k % 4] for k, target in enumerate(benchmark.targets[:40])]
    for query, found in zip(queries, words.sharing(queries, index.sequences), strict=True):
        own = [query[k : k + 7] for k in range(len(query) - 6)]
        assert sorted(found) == [
            k for k, t in enumerate(benchmark.targets) if any(w in t.sequence for w in own)
        ]


def test_buried_domains_and_peptides_pass_a_narrow_prefilter(
    benchmark, small, proteins, tmp_path, monkeypatch
):
    monkeypatch.setattr(database, "CANDIDATES", 6)
    monkeypatch.setattr(prefilter, "NEAREST", 1)
    query, others = benchmark.queries[0].sequence, [t.sequence for t in benchmark.targets[-8::2]]
    planted = [Record("long", "".join([*others[:2], query, *others[2:]])), Record("piece", query[20:45])]
    index = Index.build(benchmark.targets[8:60] + planted, tmp_path, model=small)
    whole, peptide = index.search([query, query[22:44]], max_hits=3, evalue=0.1)
    assert {a.target.id for a in whole} == {a.target.id for a in peptide} == {"long", "piece"}
    assert whole[0].pairs[0].tolist() == [0, len(others[0] + others[1])]


def test_a_small_identical_stretch_is_significant_in_long_proteins(small, proteins):
    stretch, alone = proteins[4][40:70], Aligner(small).align(proteins[0], proteins[1])
    shared = Aligner(small).align(proteins[0][:80] + stretch + proteins[0][80:], proteins[1] + stretch)
    assert shared.evalue < 1e-5 and alone.evalue > 1e-3


def test_decoys_and_runs_have_few_hits(index, benchmark):
    rng = np.random.default_rng(0)
    shuffles = ["".join(rng.permutation(list(t.sequence))) for t in benchmark.targets[::4]]
    counts = [
        (r.evalues <= 1).sum() for r in index.rank([*shuffles, "".join(shuffles[:10]), "Q" * 90, "X" * 50])
    ]
    assert np.mean(counts) < 3 and max(counts[-3:]) <= 3


def test_a_giant_hit_is_aligned_in_part_and_scored_whole(small, proteins, tmp_path, monkeypatch):
    long = "".join(proteins[:3])
    index = Index.build([long], tmp_path, model=small)
    ((whole,),) = index.search([long[50:]])
    monkeypatch.setattr(aligning, "MOST_CELLS", 300**2)
    ((part,),) = index.search([long[50:]])
    assert part.bits == pytest.approx(whole.bits, rel=1e-4) and 150 < len(part.pairs) <= 300
    assert (part.pairs[:, 1] - part.pairs[:, 0] == 50).all()


def test_the_blast_table_the_frame_and_a3m_agree(index, benchmark):
    queries = [Record("#1", benchmark.queries[0].sequence), Record("=2", benchmark.queries[1].sequence)]
    results = list(index.search(queries, max_hits=4))
    parsed = list(SearchIO.parse(io.StringIO("".join(formats.render(results, "blast"))), "blast-tab"))
    assert [query.id for query in parsed] == ["'#1", "'=2"]
    for hits, theirs in zip(results, parsed, strict=True):
        assert hits.to_frame().sseqid.tolist() == [hit.id for hit in theirs]
        for a, (hsp,), row in zip(hits, theirs, hits.a3m().splitlines()[3::2], strict=True):
            counts, (query, target) = a.to_biopython().counts(), a.span
            assert (hsp.query_range, hsp.hit_range) == (
                (query.start, query.stop),
                (target.start, target.stop),
            )
            assert (hsp.mismatch_num, hsp.gapopen_num) == (counts.mismatches, counts.open_gaps)
            assert hsp.evalue == pytest.approx(a.evalue, rel=0.01)
            matched = [letter for letter in row if not letter.islower()]
            assert (
                len(matched) == len(a.query.sequence)
                and row.replace("-", "").upper() == a.target.sequence[target]
            )
            assert all(matched[i] == a.target.sequence[j] for i, j in a.pairs)


def test_align_counts_its_targets_in_the_evalue(small, proteins):
    aligner = Aligner(small)
    among_three = next(aligner.align_many(proteins[:1], proteins[1:4]))
    assert among_three.evalue == 3 * aligner.align(*proteins[:2]).evalue > 0.003


def test_bad_options_raise_at_once(index):
    for options in {"evalue": 0}, {"max_hits": 0}, {"evalue": float("nan")}:
        with pytest.raises(DedalError, match="evalue must be"):
            index.search(["MKT"], **options)
    assert list(index.search([])) == []


def test_every_domain_gets_a_row(base, tmp_path):
    index = Index.build("tests/cases/domains.fasta", tmp_path, model=base.scorer)
    results = {hits.query.id: hits for hits in index.search("tests/cases/multidomain.fasta", evalue=0.1)}

    def kinds(name):
        return {a.target.id.split("|")[0] for a in results[name]}

    assert kinds("SRC") == {"SH3", "SH2", "Pkinase"} and kinds("Q32FI0") >= {
        "TGS",
        "ThrRS_SAD",
        "aaRS2",
        "anticodon",
    }
    for name in "P11940", "P19338":
        target = next(a.target for a in results[name] if a.target.id.startswith("RRM"))
        starts = sorted(a.span[0].start for a in results[name] if a.target == target)
        assert len(starts) == 4 and np.diff(starts).min() > 70
        (parsed,) = SearchIO.parse(io.StringIO(results[name].blast()), "blast-tab")
        assert len(parsed[target.id]) == 4


def test_a_targets_evalue_does_not_depend_on_its_place(small, tmp_path):
    index = Index.build("tests/cases/strains.fasta", tmp_path, model=small)
    (query,) = read_fasta("tests/cases/strains_query.fasta")
    (hits,) = index.search(query, max_hits=200)
    assert len(hits) == 120 and hits[-1].evalue < 1e-15
    assert hits[-1].bits == pytest.approx(Aligner(small).align(query, hits[-1].target).bits, rel=0.05)


@pytest.mark.parametrize("quantized", [True, False])
def test_stored_repeats_and_tags_count_as_they_do_for_the_aligner(quantized, small, proteins, tmp_path):
    if not quantized:
        search = {name: each for name, each in small.model.params["search"].items() if "codes" not in name}
        small = LearnedScorer(
            replace(small.model, params=small.model.params | {"search": search}), states=small.states
        )
    margins = {"rel": 0.08, "abs": 1} if quantized else {"rel": 0.002, "abs": 0.01}
    unit = proteins[2][:90]
    targets = [unit * 3, f"MGSSHHHHHHSSGLVPRGS{unit}", unit + "Q" * 30, "GPPGAPGERGPPGPKGDPGPPGSPG"]
    index = Index.build(targets, tmp_path, model=small)
    for query in proteins[3][:80] * 2, unit[5:], targets[3]:
        (found,) = index.rank([query])
        direct = [a.bits for a in Aligner(small).align_many([query], targets)]
        assert -np.log2(found.evalues / 4) == pytest.approx(np.take(direct, found.targets), **margins)
