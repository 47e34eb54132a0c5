import numpy as np
import pytest
from Bio import Align

from dedal.bio.sequences import letter_codes
from dedal.bio.words import contained_bits
from dedal.pairwise import significance
from dedal.pairwise.significance import Measures
from dedal.training.significance import calibrate


def made(rng, count, gain=0.0, bias=0.0):
    """Pairs of one size, whose scores have an exponential tail of one bit in 3 nats."""
    score = 12 + gain + rng.exponential(3 / np.log(2), count)
    return np.array(np.broadcast_arrays(score, 0, 0, bias, 0, 0, 60, 60))


def test_a_fit_gives_true_chances_and_rejects_its_decoys():
    rng = np.random.default_rng(0)
    fitted = calibrate(made(rng, 300, 40), np.full(300, 1 / 300), made(rng, 300_000), made(rng, 300, 40, 1))
    bits = fitted.bits(Measures(12 + 3 * np.array([2.0, 9, 20]), 0, 0, 0, 0, 0, 60, 60))
    assert bits == pytest.approx([2, 9, 20], rel=0.08)
    relatives, decoys = (fitted.bits(Measures(*made(rng, 100, 40, bias))) for bias in (0, 1))
    assert all(fitted.verdict(0, b).significant for b in relatives)
    assert sum(fitted.verdict(0, b).significant for b in decoys) <= 2


def ragged(rows):
    rows = list(rows)
    return np.concatenate(rows).astype(np.uint8), np.array(list(map(len, rows)))


def test_letter_scores_match_biopythons(proteins):
    query, targets = proteins[0], [protein[20:120] for protein in proteins[:4]]
    blast = Align.PairwiseAligner(scoring="blastp", mode="local")
    found = significance.letter_scores(letter_codes(query), *ragged(map(letter_codes, targets)))
    assert found.tolist() == [blast.score(query, target) for target in targets]


def test_a_shuffle_shares_its_bias_and_another_protein_does_not(proteins):
    x, *others = (letter_codes(protein[:150]) for protein in proteins[:9])
    found, _ = significance.compositions(x, *ragged([np.random.default_rng(0).permutation(x), *others]))
    assert found[0] == pytest.approx(1) and np.median(found[1:]) < 0.05


def test_hydropathy_is_the_lower_mean_of_the_two():
    targets = np.array([letter_codes(sequence) for sequence in ("AAXX", "IIII", "KKDE")])
    assert significance.compositions(letter_codes("LLVV"), *ragged(targets))[1] == pytest.approx(
        [1.8, 4.0, 0]
    )


def test_containment_counts_for_a_peptide_but_not_for_a_run_or_a_tag(proteins):
    x, y = proteins[:2]
    assert contained_bits(x[40:50], x) == contained_bits(x, x[40:50]) > 25
    tag = "MRGSHHHHHHGMASMTGGQQMGRDLYDDDDK"
    assert contained_bits(tag + x[:12], tag + y) == contained_bits("Q" * 90 + x[:12], "Q" * 99 + y) == 0
