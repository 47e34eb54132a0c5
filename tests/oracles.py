"""Slow, plain definitions of what dedal.dp computes. They share no code with it."""

from itertools import combinations

import numba
import numpy as np


def all_paths(n, m):
    for k in range(min(n, m) + 1):
        for rows in combinations(range(n), k):
            for columns in combinations(range(m), k):
                yield list(zip(rows, columns, strict=True))


def path_score(path, S, O, E, mode="local"):
    n, m = S.shape

    def gap(cells):
        return sum((E if k else O)[cell] for k, cell in enumerate(cells))

    def overhangs(rows, column, row, columns):
        costs = gap([(i, column) for i in rows]), gap([(row, j) for j in columns])
        return {"local": 0, "global": sum(costs), "semiglobal": min(costs)}[mode]

    if not path:
        return -overhangs(range(n), 0, 0, range(m)) if mode == "global" else 0.0
    total = sum(S[cell] for cell in path)
    for (i, j), (k, l) in zip(path, path[1:], strict=False):  # noqa: RUF007
        total -= gap([(i, b) for b in range(j + 1, l)]) + gap([(a, l - 1) for a in range(i + 1, k)])
    (i, j), (k, l) = path[0], path[-1]
    return (
        total
        - overhangs(range(i), 0, 0, range(j))
        - overhangs(range(k + 1, n), m - 1, n - 1, range(l + 1, m))
    )


def enumerate_paths(S, O, E, tau, mode="local"):
    """The score, the match posteriors, and each path's probability."""
    S, O, E = (np.asarray(matrix, np.float64) for matrix in (S, O, E))
    paths = list(all_paths(*S.shape))
    scores = np.array([path_score(path, S, O, E, mode) for path in paths])
    total = tau * np.logaddexp.reduce(scores / tau) if tau else scores.max()
    chances = np.exp((scores - total) / tau) if tau else np.arange(len(paths)) == scores.argmax()
    posteriors = np.zeros(S.shape)
    for path, chance in zip(paths, chances, strict=True):
        for cell in path:
            posteriors[cell] += chance
    return total, posteriors, dict(zip(map(tuple, paths), chances, strict=True))


def as_path(partners):
    return tuple((i, j) for i, j in enumerate(np.asarray(partners).tolist()) if j >= 0)


@numba.njit(cache=True)
def _log_forward(S, o, e):
    n, m = S.shape
    M = np.full((n + 1, m + 1), -np.inf)
    X, Y = np.full((2, m + 1), -np.inf), np.full((2, m + 1), -np.inf)
    for i in range(1, n + 1):
        now, up = i % 2, 1 - i % 2
        for j in range(1, m + 1):
            M[i, j] = S[i - 1, j - 1] + _log_sum((0.0, M[i - 1, j - 1], X[up, j - 1], Y[up, j - 1]))
            X[now, j] = _log_sum((M[i, j - 1] - o, X[now, j - 1] - e))
            Y[now, j] = _log_sum((M[i - 1, j] - o, X[up, j] - o, Y[up, j] - e))
    return M[1:, 1:]


@numba.njit(cache=True)
def _log_sum(terms):
    top, total = max(terms), 0.0
    for term in terms:
        if term > top - 40:
            total += np.exp(term - top)
    return top + np.log(total) if total else top


def log_space(S, gap_open, gap_extend, tau):
    """Local score and posteriors in float64. Gaps are constant, so a path read backwards scores alike."""
    S, gaps = np.asarray(S, np.float64) / tau, (gap_open / tau, gap_extend / tau)
    forward = _log_forward(S, *gaps)
    backward = _log_forward(S[::-1, ::-1].copy(), *gaps)[::-1, ::-1]
    top = max(forward.max(), 0)
    total = top + np.log(np.exp(forward - top).sum() + np.exp(-top))
    return tau * total, np.exp(forward + backward - S - total)
