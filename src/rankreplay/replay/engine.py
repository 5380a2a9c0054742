"""The replay kernel: order each request's candidates, and fill its slots.

Indices are unsigned in the hot loops, which spares numba its check for negative ones.
"""

import numpy as np
from numpy import uint64 as u64

from rankreplay.base.jit import inline, kernel

_LANES = 64  # Requests that are ordered side by side, with vector instructions and no branches.
_ROW_BITS = 20  # So a request holds at most 2 ** 20 candidates.
_ROW_MASK = (1 << _ROW_BITS) - 1


@inline
def _rank_scores(
    rank: np.ndarray,
    quality: np.ndarray,
    bid: np.ndarray,
    reserve: np.ndarray,
    first: int,
    min_price: float,
    min_quality: float,
    slack: float,
) -> None:
    """Bid times quality, or minus infinity for a candidate that is not eligible."""
    own_bid, own_reserve, one_bid, one_reserve = bid.size > 1, reserve.size > 1, bid[0], reserve[0]
    least_bid = min_price / slack
    for i in range(u64(rank.size)):
        at = u64(first) + i
        offer = bid[at] if own_bid else one_bid
        score = offer * quality[at]
        passes = score * slack >= (reserve[at] if own_reserve else one_reserve)
        passes &= (offer >= least_bid) & (quality[at] > min_quality)
        rank[i] = min(score, 1e308) + 0.0 if passes else -np.inf  # Adding 0 makes -0.0 equal 0.0.


@inline
def _find_best(best: np.ndarray, rank: np.ndarray, starts: np.ndarray, keep: int) -> None:
    """Each lane's highest scores, sorted, each with its row's offset in place of its last bits."""
    lanes = starts.size - 1
    deepest = 0
    for lane in range(lanes):
        deepest = max(deepest, starts[lane + 1] - starts[lane])
    for k in range(u64(keep + 1)):
        for lane in range(u64(_LANES)):
            best[k, lane] = -np.inf
    arriving = best[-1]
    for offset in range(deepest):
        for lane in range(u64(lanes)):
            at = starts[lane] + offset
            score = rank[u64(at - starts[0])] if at < starts[lane + u64(1)] else -np.inf
            bits = np.float64(score).view(np.int64) & ~_ROW_MASK | offset * (score > -np.inf)
            arriving[lane] = np.int64(bits).view(np.float64)
        for k in range(u64(min(keep, offset + 1))):
            for lane in range(u64(_LANES)):
                held, new = best[k, lane], arriving[lane]
                best[k, lane] = held if held > new else new
                arriving[lane] = held if held < new else new


@inline
def _count_best(
    best: np.ndarray, bits: np.ndarray, keep: int, kept: np.ndarray, close: np.ndarray
) -> None:
    """How many each lane kept, and whether any two are too close to order without all bits."""
    for lane in range(u64(_LANES)):
        kept[lane] = close[lane] = 0
    for k in range(keep):
        for lane in range(u64(_LANES)):
            real = best[u64(k), lane] > -np.inf
            kept[lane] += real
            same = u64(bits[u64(k), lane] ^ bits[u64(k + 1), lane]) <= u64(_ROW_MASK)
            close[lane] |= real & same & (k + 1 < keep)


@inline
def _settle_ties(order: np.ndarray, rank: np.ndarray, item: np.ndarray, salt: np.uint64) -> None:
    """Order close or equal scores exactly. Equal ones go by a hash of request and item."""
    odd = u64(0x9E3779B97F4A7C15)
    filled = 0
    for i in range(item.size):
        draw = (item[i] ^ salt) * odd
        k = filled
        while k > 0:
            other = order[k - 1]
            if rank[other] > rank[i] or (
                rank[other] == rank[i] and (item[other] ^ salt) * odd >= draw
            ):
                break
            order[k] = other
            k -= 1
        order[k] = i
        filled = min(filled + 1, order.size - 1)


@inline
def _mark_gaps(held: np.ndarray, position: np.ndarray) -> None:
    """A position above the last shown one, with no row of its own, is something else's slot."""
    deepest = 0
    for logged in position:
        deepest = max(deepest, logged)
    for slot in range(held.size):
        held[slot] = slot < deepest
    for logged in position:
        if logged < held.size:
            held[logged] = False


def workspace(slots: int, widest: int, rows: int) -> tuple[np.ndarray, ...]:
    """What `fill_slots` works in. `widest` is the most rows in any request."""
    # One past the slots sets the last price, and one more shows whether that one is tied.
    keep = min(slots + 2, widest)
    ranks, best = np.empty(min(_LANES * widest, rows)), np.empty((keep + 1, _LANES))
    kept, close, exact = (np.empty(size, np.int64) for size in (_LANES, _LANES, keep + 1))
    return ranks, best, best.view(np.int64), kept, close, exact, np.zeros(slots + 2, bool)


