"""Every place where two proteins are significantly alike: each domain, and each copy of a repeat."""

from typing import NamedTuple

from dedal.bio.pairing import to_pairs
from dedal.dp import single
from dedal.pairwise.boxes import Box
from dedal.pairwise.scorers import Embedded, LearnedScorer
from dedal.pairwise.significance import Verdict

NARROWEST = 20  # residues that are worth looking through, unless a match is shorter still


class Region(NamedTuple):
    box: Box
    verdict: Verdict


def find(scorer: LearnedScorer, x: Embedded, y: Embedded, within: Box, of_pair: Verdict) -> list[Region]:
    """The best path of the homology score, then the best of what it leaves, and so on. Best first."""
    found, waiting = list[Region](), [within] if of_pair.significant else []
    while waiting:
        rest = waiting.pop()
        S, O, E = scorer.matrices(x.part(rest.x), y.part(rest.y), "homology")
        if not len(pairs := to_pairs(single.best_path(S, O, E)[1])):
            continue
        box = Box.around(pairs + rest.starts)
        verdict = scorer.judge(x, y, box).at_most(of_pair) if found else of_pair
        if verdict.significant:
            found.append(Region(box, verdict))
            narrowest = min(NARROWEST, *found[0].box.sizes)
            waiting += [part for part in rest.without(box) if part.sizes.min() >= narrowest]
    return found[:1] + sorted(found[1:], key=lambda region: (-region.verdict.bits, -region.verdict.score))
