"""Tables I and II of Kimothi et al., to set beside ours."""

import pandas as pd

from dedal.experiments.kimothi.experiments import VOTERS

# The 10-NN error in percent, under the Euclidean metric and the learned one.
TABLE_1 = {2: (1.47, 1.10), 4: (4.39, 3.45)}
TABLE_2 = {
    "Seq2Vec 250, fitted on all": (8.21, 7.56),
    "Seq2Vec 100, fitted on all": (13.85, 12.58),
    "ProtVec 100, fitted on all": (14.00, 12.88),
}


def beside[Key](errors: pd.DataFrame, keys: pd.Series, paper: dict[Key, tuple[float, float]]) -> pd.DataFrame:
    """`keys` names each row's place in one of the paper's tables."""
    cells = [[f"{error:.2f}" for error in paper.get(key, ())] or ["", ""] for key in keys]
    return errors.join(pd.DataFrame(cells, errors.index, ["paper, Euclidean", "paper, learned"]))


def finding(results: pd.DataFrame, measure: str) -> str:
    """Whether the learned metric is the better one, for 10-NN accuracy or for mean precision."""
    rows = results[(results.measure == measure) & ((results["at"] == VOTERS) | (measure == "precision"))]
    means = rows.pivot_table("value", ["split", "embedding"], "metric")
    gains = means.learned - means.Euclidean
    verdict = "holds" if (gains > 0).all() else "holds in part" if (gains > 0).any() else "does not hold"
    return (
        f"The paper found that the learned metric raises the {measure} of every embedding. **That {verdict} "
        f"here.** It does so in {(gains > 0).sum()} of {len(gains)} cases. The change is between "
        f"{100 * gains.min():+.1f} and {100 * gains.max():+.1f} percentage points."
    )
