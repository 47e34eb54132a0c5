"""Equation 1 in Triton: one program a pair, a row at a time, in strips of BLOCK columns.

X is an associative scan along the row. Soft scores are logarithms to base 2, in units of tau.
"""

import triton
import triton.language as tl

from dedal.dp import tape

NEVER = tl.constexpr(-1e30)
STARTS, OPENS_X, OPENS_Y = tl.constexpr(tape.STARTS), tl.constexpr(tape.OPENS_X), tl.constexpr(tape.OPENS_Y)
IS_M, IS_NOT_Y, ENDED = tl.constexpr(tape.IS_M), tl.constexpr(tape.IS_NOT_Y), tl.constexpr(tape.ENDED)
SHARES = tl.constexpr(tape.SHARES)


@triton.jit
def _plus(a: tl.tensor, b: tl.tensor, SOFT: tl.constexpr) -> tuple:
    """The maximum or the soft one, and a's share of it."""
    first = a >= b
    total = tl.maximum(a, b)
    if SOFT:
        lesser = tl.exp2(-tl.abs(a - b))
        total += tl.log2(1.0 + lesser)
        share = tl.where(first, 1.0, lesser) / (1.0 + lesser)
    else:
        share = first.to(tl.int8)
    return total, share


@triton.jit
def _join_hard(step: tl.tensor, value: tl.tensor, next_step: tl.tensor, next_value: tl.tensor) -> tuple:
    return step + next_step, tl.maximum(next_value, value + next_step)


@triton.jit
def _join_soft(step: tl.tensor, value: tl.tensor, next_step: tl.tensor, next_value: tl.tensor) -> tuple:
    total, _ = _plus(next_value, value + next_step, True)
    return step + next_step, total


@triton.jit
def _join_linear(step: tl.tensor, value: tl.tensor, next_step: tl.tensor, next_value: tl.tensor) -> tuple:
    return step * next_step, next_value + value * next_step


@triton.jit
def _neighbour(row: tl.tensor, edge: tl.tensor, SIDE: tl.constexpr, BLOCK: tl.constexpr) -> tl.tensor:
    """row[j + SIDE], with `edge` where that is outside the strip."""
    lane = tl.arange(0, BLOCK) + SIDE
    inside = (lane >= 0) & (lane < BLOCK)
    return tl.where(inside, tl.gather(row, tl.where(inside, lane, 0), 0), edge)


@triton.jit
def _keep(place: tl.tensor, row: tl.tensor, LANE: tl.constexpr, BLOCK: tl.constexpr) -> None:
    lane = tl.arange(0, BLOCK)
    tl.store(place + 0 * lane, row, mask=lane == LANE)


@triton.jit
def _cells(S: tl.tensor, O: tl.tensor, E: tl.tensor, cell: tl.tensor, inside: tl.tensor) -> tuple:
    return tl.load(S + cell, inside, NEVER), tl.load(O + cell, inside, 0.0), tl.load(E + cell, inside, 0.0)


