"""Classification and retrieval, under the Euclidean metric and the learned one."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence

import faiss
import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from dedal.errors import DedalError
from dedal.experiments.kimothi import labelled
from dedal.metric import SCML, Pooled, ProtVec, Seq2Vec
from dedal.metric.embeddings import gensim_models
from dedal.metric.neighbours import nearest, vote
from dedal.pairwise.aligner import Aligner
from dedal.runtime.progress import bar
from dedal.runtime.threads import in_order

NEIGHBOURS = (1, 5, 10, 20, 30, 40, 50)
VOTERS = 10
WITNESSES, EVALUE = 3, 0.01  # how many members of the winning family are aligned, and what one must reach
RECALLS = np.linspace(0, 1, 11)
QUERIES_AT_ONCE = 2048

Embedding = Callable[[np.ndarray], np.ndarray]  # every protein's vector, given which of them are for training


def embeddings(
    sequences: list[str], model: str, epochs: int, seed: int, unseen: bool = True, only: Sequence[str] = ()
) -> dict[str, Embedding]:
    """The first three follow the paper: they are fitted on the test sequences too, without labels.

    `unseen` adds one that is not, and so is fitted again for each split. `only` has the starts of names.
    """

    def fixed(vectors: np.ndarray) -> Embedding:
        return lambda training: vectors

    def inductive(training: np.ndarray) -> np.ndarray:
        known = [sequences[k] for k in np.flatnonzero(training)]
        return Seq2Vec(100, epochs=epochs, seed=seed).fit(known).transform(sequences)

    def own_vectors(dimensions: int) -> Embedding:
        return fixed(Seq2Vec(dimensions, epochs=epochs, seed=seed).fit(sequences).vectors_)

    fits: dict[str, Callable[[], Embedding]] = {
        "Seq2Vec 250, fitted on all": lambda: own_vectors(250),
        "Seq2Vec 100, fitted on all": lambda: own_vectors(100),
        "ProtVec 100, fitted on all": lambda: fixed(ProtVec(seed=seed).fit_transform(sequences)),
        f"Pooled {model}": lambda: fixed(Pooled(model).fit_transform(sequences)),
    }
    if unseen:
        fits["Seq2Vec 100, fitted on training"] = lambda: inductive
    if unknown := [start for start in only if not any(name.startswith(start) for name in fits)]:
        raise DedalError(f"no embedding starts with {unknown[0]!r}; there are: {'; '.join(fits)}")
    fits = {name: fit for name, fit in fits.items() if not only or name.startswith(tuple(only))}
    try:
        gensim_models()
    except DedalError as error:
        if not (fits := {name: fit for name, fit in fits.items() if name.startswith("Pooled")}):
            raise
        print(f"The experiments go on with pooled embeddings alone. {error}", file=sys.stderr)
    return dict(zip(fits, in_order(lambda fit: fit(), fits.values()), strict=True))


def accuracy(ranked: np.ndarray, truth: np.ndarray, k: int) -> float:
    """Of the vote among the first k of each row of labels."""
    return float((vote(ranked[:, :k])[0] == truth).mean())


def precisions(relevant: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """[queries, 11]: where each recall is first reached. It is 1 at no recall, and 0 if never reached."""
    found, needed = relevant.cumsum(axis=1), np.ceil(RECALLS[1:] * totals[:, None] - 1e-9)
    ranks = np.stack([(found < column[:, None]).sum(axis=1) + 1 for column in needed.T], axis=1)
    return np.pad(np.where(ranks <= found.shape[1], needed / ranks, 0), ((0, 0), (1, 0)), constant_values=1)


def _measures(
    X: np.ndarray, y: np.ndarray, training: np.ndarray, top: int
) -> Iterator[tuple[str, float, float]]:
    tests, known, totals = np.flatnonzero(~training), y[training], np.bincount(y[training])
    sums = np.zeros(len(NEIGHBOURS) + len(RECALLS))
    for some in np.array_split(tests, 1 + len(tests) // QUERIES_AT_ONCE):
        ranked = known[nearest(X[some], X[training], max(top, *NEIGHBOURS))]
        precision = precisions(ranked[:, :top] == y[some, None], totals[y[some]]).mean(axis=0)
        sums += len(some) * np.append([accuracy(ranked, y[some], k) for k in NEIGHBOURS], precision)
    names = ["accuracy"] * len(NEIGHBOURS) + ["precision"] * len(RECALLS)
    return zip(names, [*NEIGHBOURS, *RECALLS.round(1)], sums / len(tests), strict=True)


def run(
    families: pd.Series,
    vectors: Mapping[str, Embedding],
    groups: np.ndarray,
    count: int,
    splits: int,
    top: int,
    seed: int,
) -> pd.DataFrame:
    """Every measure, for each embedding, metric and split. Each split draws its own `count` families."""
    labels = np.unique(families, return_inverse=True)[1]

    def one(job: tuple[str, int]) -> list[tuple[str | float, ...]]:
        name, repeat = job
        faiss.omp_set_num_threads(1)  # for this thread alone; the other jobs have the other cores
        training = labelled.split(labels, groups, seed + repeat)
        chosen = np.isin(labels, np.random.default_rng(seed + repeat).permutation(labels.max() + 1)[:count])
        X, y, training = vectors[name](training)[chosen], labels[chosen], training[chosen]
        if training.all():
            return []
        learned = SCML(random_state=seed).fit(X[training], y[training]).transform(X)
        spaces = {"Euclidean": X, "learned": learned}
        return [
            (name, m, repeat, *row)
            for m, space in spaces.items()
            for row in _measures(space, y, training, top)
        ]

    jobs = [(name, repeat) for name in vectors for repeat in range(splits)]
    rows = [row for some in bar(in_order(one, jobs), f"{count} families", total=len(jobs)) for row in some]
    return pd.DataFrame(rows, columns=["embedding", "metric", "repeat", "measure", "at", "value"]).assign(
        families=count
    )


def errors(results: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Tables I and II: the 10-NN error in percent, as a mean and standard deviation over splits."""
    tenth = results[(results.measure == "accuracy") & (results["at"] == VOTERS)]
    wrong = (
        tenth.assign(error=100 * (1 - tenth.value)).groupby([*by, "embedding", "metric"], sort=False).error
    )
    cells = wrong.mean().map("{:.2f}".format) + wrong.std().fillna(0).map(" ± {:.2f}".format)
    return cells.unstack(sort=False).reset_index()


