"""Candidates without an index: the query's profile scans the targets' bare letters."""

import numpy as np

from dedal.dp.cpu import byte_scan
from dedal.dp.cpu.table_scan import Table, Terms
from dedal.model import pooling
from dedal.model.profile import Profile
from dedal.runtime.threads import in_order
from dedal.search.sequences import Sequences, without_repeats

UNITS = 5  # of the first pass's bytes, to a nat
SECOND_PASS = 2  # times as many targets as are wanted
LENGTH_WEIGHT = 2  # a longer target has more places to match, and costs more to embed
RESIDUES_AT_ONCE = 2**16


def shortlist(profile: Profile, sequences: Sequences, count: int) -> np.ndarray:
    """Best first. The whole query has half, and its windows share the rest, so no domain is left out."""
    spans = pooling.spans(len(profile.S))
    shares = [1, *[len(spans) - 1] * (len(spans) - 1)]  # each gives a target once in so many turns
    lists = [
        _best(Profile(*(part[span] for part in profile)), sequences, -(-count // share))
        for span, share in zip(spans, shares, strict=True)
    ]
    turns = np.concatenate([share * np.arange(len(some)) for some, share in zip(lists, shares, strict=True)])
    return without_repeats(np.concatenate(lists)[np.argsort(turns, kind="stable")])[:count]


def first_pass(profile: Profile, sequences: Sequences) -> np.ndarray:
    """The best path's score, in nats; infinite where it is too high for a byte."""
    everything = np.arange(len(sequences))
    S, O, E = (np.rint(UNITS * part) for part in profile)
    found = byte_scan.best_scores(
        S, O, E, sequences.text, sequences.places(everything), sequences.lengths(everything)
    )
    return np.where(found == byte_scan.CEILING, np.inf, found / UNITS)


def second_pass(profile: Profile, sequences: Sequences, targets: np.ndarray) -> np.ndarray:
    """The soft score, which sums over all paths."""
    S, O, E = map(np.asarray, profile)
    table = Table(S.T, O, E, 1.0)

    def scores(some: np.ndarray) -> np.ndarray:
        return table.scores(Terms(sequences.letters(some)[:, None], np.ones((1, 1))), sequences.lengths(some))

    return np.concatenate(list(in_order(scores, sequences.batches(targets, RESIDUES_AT_ONCE))))


def _best(profile: Profile, sequences: Sequences, count: int) -> np.ndarray:
    chance = LENGTH_WEIGHT * np.log(np.diff(sequences.residue_starts))
    rough = first_pass(profile, sequences) - chance
    kept = np.argsort(-rough, kind="stable")[: max(SECOND_PASS * count, np.isinf(rough).sum())]
    return kept[np.argsort(chance[kept] - second_pass(profile, sequences, kept), kind="stable")[:count]]