@triton.jit
def forward(
    lengths: tl.tensor,
    scales: tl.tensor,  # 1 / (tau log 2)
    S: tl.tensor,
    O: tl.tensor,
    E: tl.tensor,
    START: tl.tensor,
    END: tl.tensor,
    totals: tl.tensor,  # [batch, M]: of the alignments that end in each column
    best_rows: tl.tensor,  # [batch, M]: where the best of those ends
    edges: tl.tensor,  # [batch, STRIPS, N, 3]: M, X and the sum of all states in each strip's last column
    shares: tl.tensor,  # [batch, N, SHARES, M] if SOFT, else [batch, N, M] with a bit for each
    N: tl.constexpr,
    M: tl.constexpr,
    BLOCK: tl.constexpr,
    STRIPS: tl.constexpr,
    SOFT: tl.constexpr,
    OVERHANGS: tl.constexpr,
    RECORD: tl.constexpr,
) -> None:
    pair = tl.program_id(0).to(tl.int64)
    n, m, scale = tl.load(lengths + 2 * pair), tl.load(lengths + 2 * pair + 1), tl.load(scales + pair)
    for strip in range(STRIPS):
        j = strip * BLOCK + tl.arange(0, BLOCK)
        never = tl.full((BLOCK,), NEVER, tl.float32)
        anything, m_or_x, y, total = never, never, never, never
        best_row, sound = tl.zeros((BLOCK,), tl.int32), j >= 0
        rows = tl.where(strip * BLOCK < m, n, 0)
        s_next, o_next, e_next = _cells(S, O, E, pair * N * M + j, j < tl.where(rows > 0, m, 0))
        for i in range(rows):
            cell = (pair * N + i) * M + j
            s, o, e = s_next, o_next, e_next
            # Asked for a row early: with one program a pair, nothing else would hide the wait.
            s_next, o_next, e_next = _cells(S, O, E, cell + M, j < tl.where(i + 1 < rows, m, 0))
            sound &= s - o - e < float("inf")
            s, o, e = (
                tl.maximum(s * scale, NEVER),
                tl.maximum(-o * scale, NEVER),
                tl.maximum(-e * scale, NEVER),
            )
            start, end = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
            if OVERHANGS:
                start = tl.maximum(tl.load(START + cell, j < m, 0.0) * scale, NEVER)
                end = tl.maximum(tl.load(END + cell, j < m, 0.0) * scale, NEVER)

            edge = edges + ((pair * STRIPS + strip) * N + i) * 3
            left_m, left_x, left_above = never, never, never
            if STRIPS > 1:
                left_m = tl.load(edge - 3 * N + 0 * j, j >= BLOCK, NEVER)
                left_x = tl.load(edge - 3 * N + 1 + 0 * j, j >= BLOCK, NEVER)
                left_above = tl.load(edge - 3 * N - 1 + 0 * j, tl.where(i > 0, j, 0) >= BLOCK, NEVER)

            entry, starts = _plus(start, _neighbour(anything, left_above, -1, BLOCK), SOFT)
            match = s + entry
            opened = _neighbour(match, left_m, -1, BLOCK) + o
            if SOFT:
                steps, x = tl.associative_scan((e, opened), 0, _join_soft)
            else:
                steps, x = tl.associative_scan((e, opened), 0, _join_hard)
            if STRIPS > 1:
                x, _unused = _plus(x, left_x + steps, SOFT)
            y, opens_y = _plus(m_or_x + o, y + e, SOFT)
            m_or_x, is_m = _plus(match, x, SOFT)
            anything, is_not_y = _plus(m_or_x, y, SOFT)
            best_row = tl.where(total >= match + end, best_row, i)
            total, ended = _plus(total, match + end, SOFT)

            if STRIPS > 1:
                _keep(edge, match, BLOCK - 1, BLOCK)
                _keep(edge + 1, x, BLOCK - 1, BLOCK)
                _keep(edge + 2, anything, BLOCK - 1, BLOCK)
            if RECORD:
                _again, opens_x = _plus(opened, _neighbour(x, left_x, -1, BLOCK) + e, SOFT)
                if SOFT:
                    row = shares + (pair * N + i) * SHARES * M + j
                    tl.store(row + STARTS * M, starts, j < M)
                    tl.store(row + OPENS_X * M, opens_x, j < M)
                    tl.store(row + OPENS_Y * M, opens_y, j < M)
                    tl.store(row + IS_M * M, is_m, j < M)
                    tl.store(row + IS_NOT_Y * M, is_not_y, j < M)
                    tl.store(row + ENDED * M, ended, j < M)
                else:
                    bits = starts << STARTS | opens_x << OPENS_X | opens_y << OPENS_Y
                    tl.store(
                        shares + cell, bits | is_m << IS_M | is_not_y << IS_NOT_Y | ended << ENDED, j < M
                    )
        tl.store(totals + pair * M + j, tl.where(sound, tl.where(j < m, total, NEVER), float("nan")), j < M)
        tl.store(best_rows + pair * M + j, best_row, j < M)
        tl.debug_barrier()  # other threads read this strip's edges next


