"""The kernel against hand arithmetic, and against a slow and obvious twin."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from rankreplay.base.hashing import mix
from rankreplay.replay import Auction, Candidates, replay
from rankreplay.replay.reserves import RisingReserve

CURVE = np.array([1, 0.6, 0.3])


def candidates(sizes, items=None, position=None):
    starts = np.r_[0, np.cumsum(sizes)]
    items = np.arange(starts[-1]) if items is None else np.asarray(items)
    requests = np.arange(len(sizes), dtype=np.uint64)
    position = None if position is None else np.asarray(position, np.int16)
    return Candidates(starts, mix(requests, 1), mix(items.astype(np.uint64), 2), position)


def page(score, position=None, options=None, **auction):
    rules = Auction(**auction) if auction else None
    one = candidates([len(score)], position=position)
    found = replay(one, np.array(score, float), CURVE, rules, **options or {})
    prices = [] if found.price is None else found.price.tolist()
    return found.row.tolist(), found.position.tolist(), prices


# Rank scores: .12, .30, .20, .05
SCORES, BIDS = [0.06, 0.1, 0.04, 0.05], np.array([2.0, 3, 5, 1])


@pytest.mark.parametrize(
    ("settings", "rows", "prices"),
    [
        ({}, [1, 2, 0], [0.2 / 0.1, 0.12 / 0.04, 0.05 / 0.06]),
        ({"pricing": "first"}, [1, 2, 0], [3, 5, 2]),
        (
            {"pricing": "vcg"},
            [1, 2, 0],
            [
                (0.4 * 0.2 + 0.3 * 0.12 + 0.3 * 0.05) / 0.1,
                (0.3 * 0.12 + 0.3 * 0.05) / 0.6 / 0.04,
                0.05 / 0.06,
            ],
        ),
        ({"reserve": 0.15}, [1, 2], [0.2 / 0.1, 0.15 / 0.04]),
        (
            {"reserve": 0.15, "pricing": "vcg"},
            [1, 2],
            [(0.4 * 0.2 + 0.6 * 0.15) / 0.1, 0.15 / 0.04],
        ),
        ({"reserve": 0.25}, [1], [0.25 / 0.1]),  # A lone bidder wins, and pays the reserve.
        ({"reserve": 0.5}, [], []),
        ({"min_price": 2.5}, [1, 2], [2.5, 2.5]),
        ({"squash": 0}, [2, 1, 0], [3, 2, 1]),
        ({"reserve": np.array([0.1, 0.25, 0.21, 0])}, [1, 0, 3], [2.5, 0.1 / 0.06, 0]),
    ],
)
def test_prices_by_hand(settings, rows, prices):
    found = page(SCORES, bid=BIDS, **settings)
    assert found[0] == rows
    assert found[2] == pytest.approx(prices)


def test_an_ad_below_the_mainline_reserve_starts_the_sidebar():
    found = page(SCORES, bid=BIDS, mainline_slots=2, mainline_reserve=0.25)
    assert found[:2] == ([1, 2], [1, 3])
    assert found[2] == pytest.approx([0.25 / 0.1, 0.12 / 0.04])


def test_a_boost_lifts_the_rank_and_cuts_the_price():
    found = page(SCORES, options={"boost": np.array([3.0, 1, 1, 1])}, bid=BIDS)
    assert found[0] == [0, 1, 2]
    assert found[2][0] == pytest.approx(0.3 / (3 * 0.06))


def test_a_capped_ad_neither_shows_nor_sets_a_price():
    advertiser = mix(np.array([7, 8, 8, 9], np.uint64), 0)
    found = page(SCORES, options={"caps": [(advertiser, 1)]}, bid=BIDS)
    assert found[0] == [1, 0, 3]
    assert found[2] == pytest.approx([0.12 / 0.1, 0.05 / 0.06, 0])


def test_organic_ranking_shows_negative_scores_and_an_auction_hides_zero():
    assert page([-3, -1, 0, -2])[0] == [2, 1, 3]
    assert page([0, 0.1], bid=1.0, squash=0)[0] == [1]


def test_a_gap_in_the_logged_positions_stays():
    assert page([1, 2, 3], position=[1, 3, 0])[:2] == ([2, 1], [1, 3])


def test_scores_that_differ_in_the_last_bit_keep_their_order():
    close = 0.1 + np.arange(5) * np.spacing(0.1)
    assert page(close[[2, 4, 0, 3, 1]])[0] == [1, 3, 0]


def test_ties_are_even_and_ignore_row_order():
    items, winners = np.tile(np.arange(4), 4000), []
    for order in (items, items[::-1]):
        found = replay(candidates([4] * 4000, order), np.ones(items.size), CURVE)
        winners.append(order[found.row])
    assert np.array_equal(*winners)
    firsts = Counter(zip(winners[0][::3], winners[0][1::3], strict=True))
    assert len(firsts) == 12
    assert all(abs(count - 4000 / 12) < 75 for count in firsts.values())


def slow_auction(score, bid, reserve, curve, pricing, squash, min_price):
    rank = bid * score**squash
    order = [i for i in np.argsort(-rank) if rank[i] >= reserve and bid[i] >= min_price]
    follows = [*rank[order[1:]], reserve]
    shown = order[: len(curve)]
    lost = -np.diff([*curve[: len(shown)], 0])
    for k, i in enumerate(shown):
        harm = lost[k:] @ np.maximum(follows[k : len(shown)], min_price * score[i] ** squash)
        owed = {"gsp": follows[k], "vcg": harm / curve[k], "first": rank[i]}[pricing]
        yield i, k + 1, min(max(owed / score[i] ** squash, min_price), bid[i])


@pytest.mark.parametrize("seed", range(24))
def test_the_kernel_agrees_with_its_slow_twin(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, random.choice([3, 12, 300]), 150)
    score, bid = random.lognormal([[-3], [0]], 0.8, (2, sizes.sum()))
    curve = np.sort(random.random(random.choice([1, 4, 50])))[::-1]
    settings = {
        "reserve": random.choice([0, 0.03, 0.2]),
        "pricing": ("gsp", "vcg", "first")[seed % 3],
        "squash": random.choice([1, 0.6]),
        "min_price": random.choice([0, 0.5]),
    }
    log = candidates(sizes)
    found = replay(log, score, curve, Auction(bid, **settings))
    expected = [
        (start + row, position, price)
        for start, end in zip(log.starts, log.starts[1:], strict=False)
        for row, position, price in slow_auction(
            score[start:end], bid[start:end], curve=curve, **settings
        )
    ]
    assert np.column_stack((found.row, found.position, found.price)) == pytest.approx(
        np.array(expected)
    )


@pytest.mark.parametrize("seed", range(12))
def test_pages_cut_by_a_higher_reserve_are_those_of_a_fresh_auction(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 9, 150)
    logged = np.concatenate([random.permutation(10)[:size] for size in sizes])
    some = candidates(sizes, position=logged * (logged < 4))
    score, bid = random.integers(0, 6, (2, sizes.sum())) / 10  # Ties, and scores on the reserve.
    rules = {"bid": bid, "pricing": ("gsp", "vcg", "first")[seed % 3], "min_price": 0.2}
    rules |= {"mainline_slots": seed % 2 * 2, "mainline_reserve": 0.1}
    room = random.integers(1, 4, sizes.size) if seed > 5 else None

    def pages_of(placed):
        rows = list(zip(placed.row, placed.position, placed.price.round(9), strict=True))
        return [rows[start:end] for start, end in pairwise(placed.starts)]

    low = replay(some, score, CURVE, Auction(reserve=0.02, **rules), room=room)
    rising, pages = RisingReserve(low.winners, rules["pricing"]), pages_of(low)
    for reserve in (0.02, 0.06, 0.12, 1.0):
        changed, cut = rising.to(reserve)
        for request, own in zip(changed, pages_of(cut), strict=True):
            pages[request] = own
        fresh = replay(some, score, CURVE, Auction(reserve=reserve, **rules), room=room)
        assert pages == pages_of(fresh)


def test_an_ad_that_one_cap_removes_takes_no_room_under_another():
    brand, advertiser = (mix(np.array(ids, np.uint64), 0) for ids in ([1, 1, 2], [1, 2, 2]))
    for caps in ([(brand, 1), (advertiser, 1)], [(advertiser, 1), (brand, 1)]):
        assert page([0.3, 0.2, 0.1], options={"caps": caps})[0] == [0, 2]


@pytest.mark.parametrize("seed", range(5))
def test_caps_agree_with_walking_down_the_whole_order(seed):
    random = np.random.default_rng(seed)
    requests = candidates(random.integers(1, 15, 200))
    rows = requests.item.size
    score, auction = random.integers(0, 6, rows) / 8, Auction(np.ones(rows), reserve=0.2)
    caps = [(random.integers(0, 4, rows).astype(np.uint64), most) for most in (1, 2, 1)[seed % 3 :]]
    whole = replay(requests, score, np.ones(15), auction)
    allowed = np.zeros(rows, bool)
    for start, end in pairwise(whole.starts):
        taken = Counter()
        for row in whole.row[start:end]:
            own = {(at, group[row]): most for at, (group, most) in enumerate(caps)}
            allowed[row] = all(taken[group] < most for group, most in own.items())
            taken.update(list(own) if allowed[row] else ())
    found = replay(requests, score, CURVE, auction, caps=caps)
    right = replay(requests, score, CURVE, auction, allowed=allowed)
    assert not found.differs_from(right).any()
    assert found.price.tolist() == right.price.tolist()