@kernel
def fill_slots(
    starts: np.ndarray,
    salt: np.ndarray,
    item: np.ndarray,
    logged_position: np.ndarray,
    has_gap: np.ndarray,
    quality: np.ndarray,
    bid: np.ndarray,
    reserve: np.ndarray,
    slots: int,
    min_quality: float,
    min_price: float,
    mainline_slots: int,
    mainline_reserve: float,
    slack: float,
    work: tuple[np.ndarray, ...],
    ends: np.ndarray,
    row: np.ndarray,
    position: np.ndarray,
    next_rank: np.ndarray,
) -> None:
    """Fill in the placements' starts, rows and positions, and the rank score that follows each.

    `bid` and `reserve` may each be one number for all. A NaN quality is never shown. A bid or a
    rank score reaches its floor if `slack` times it does.
    """
    ranks, best, order, kept, close, exact, held = work
    requests, keep = starts.size - 1, exact.size - 1
    out = 0
    for block in range(0, requests, _LANES):
        lanes = min(_LANES, requests - block)
        base = starts[block]
        rank = ranks[: starts[block + lanes] - base]
        _rank_scores(rank, quality, bid, reserve, base, min_price, min_quality, slack)
        _find_best(best, rank, starts[block : block + lanes + 1], keep)
        _count_best(best, order, keep, kept, close)

        for lane in range(u64(lanes)):
            request = u64(block) + lane
            first, end, count = starts[request], starts[request + u64(1)], kept[lane]
            if close[lane]:
                _settle_ties(exact, rank[first - base : end - base], item[first:end], salt[request])
                for k in range(count):
                    order[k, lane] = exact[k]
            gaps = has_gap.size > 0 and has_gap[request]
            if gaps:
                _mark_gaps(held, logged_position[first:end])
            slot = 0
            for k in range(min(count, slots)):
                at = first + (order[u64(k), lane] & _ROW_MASK)
                slot += 1
                if slot <= mainline_slots and rank[u64(at - base)] * slack < mainline_reserve:
                    slot = mainline_slots + 1
                while gaps and slot <= slots and held[u64(slot)]:
                    slot += 1
                if slot > slots:
                    break
                follower = first - base + (order[u64(min(k + 1, count - 1)), lane] & _ROW_MASK)
                next_rank[u64(out)] = rank[u64(follower)] * (k + 1 < count)
                row[u64(out)], position[u64(out)] = at, slot
                out += 1
            ends[request + u64(1)] = out


@kernel
def apply_caps(
    starts: np.ndarray,
    salt: np.ndarray,
    item: np.ndarray,
    quality: np.ndarray,
    bid: np.ndarray,
    reserve: np.ndarray,
    min_quality: float,
    min_price: float,
    slack: float,
    groups: np.ndarray,
    most: np.ndarray,
    work: tuple[np.ndarray, np.ndarray, np.ndarray],
    kept: np.ndarray,
    rival: np.ndarray,
) -> None:
    """Keep each request's best rows, passing over any whose group under some cap is full.

    A kept row's `rival` is the best that it kept out: one that only its own groups had no room for.
    """
    ranks, is_full, picks = work
    best, chosen = picks[:2], picks[2:]  # One past the slots sets the last price.
    for request in range(starts.size - 1):
        first, end = starts[request], starts[request + 1]
        size, count = end - first, 0
        rank, left = ranks[0, :size], ranks[1, :size]
        _rank_scores(rank, quality, bid, reserve, first, min_price, min_quality, slack)
        for i in range(size):
            left[i] = rank[i]
            for cap in range(most.size):
                is_full[cap, i] = False
        while count < min(chosen.size, size):
            _settle_ties(best, left, item[first:end], salt[request])
            if left[best[0]] == -np.inf:
                break
            row = first + best[0]
            kept[row], left[best[0]], chosen[count] = True, -np.inf, row
            count += 1
            for cap in range(most.size):
                group, taken = groups[cap, row], 0
                for k in range(count):
                    taken += groups[cap, chosen[k]] == group
                for i in range(size * (taken == most[cap])):
                    if groups[cap, first + i] == group and rank[i] <= rank[row - first]:
                        is_full[cap, i], left[i] = not kept[first + i], -np.inf
        for i in range(size):
            for k in range(count):
                is_out, is_rival = False, True
                for cap in range(most.size):
                    is_out |= is_full[cap, i]
                    is_rival &= (
                        not is_full[cap, i] or groups[cap, first + i] == groups[cap, chosen[k]]
                    )
                if not is_out:
                    break
                if is_rival:
                    rival[chosen[k]] = max(rival[chosen[k]], rank[i])