@triton.jit
def backward(
    lengths: tl.tensor,
    shares: tl.tensor,
    endings: tl.tensor,  # [batch, M]: the probability of ending in each column
    edges: tl.tensor,  # [batch, STRIPS, N, 3]: what flows left out of each strip's first column
    dS: tl.tensor,
    dO: tl.tensor,
    dE: tl.tensor,
    dSTART: tl.tensor,
    dEND: tl.tensor,
    N: tl.constexpr,
    M: tl.constexpr,
    BLOCK: tl.constexpr,
    STRIPS: tl.constexpr,
    COUNT: tl.constexpr,  # how many of the five gradients are wanted
) -> None:
    """Every quantity is the probability that the path passes some way. Padding gets zeros."""
    pair = tl.program_id(0).to(tl.int64)
    n, m = tl.load(lengths + 2 * pair), tl.load(lengths + 2 * pair + 1)
    for done in range(STRIPS):
        strip = STRIPS - 1 - done
        j = strip * BLOCK + tl.arange(0, BLOCK)
        ending = tl.load(endings + pair * M + j, j < m, 0.0)
        zero = tl.zeros((BLOCK,), tl.float32)
        diagonal, y_opened, y_extended = zero, zero, zero
        for below in range(N):
            i = N - 1 - below
            width = tl.where(i < n, m, 0)
            row, inside = shares + (pair * N + i) * SHARES * M + j, j < width
            starts, ended = tl.load(row + STARTS * M, inside, 0.0), tl.load(row + ENDED * M, inside, 1.0)
            is_m, is_not_y = tl.load(row + IS_M * M, inside, 0.0), tl.load(row + IS_NOT_Y * M, inside, 0.0)
            opens_x, opens_y = (
                tl.load(row + OPENS_X * M, inside, 0.0),
                tl.load(row + OPENS_Y * M, inside, 0.0),
            )
            next_opens_x = tl.load(row + OPENS_X * M + 1, j + 1 < width, 0.0)

            edge = edges + ((pair * STRIPS + strip) * N + i) * 3
            right_x, right_below = zero, zero
            if STRIPS > 1:
                right_x = tl.load(edge + 3 * N + 0 * j, j < (STRIPS - 1) * BLOCK, 0.0)
                right_below = tl.load(
                    edge + 3 * N + 4 + 0 * j, j < tl.where(below > 0, (STRIPS - 1) * BLOCK, 0), 0.0
                )

            anything = _neighbour(diagonal, right_below, 1, BLOCK)
            y = anything * (1.0 - is_not_y) + y_extended
            m_or_x = anything * is_not_y + y_opened
            steps, x = tl.associative_scan((1.0 - next_opens_x, m_or_x * (1.0 - is_m)), 0, _join_linear, True)
            x += steps * right_x
            ends_here, ending = ending * (1.0 - ended), ending * ended
            match = m_or_x * is_m + ends_here + _neighbour(x, right_x, 1, BLOCK) * next_opens_x
            diagonal, y_opened, y_extended = match * (1.0 - starts), y * opens_y, y * (1.0 - opens_y)

            if STRIPS > 1:
                _keep(edge, x, 0, BLOCK)
                _keep(edge + 1, diagonal, 0, BLOCK)
            cell = (pair * N + i) * M + j
            tl.store(dS + cell, tl.where(inside, match, 0.0), j < M)
            if COUNT > 1:
                tl.store(dO + cell, tl.where(inside, -x * opens_x - y_opened, 0.0), j < M)
                tl.store(dE + cell, tl.where(inside, x * (opens_x - 1.0) - y_extended, 0.0), j < M)
            if COUNT > 3:
                tl.store(dSTART + cell, tl.where(inside, match * starts, 0.0), j < M)
                tl.store(dEND + cell, tl.where(inside, ends_here, 0.0), j < M)
        tl.debug_barrier()


@triton.jit
def trace(
    shares: tl.tensor,
    ends: tl.tensor,  # [batch, COUNT, 2]: each path's last possible row, or -1, and its last column
    seeds: tl.tensor,
    partners: tl.tensor,  # [batch, COUNT, N]
    N: tl.constexpr,
    M: tl.constexpr,
    COUNT: tl.constexpr,
    BLOCK: tl.constexpr,
    SOFT: tl.constexpr,
) -> None:
    """One lane a path. Its state is the entry of the tape that it must read next."""
    pair = tl.program_id(0).to(tl.int64)
    seed = tl.load(seeds + pair)
    for first_path in range(0, COUNT, BLOCK):
        k = first_path + tl.arange(0, BLOCK)
        path = pair * COUNT + k
        i, j = tl.load(ends + 2 * path, k < COUNT, -1), tl.load(ends + 2 * path + 1, k < COUNT, 0)
        for row in range(N):
            tl.store(partners + path * N + row, -1, k < COUNT)
        tl.debug_barrier()
        state, draws = tl.full((BLOCK,), ENDED, tl.int32), k.to(tl.int64) << 32
        while tl.max(tl.minimum(i, j)) >= 0:
            going = tl.minimum(i, j) >= 0
            if SOFT:
                share = tl.load(shares + ((pair * N + i) * SHARES + state) * M + j, going, 0.0)
                first = tl.rand(seed, draws) < share
                draws += 1
            else:
                first = (tl.load(shares + (pair * N + i) * M + j, going, 0).to(tl.int32) >> state & 1) == 1
            paired = state == STARTS
            tl.store(partners + path * N + i, j, going & paired)
            up = paired | (state == OPENS_Y) | ((state == ENDED) & first)
            i = tl.where(paired & first, -1, i - up.to(tl.int32))
            j -= (paired | (state == OPENS_X)).to(tl.int32)
            after = tl.where(first, STARTS, OPENS_X)  # from IS_M or OPENS_X
            after = tl.where((state == IS_NOT_Y) | (state == OPENS_Y), tl.where(first, IS_M, OPENS_Y), after)
            after = tl.where(state == ENDED, tl.where(first, ENDED, STARTS), after)
            state = tl.where(paired, IS_NOT_Y, after)
