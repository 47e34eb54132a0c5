"""Drawing pairs of homologous domains from a split, bare or extended into their proteins."""

from itertools import pairwise

import numpy as np
import pandas as pd

from dedal.bio.pairing import aligned_pairs, identity, ungapped
from dedal.data.examples import Example
from dedal.data.prepared import SEEN, SPLITS, TRAIN, UNSEEN, Prepared

KINDS = (SEEN, UNSEEN)
SETTINGS = {"extended domains": True, "raw domains": False}


def flanks(before: str, after: str, room: int, rng: np.random.Generator) -> tuple[str, str]:
    """Section S1.1: a total drawn uniformly up to what there is and what fits, divided uniformly."""
    total = int(rng.integers(min(len(before) + len(after), room) + 1))
    prefix = rng.integers(max(total - len(after), 0), min(total, len(before)) + 1)
    return before[len(before) - prefix :], after[: total - prefix]


class PairSampler:
    """A domain is drawn uniformly, and then another of its family from the same split.

    With `members`, only so many of each family are ever drawn, and each always with the same flanks.
    """

    def __init__(self, data: Prepared, split: str, members: int | None = None):
        index = data.index[data.index.split == split]
        if members:
            index = index.sample(frac=1, random_state=0).groupby("family").head(members).sort_index()
        index = index[index.duplicated("family", keep=False)]
        self._data, self._domains, self._fixed = data, index.index.to_numpy(), bool(members)
        self._groups = index[data.settings.homology].to_numpy()
        families = index.groupby("family").family  # each one's rows are together
        self._ranks, self._sizes = families.cumcount().to_numpy(), families.transform("size").to_numpy()

    def draw(self, rng: np.random.Generator, extended: bool) -> Example:
        """Flanks come last from `rng`, so the same state gives the same two domains, bare or extended."""
        pairs = np.zeros(0)
        while not len(pairs):
            k = rng.integers(len(self._domains))
            rank, size = self._ranks[k], self._sizes[k]
            both = self._domains[[k, k - rank + (rank + rng.integers(1, size)) % size]].tolist()
            rows = [self._data.row(domain) for domain in both]
            pairs = aligned_pairs(*rows)
        example = Example("pfam", self._groups[k], ungapped(rows[0]), ungapped(rows[1]), pairs, True)
        if extended:
            example = example.flanked(*(self._flanks(d, None if self._fixed else rng) for d in both))
        return example.shorter_first()

    def sequences(self, extended: bool) -> list[str]:
        """All that can be drawn, given `members`."""
        return [
            ungapped(self._data.row(domain)).join(self._flanks(domain) if extended else ("", ""))
            for domain in self._domains.tolist()
        ]

    def _flanks(self, domain: int, rng: np.random.Generator | None = None) -> tuple[str, str]:
        room = self._data.settings.longest - len(ungapped(self._data.row(domain)))
        return flanks(*self._data.context(domain), room, rng or np.random.default_rng(domain))


def fixed(data: Prepared, split: str, extended: bool, count: int) -> list[Example]:
    """The same pairs for every model; a smaller count gives the first of them."""
    pairs, seed = PairSampler(data, split), [data.settings.seed, SPLITS.index(split)]
    return [pairs.draw(np.random.default_rng([*seed, k]), extended) for k in range(count)]


def unrelated(examples: list[Example]) -> list[int]:
    """Each k at which one example's y and the next one's x make a pair that is not homologous."""
    return [k for k, (a, b) in enumerate(pairwise(examples)) if a.group != b.group]


def identities(examples: list[Example]) -> np.ndarray:
    return np.array([identity(example.x, example.y, example.pairs) for example in examples])


def identity_bins(values: np.ndarray, edges: tuple[float, ...]) -> pd.Categorical:
    names = [f"< {edges[0]:g}", *(f"{a:g}–{b:g}" for a, b in pairwise(edges)), f"≥ {edges[-1]:g}"]
    return pd.cut(values, [0, *edges, np.inf], right=False, labels=names)


def bin_counts(data: Prepared, sweep_pairs: int, test_pairs: int) -> pd.DataFrame:
    """How many of the pairs that the later notebooks score fall in each bin, and are remote."""
    rows = []
    for split in SPLITS[1:]:
        count = test_pairs if split.startswith("test") else sweep_pairs // 2
        values = identities(fixed(data, split, False, count))
        counts = identity_bins(values, data.settings.identity_edges).value_counts()
        rows.append({"split": split, **counts, "remote": (values < data.settings.remote_identity).sum()})
    return pd.DataFrame(rows)


def illustration(data: Prepared, count: int) -> Example:
    """The first short, remote pair of raw test domains. How well any method aligns it plays no part."""
    examples = fixed(data, f"test, {SEEN}", False, count)
    remote = identities(examples) < data.settings.remote_identity
    return min(zip(examples, remote, strict=True), key=lambda both: (len(both[0].y) > 80, not both[1]))[0]


def describe(data: Prepared, count: int) -> pd.DataFrame:
    """Training pairs, with what the paper's figures S1 and S6 show."""
    tables = []
    for setting, extended in SETTINGS.items():
        examples = fixed(data, TRAIN, extended, count)
        outside = [len(e.x) + len(e.y) - (e.pairs[-1] - e.pairs[0] + 1).sum() for e in examples]
        lengths = [len((e.x, e.y)[k % 2]) for k, e in enumerate(examples)]
        columns = {"outside": outside, "length": lengths, "identity": identities(examples)}
        tables.append(pd.DataFrame({"setting": setting, **columns}))
    return pd.concat(tables, ignore_index=True)