def classify(known: pd.DataFrame, sequences: list[str], model: str) -> pd.DataFrame:
    """Each sequence's likeliest family, that family's share of the vote, and the E-value against it.

    The family is "none" if the sequence is not significantly like its nearest members.
    """
    names, labels, sizes = np.unique(known.family.to_numpy(), return_inverse=True, return_counts=True)
    space = make_pipeline(Pooled(model), SCML())
    points = space.fit_transform(known.sequence.tolist(), labels)
    # No more voters than the smallest family has members, or it could never win.
    voters = nearest(space.transform(sequences), points, min(VOTERS, int(sizes.min())))
    winners, shares = vote(labels[voters])
    asked, places = np.nonzero(
        (won := labels[voters] == winners[:, None]) & (won.cumsum(axis=1) <= WITNESSES)
    )
    members = known.sequence.iloc[voters[asked, places]].tolist()
    found = Aligner(model).align_many([sequences[k] for k in asked], members, paired=True)
    table = pd.DataFrame(
        [(a.among(len(known)).evalue, a.probability) for a in found], columns=["evalue", "probability"]
    )
    evalues = table.evalue.groupby(asked).min()
    # The paper's model has no E-values.
    belongs = (evalues <= EVALUE) | (evalues.isna() & (table.probability.groupby(asked).max() > 0.5))
    return pd.DataFrame(
        {"family": np.where(belongs, names[winners], "none"), "vote": shares, "evalue": evalues}
    )
