"""What the paper's text reports, beside what a run found. Each verdict rests on a 95% interval."""

from typing import NamedTuple

import pandas as pd
from scipy import stats

from dedal.experiments.paper import variants
from dedal.experiments.paper.scoring import ALL, REMOTE, TESTS, Test

EXTENDED_IN, EXTENDED_OUT, RAW_IN, RAW_OUT = TESTS
HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "undecided"
SMALL = 0.02  # a change in F1 that counts as none
# The best fixed matrix, then DEDAL. The paper's remote pairs are under 10% identity.
LEADS = {
    "F1": {
        (EXTENDED_IN, ALL): (0.673, 0.843),
        (EXTENDED_IN, REMOTE): (0.163, 0.520),
        (EXTENDED_OUT, ALL): (0.709, 0.742),
        (EXTENDED_OUT, REMOTE): (0.165, 0.313),
        (RAW_IN, REMOTE): (0.201, 0.551),
    },
    "AUPRC": {
        (EXTENDED_IN, REMOTE): (0.501, 0.987),
        (EXTENDED_OUT, REMOTE): (0.666, 0.880),
        (RAW_IN, REMOTE): (0.389, 0.988),
        (RAW_OUT, REMOTE): (0.640, 0.892),
    },
}


class Claim(NamedTuple):
    ablation: str
    paper: str
    sign: int  # of the change in the measure; 0 if the paper found none to speak of
    test: Test
    pairs: str
    measure: str = "F1"


CLAIMS = (
    Claim(variants.SCALAR_GAPS, "within the margin of error", 0, EXTENDED_OUT, ALL),
    Claim(variants.LINEAR_GAPS, "a small loss on remote pairs", -1, EXTENDED_OUT, REMOTE),
    *(Claim(name, "no significant change", 0, EXTENDED_OUT, ALL) for name in (variants.CRF, variants.NOISE)),
    Claim(variants.RAW, "311% above the matrix, up from 173%", 1, RAW_IN, REMOTE),
    Claim(variants.RAW, "81% above the matrix, down from 219%", -1, EXTENDED_IN, REMOTE),
    Claim(variants.FROZEN, "a loss of up to 33%", -1, EXTENDED_IN, REMOTE),
    Claim(variants.TUNED, "freezing loses up to 33%", 1, EXTENDED_IN, REMOTE),
    Claim(variants.NO_ENCODER, "all of DEDAL's lead is lost", -1, EXTENDED_OUT, ALL),
    Claim(variants.NO_ENCODER, "all of DEDAL's lead is lost", -1, EXTENDED_OUT, REMOTE, "AUPRC"),
)


def verdict(low: float, high: float, sign: int) -> str:
    """On a claim that a difference has this sign, given its interval."""
    if not sign:
        return HOLDS if max(-low, high) < SMALL else FAILS if max(low, -high) > SMALL else UNDECIDED
    low, high = (low, high) if sign > 0 else (-high, -low)
    return HOLDS if low > 0 else FAILS if high < 0 or max(-low, high) < SMALL else UNDECIDED


def leads(summary: pd.DataFrame, measure: str, model: str, matrix: str) -> pd.DataFrame:
    """Whether the model is ahead of the matrix, wherever the paper gives figures for that."""
    cells, rows = summary.set_index(["measure", "setting", "split", "identity", "method"]), []
    for (test, pairs), paper in LEADS[measure].items():
        fixed, ours = (cells.loc[measure, *test, pairs, method] for method in (matrix, model))
        found = verdict(ours.low - fixed["mean"], ours.high - fixed["mean"], 1)
        rows.append((", ".join(test), pairs, *paper, fixed["mean"], ours["mean"], found))
    names = ["test", "pairs", "paper's matrix", "paper's DEDAL", "our matrix", "our DEDAL", "the lead"]
    return pd.DataFrame(rows, columns=names)


def changes(results: pd.DataFrame) -> pd.DataFrame:
    """Each ablation's difference from the unchanged model of the same seed, where the paper makes a claim."""
    rows = []
    for claim in (claim for claim in CLAIMS if claim.ablation in set(results.method)):
        part = results[(results[["setting", "split", "identity"]] == (*claim.test, claim.pairs)).all(axis=1)]
        values = part.pivot(index="replicate", columns="method", values=claim.measure)
        each = values[claim.ablation] - values[variants.UNCHANGED]
        reach = each.sem() * stats.t.ppf(0.975, len(each) - 1)
        figures = each.mean() - reach, each.mean() + reach
        where = f"{claim.measure} of {claim.pairs} pairs, {', '.join(claim.test)}"
        rows.append(
            (claim.ablation, where, claim.paper, each.mean(), *figures, verdict(*figures, claim.sign))
        )
    return pd.DataFrame(rows, columns=["ablation", "measure", "paper", "change", "low", "high", "finding"])


def on_leads(table: pd.DataFrame, claim: str) -> str:
    """A sentence on a table of `leads`."""
    held = int((table["the lead"] == HOLDS).sum())
    word = HOLDS if held == len(table) else "holds in part" if held else "is not shown"
    gains = table["our DEDAL"] - table["our matrix"], table["paper's DEDAL"] - table["paper's matrix"]
    ours, theirs = (f"from {gain.min():+.3f} to {gain.max():+.3f}" for gain in gains)
    return (
        f"The paper found that {claim}. **That {word} here:** our model leads beyond chance in {held} "
        f"of these {len(table)} comparisons. Its differences run {ours}, and the paper's {theirs}."
    )


def on_changes(table: pd.DataFrame) -> list[str]:
    """A sentence on each row of `changes`."""
    return [
        f"- **{row.ablation}.** The paper: {row.paper}. Here, the {row.measure}, changes by "
        f"{row.change:+.3f} ({row.low:+.3f} to {row.high:+.3f}). "
        f"The finding **{'is ' * (row.finding == UNDECIDED)}{row.finding}**."
        for row in table.itertuples()
    ]
