"""The paper's table S2, and whether its two findings hold in a run."""

import pandas as pd
from scipy import stats

from dedal.experiments.tape.tasks import TASKS

ENCODERS = ["Random", "Language modelling", "DEDAL"]
TABLE_S2 = {  # means of ten runs
    "secondary structure": (0.700, 0.755, 0.756),
    "contacts": (0.158, 0.380, 0.375),
    "folds": (0.096, 0.232, 0.240),
    "fluorescence": (0.413, 0.153, 0.198),
    "stability": (0.213, 0.296, 0.294),
}
PRETRAINING = "pretraining helps on every task but stability"
ALIGNING = "learning to align changes little beyond that"
COMPARISONS = {
    PRETRAINING: [("Language modelling", "Random"), ("ESM-2 35M", "Random")],
    ALIGNING: [("DEDAL", "Language modelling"), ("base", "ESM-2 35M")],
}


def table() -> pd.DataFrame:
    return pd.DataFrame.from_dict(TABLE_S2, "index", columns=ENCODERS).rename_axis("task").reset_index()


def findings(results: pd.DataFrame) -> list[str]:
    """Each difference counts if Welch's test gives it a p-value under 0.05."""
    runs = dict(list(results.groupby([results.encoder.str.removesuffix(", frozen"), "task"]).test))
    sentences = []
    for claim, pairs in COMPARISONS.items():
        sentences.append(f"The paper found that {claim}.")
        for first, second in pairs:
            better, worse = list[str](), list[str]()
            tasks = [t for t in TASKS if min(len(runs.get((e, t), ())) for e in (first, second)) > 1]
            for task in tasks:
                test = stats.ttest_ind(runs[first, task], runs[second, task], equal_var=False)
                if test.pvalue < 0.05:
                    (better if (test.statistic > 0) != (TASKS[task].measure == "MSE") else worse).append(task)
            if claim == PRETRAINING:
                expected = [task in better for task in tasks if task != "stability"]
            else:
                expected = [task not in better + worse for task in tasks]
            word = "holds" if all(expected) else "holds in part" if any(expected) else "does not hold"
            sentences.append(
                f"- *{first}* against *{second}*: better on {', '.join(better) or 'no task'}; "
                f"worse on {', '.join(worse) or 'no task'}. So it **{word}** here."
                if tasks
                else f"- *{first}* against *{second}*: there are too few runs to tell."
            )
    return sentences
