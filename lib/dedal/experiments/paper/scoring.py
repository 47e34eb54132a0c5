"""The paper's measures: pooled precision, recall and F1 (equation 6), AUPRC and AUROC, by identity."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from dedal.bio import pairing
from dedal.data.examples import Example
from dedal.data.prepared import Prepared
from dedal.evaluation import measures
from dedal.experiments.paper import sampling
from dedal.experiments.paper.frozen import FrozenStates
from dedal.experiments.paper.profiles import Profile
from dedal.model import checkpoint
from dedal.pairwise.scorers import Embedded, LearnedScorer
from dedal.runtime.files import atomic
from dedal.runtime.progress import bar
from dedal.runtime.threads import in_order
from dedal.training import runs

MEASURES = ["F1", "precision", "recall", "AUPRC", "AUROC"]
ALL, REMOTE = "all", "remote"
type Test = tuple[str, str]  # a setting and a split
TESTS = tuple(product(sampling.SETTINGS, sampling.KINDS))
HARDEST = TESTS[1]
HEADLINES = {
    "F1, all pairs": {"measure": "F1", "identity": ALL},
    "F1, remote pairs": {"measure": "F1", "identity": REMOTE},
    "AUPRC, remote pairs": {"measure": "AUPRC", "identity": REMOTE},
}

# For each homologous pair, its counts of correct, predicted and reference residue pairs and its log-odds;
# and then the log-odds of each of `sampling.unrelated`.
Outcomes = tuple[pd.DataFrame, np.ndarray]
Method = Callable[[list[Example]], Outcomes]


def learned(model: checkpoint.Model, profile: Profile) -> Method:
    states = FrozenStates(model.config) if profile.members and "encoder" not in model.params else None
    scorer = LearnedScorer(model, states=states)

    def log_odds(x: Embedded, y: Embedded) -> float:
        return scorer.log_odds(scorer.homology_score(x, y), len(x.letters) * len(y.letters))

    def align(example: Example) -> tuple[Embedded, Embedded, tuple[int, int, int, float]]:
        x, y = scorer.prepare(example.x), scorer.prepare(example.y)
        pairs = scorer.decode(x, y, "local").pairs
        return x, y, (pairing.shared(pairs, example.pairs), len(pairs), len(example.pairs), log_odds(x, y))

    def outcomes(examples: list[Example]) -> Outcomes:
        if states:
            states.add(sequence for example in examples for sequence in (example.x, example.y))
        rows, negatives, crossed = [], [], set(sampling.unrelated(examples))
        previous: Embedded | None = None
        for k, (x, y, row) in enumerate(bar(in_order(align, examples), "Aligning", total=len(examples))):
            rows.append(row)
            if previous and k - 1 in crossed:
                negatives.append(log_odds(x, previous))
            previous = y
        return pd.DataFrame(rows, columns=["correct", "predicted", "reference", "logit"]), np.array(negatives)

    return outcomes


def measure(homologs: pd.DataFrame, negatives: np.ndarray) -> dict[str, float]:
    if not len(homologs):
        return {"pairs": 0} | dict.fromkeys(MEASURES, np.nan)
    labels = np.repeat([True, False], [len(homologs), len(negatives)])
    logits = np.concatenate([homologs.logit, negatives])
    return {
        "pairs": len(homologs),
        **measures.pooled(homologs.correct.sum(), homologs.predicted.sum(), homologs.reference.sum()),
        "AUPRC": float(average_precision_score(labels, logits)),
        "AUROC": float(roc_auc_score(labels, logits)),
    }


def on_test_splits(data: Prepared, method: Method, count: int, tests: Sequence[Test] = TESTS) -> pd.DataFrame:
    """A row for each setting, split and bin of identity. Every bin shares all the unrelated pairs."""
    rows = []
    for setting, kind in tests:
        examples = sampling.fixed(data, f"test, {kind}", sampling.SETTINGS[setting], count)
        (homologs, negatives), identities = method(examples), sampling.identities(examples)
        bins = sampling.identity_bins(identities, data.settings.identity_edges)
        parts = {name: homologs[bins == name] for name in bins.categories}
        parts |= {ALL: homologs, REMOTE: homologs[identities < data.settings.remote_identity]}
        for name, part in parts.items():
            rows.append({"setting": setting, "split": kind, "identity": name, **measure(part, negatives)})
    return pd.DataFrame(rows)


def of_runs(
    data: Prepared, folders: Mapping[str, list[Path]], profile: Profile, tests: Sequence[Test] = TESTS
) -> pd.DataFrame:
    """`on_test_splits` for each method's replicates. Each run's folder keeps its tables."""
    tables = []
    for name, replicates in folders.items():
        for (replicate, folder), test in product(enumerate(replicates), tests):
            runs.check_made_from(folder, data.provenance)
            path = folder / "tests" / f"{', '.join(test)}, {profile.test_pairs}.tsv"
            if not path.exists():
                table = on_test_splits(
                    data, learned(checkpoint.load(folder), profile), profile.test_pairs, [test]
                )
                with atomic(path) as partial:
                    table.to_csv(partial, sep="\t", index=False)
            tables.append(pd.read_csv(path, sep="\t").assign(method=name, replicate=replicate))
    return pd.concat(tables, ignore_index=True)


def over_replicates(table: pd.DataFrame) -> pd.DataFrame:
    """Each measure's mean, with Student's 95% interval where there are several replicates."""
    keys = ["setting", "split", "identity", "pairs", "method"]
    long = table.melt(keys, MEASURES, "measure").groupby([*keys, "measure"], sort=False).value
    summary = long.agg(replicates="size", mean="mean", error="sem").reset_index()
    reach = summary.pop("error") * stats.t.ppf(0.975, summary.replicates - 1)
    return summary.assign(low=summary["mean"] - reach, high=summary["mean"] + reach)


def overall(summary: pd.DataFrame, measures: tuple[str, ...] = ("F1", "AUPRC")) -> pd.DataFrame:
    rows = summary[(summary.identity == ALL) & summary.measure.isin(measures)]
    rows = rows.assign(column=rows.measure + ", " + rows.setting + ", " + rows.split)
    return rows.pivot_table("mean", "method", "column", sort=False).rename_axis(columns=None).reset_index()


def on_hardest(summary: pd.DataFrame) -> pd.DataFrame:
    return summary[(summary.setting == HARDEST[0]) & (summary.split == HARDEST[1])]


def headlines(summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each method, on extended domains from new clans."""
    means = on_hardest(summary).set_index("method")
    columns = {
        name: means["mean"][(means[list(keys)] == pd.Series(keys)).all(axis=1)]
        for name, keys in HEADLINES.items()
    }
    return pd.DataFrame(columns).reset_index()
