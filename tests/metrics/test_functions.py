"""The public metrics, against published figures, scikit-learn and slow twins."""

import subprocess
import sys
from itertools import permutations
from math import isnan, log, log2

import numpy as np
import pandas as pd
import polars as pl
import pytest
from places import DATA, needs_data
from pytest import approx
from sklearn import metrics as sk

from rankreplay import metrics
from rankreplay.base.errors import InputError
from rankreplay.metrics import whole

SCALARS = {
    name: {}
    for name in (
        "auc", "partial_auc", "log_loss", "rig", "normalised_entropy", "prediction_error",
        "mse", "nmse", "mae", "ndcg", "mrr",
    )
}  # fmt: skip
SCALARS["request_auc"] = {"requests": [1, 1, 2, 2]}
SCALARS["top_slot_auc"] = {"positions": [1, 2, 1, 2]}


def sample(rows, seed=0, decimals=15):
    rng = np.random.default_rng(seed)
    scores = rng.beta(1, 6, rows).round(decimals)
    return (rng.random(rows) < scores).astype(int), scores, rng.exponential(size=rows)


@pytest.mark.parametrize(
    ("misses", "auc", "rig", "error"),
    [
        ([9700, 9800, 9900, 99500, 999900], 0.9193, 0.2506, 0.0),
        ([9700, 9800, 9900, 99500, 9999000], 0.9540, 0.3396, 0.7499),
        ([97000, 98000, 99000, 995000, 9999000], 0.9193, -0.4600, 8.876),
    ],
)
def test_published_examples(misses, auc, rig, error):
    clicks, scores = np.array([300, 200, 100, 500, 100]), [0.03, 0.02, 0.01, 0.005, 0.0001]
    given = {"clicks": clicks, "scores": scores, "impressions": clicks + misses}
    assert metrics.auc(**given) == approx(auc, abs=5e-5)
    assert metrics.rig(**given) == approx(rig, abs=5e-5)
    assert metrics.prediction_error(**given) == approx(error, rel=1e-4, abs=1e-12)


@needs_data
def test_real_auctions():
    log = pl.read_parquet(DATA / "ipinyou" / "campaign_2997.parquet")
    assert metrics.auc(log["click"], log["pctr"]) == approx(0.6044485615, abs=1e-10)
    assert metrics.rig(log["click"], log["pctr"]) == approx(0.0098209048, abs=1e-10)
    assert metrics.prediction_error(log["click"], log["pctr"]) == approx(0.1564260558, abs=1e-10)


@pytest.mark.parametrize(("rows", "decimals"), [(300, 1), (3000, 15), (300_000, 4)])
@pytest.mark.parametrize("weighted", [False, True])
def test_equals_scikit_learn(rows, decimals, weighted):
    y, p, w = sample(rows, decimals=decimals)
    w = w if weighted else None
    ctr = np.average(y, weights=w)
    loss, mse = sk.log_loss(y, p, sample_weight=w), sk.mean_squared_error(y, p, sample_weight=w)
    entropy = -ctr * log(ctr) - (1 - ctr) * log(1 - ctr)
    expected = {
        "auc": sk.roc_auc_score(y, p, sample_weight=w),
        "partial_auc": sk.roc_auc_score(y, p, sample_weight=w, max_fpr=0.1),
        "log_loss": loss,
        "rig": 1 - loss / entropy,
        "normalised_entropy": loss / entropy,
        "prediction_error": np.average(p, weights=w) / ctr - 1,
        "mse": mse,
        "nmse": mse / (ctr * (1 - ctr)),
        "mae": sk.mean_absolute_error(y, p, sample_weight=w),
    }
    assert {name: getattr(metrics, name)(y, p, w) for name in expected} == approx(
        expected, abs=1e-11
    )


@pytest.mark.parametrize(
    "shape",
    [
        lambda z: z,
        lambda z: 1e9 + z * 1e-6,
        lambda z: np.sign(z) * np.exp(z * 150),
        lambda z: np.round(z) * 0.0,
        lambda z: np.round(z * 3) * 5e-324,
        lambda z: np.round(z * 3).astype(int),
    ],
    ids=["signed", "clustered", "vast", "signed zeros", "denormal", "whole"],
)
def test_auc_counts_pairs_on_any_scale(shape, monkeypatch):
    rng = np.random.default_rng(1)
    y = rng.random(1500) < 0.4
    scores = shape(np.clip(rng.normal(y * 0.5), -4, 4))
    hit, miss = scores[y, None], scores[~y]
    expected = np.mean((hit > miss) + 0.5 * (hit == miss))
    assert metrics.auc(y, scores) == approx(expected, abs=1e-14)
    assert metrics.auc(y, scores, np.full(y.size, 2.0)) == approx(expected, abs=1e-14)
    monkeypatch.setattr(whole, "_MANY_CLICKS", 0)
    assert metrics.auc(y, scores) == approx(expected, abs=1e-14)


@pytest.mark.parametrize("max_fpr", [0.003, 0.25, 0.77, 1.0])
def test_partial_auc_cuts_through_ties(max_fpr):
    y, p, _ = sample(500, decimals=1)
    expected = sk.roc_auc_score(y, p, max_fpr=max_fpr)
    assert metrics.partial_auc(y, p, max_fpr=max_fpr) == approx(expected)


def test_top_slots():
    y, p, w = sample(600)
    positions = np.arange(600) % 3 + 1
    top = positions <= 2
    expected = sk.roc_auc_score(y[top], p[top], sample_weight=w[top])
    assert metrics.top_slot_auc(y, p, w, positions=positions, slots=2) == approx(expected)


def test_normalised_entropy_uses_the_training_rate():
    entropy = -0.1 * log(0.1) - 0.9 * log(0.9)
    found = metrics.normalised_entropy([0, 1], [0.5, 0.5], training_ctr=0.1)
    assert found == approx(log(2) / entropy)


def test_aggregated_rows():
    assert metrics.auc([1, 3], [0.1, 0.2], impressions=[10, 10]) == 0.65625
    y, p = [1] + [0] * 9 + [1] * 3 + [0] * 7, [0.1] * 10 + [0.2] * 10
    for name in set(SCALARS) - {"ndcg", "mrr", "request_auc", "top_slot_auc"}:
        metric = getattr(metrics, name)
        aggregated = metric([1, 3, 0], [0.1, 0.2, 0.9], [1, 3, 5], impressions=[10, 10, 0])
        assert aggregated == approx(metric(y, p, [1] * 10 + [3] * 10)), name


def test_narrow_types_do_not_overflow():
    clicks, weights, impressions = np.array([[10, 30], [200, 200], [100, 100]], np.uint8)
    assert metrics.auc(clicks, [0.1, 0.2], weights, impressions=impressions) == 0.65625


def test_aggregated_requests_weigh_their_impressions():
    given = {"requests": [1, 1, 2, 2], "impressions": [30, 30, 10, 10]}
    clicks, scores = [6, 3, 0, 5], [2, 1, 2, 1]
    assert metrics.ndcg(clicks, scores, **given) == approx((30 + 10 / log2(3)) / 40)
    assert metrics.mrr(clicks, scores, **given) == approx((30 + 10 / 2) / 40)
    first = (6 * 27 + (6 * 24 + 3 * 27) / 2) / (9 * 51)
    second = (5 * 5 / 2) / (5 * 15)
    assert metrics.request_auc(clicks, scores, **given) == approx((30 * first + 10 * second) / 40)


def test_request_metrics_match_slow_twins_in_any_row_order(monkeypatch):
    monkeypatch.setattr(whole, "_PIECE", 4)  # Requests then straddle the pieces.
    rng = np.random.default_rng(2)
    requests = np.repeat(np.arange(80), rng.integers(1, 6, 80))
    y, p = rng.random(requests.size) < 0.4, rng.integers(0, 3, requests.size)
    weight = rng.exponential(size=80)
    ndcg, mrr, auc = {}, {}, {}
    for request in range(80):
        own_y, own_p = y[requests == request], p[requests == request]
        if own_y.size > 1 and own_y.any():
            ndcg[request] = sk.ndcg_score([own_y], [own_p], k=3)
            orders = [sorted(o, key=lambda i: -own_p[i]) for o in permutations(range(own_y.size))]
            mrr[request] = np.mean([1 / (own_y[order].argmax() + 1) for order in orders])
            if not own_y.all():
                auc[request] = sk.roc_auc_score(own_y, own_p)

    def mean(values):
        return approx(np.average(list(values.values()), weights=weight[list(values)]))

    for rows in (np.arange(y.size), rng.permutation(y.size)):
        for ids in (requests[rows], requests[rows].astype(str)):
            given = y[rows], p[rows], weight[requests[rows]]
            assert metrics.ndcg(*given, requests=ids, k=3) == mean(ndcg)
            assert metrics.mrr(*given, requests=ids) == mean(mrr)
            assert metrics.request_auc(*given, requests=ids) == mean(auc)


def test_one_long_graded_list():
    y, p, _ = sample(20_000, decimals=3)
    gains = y * (np.arange(y.size) % 3 + 1)
    assert metrics.ndcg(gains, p) == approx(sk.ndcg_score([gains], [p]))
    assert metrics.request_auc(y, p, requests=np.zeros(y.size)) == approx(sk.roc_auc_score(y, p))


@pytest.mark.parametrize("clicks", [[1, 0, 0], [0, 1, 0], [0, 0, 1]])
def test_tied_scores_are_worth_a_random_order(clicks):
    assert metrics.ndcg(clicks, [0.5] * 3) == approx(0.7103, abs=5e-5)
    assert metrics.mrr(clicks, [0.5] * 3) == approx((1 + 1 / 2 + 1 / 3) / 3)
    assert metrics.auc(clicks, [0.5] * 3) == 0.5


def test_requests_with_one_row_or_no_click_are_left_out():
    found = metrics.ndcg([1, 0, 0, 0, 1], [1, 2, 1, 2, 1], requests=["a", "b", "b", "c", "c"])
    assert found == approx(1 / log2(3))


def test_request_ids_are_opaque():
    for first, second in (("007", "7"), (7, "7"), (2**64 - 1, 2**64 - 2), (-1, 2**64 - 1)):
        ids = [first, second, first, second]
        assert metrics.request_auc([1, 1, 0, 0], [4, 2, 3, 1], requests=ids) == 1.0


def test_log_loss_has_one_clip_for_every_float_type():
    for dtype in (np.float32, np.float64):
        assert metrics.log_loss([0, 1], np.ones(2, dtype)) == approx(52 * log(2) / 2, abs=1e-12)


def test_ranker_scores_have_an_order_but_no_likelihood():
    given = [0, 1, 0], [-3.0, 7.5, 2.0]
    assert metrics.auc(*given) == metrics.ndcg(*given) == 1.0
    assert isnan(metrics.rig(*given)) and isnan(metrics.log_loss(*given))


def test_calibration():
    scores = np.arange(1, 101) / 1000
    clicks = np.arange(100) % 10 == 0
    rows = metrics.calibration_by_quantile(clicks, scores)
    assert [row["impressions"] for row in rows] == [1, 1, 3, 5] + [10] * 9
    assert rows[1]["prediction_error"] is None
    assert rows[-1] == approx(
        {"from": 0.9, "to": 1, "impressions": 10, "clicks": 1, "mean_score": 0.0955, "ctr": 0.1,
         "prediction_error": -0.045}
    )  # fmt: skip
    tied = metrics.calibration_by_quantile([0, 1, 0, 1], [0.5, 0.5, 0.5, 0.9])
    assert [(row["from"], row["to"]) for row in tied] == [(0, 0.75), (0.75, 1)]
    rows = metrics.calibration_by_position(
        [1, 0, 1], [0.2, 0.4, 0.5], [1, 3, 1], positions=[1, 1, 3]
    )
    assert [row["position"] for row in rows] == [1, 3]
    assert [row["prediction_error"] for row in rows] == approx([0.2 + 3 * 0.4 - 1, -0.5])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SCALARS)
def test_contract(name):
    metric, options = getattr(metrics, name), SCALARS[name]
    columns = [1, 0, 0, 1], [0.5, 0.25, 0.125, 0.125], [1, 2, 3, 4]
    expected = metric(*columns, **options)
    assert type(expected) is float
    for kind in (np.array, pd.Series, pl.Series, lambda x: pd.Series(x).convert_dtypes()):
        given = {key: kind(value) for key, value in options.items()}
        assert metric(*map(kind, columns), **given) == expected
    assert isnan(metric([], [], **dict.fromkeys(options, ())))
    assert isnan(metric(*columns[:2], [0, 0, 0, 0], **options))
    no_clicks = metric([0, 0, 0, 0], columns[1], **options)
    assert isnan(no_clicks) == (name not in ("log_loss", "mse", "mae"))
    for kind in (list, pl.Series, lambda x: pd.Series(x, dtype="Float64")):
        with pytest.raises(InputError, match=r"scores\[2\]` is missing"):
            metric(columns[0], kind([0.5, 0.5, None, 0.5]), **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.auc([0, 1], [0.5]), "has 1 rows and `clicks` has 2"),
        (lambda: metrics.auc([0, 2], [0, 1]), "pass `impressions`"),
        (lambda: metrics.mse([-1, 1], [0, 1]), r"clicks\[0\]` is -1"),
        (lambda: metrics.mse([0.5, 1], [0, 1]), "0 or 1"),
        (lambda: metrics.auc([0, 1], [0, np.inf]), "finite"),
        (lambda: metrics.auc([0, 1], [0, 1], [1, -1]), r"weights\[1\]` is -1"),
        (lambda: metrics.rig([0, 3], [0, 1], impressions=[1, 2]), "between 0 and"),
        (lambda: metrics.auc(["no", "yes"], [0, 1]), "must hold numbers"),
        (lambda: metrics.auc([0, 1], [[0.4, 0.6], [0.3, 0.7]]), "predict_proba"),
        (lambda: metrics.ndcg([0, 1], [0, 1], requests=["a", None]), r"requests\[1\]"),
        (lambda: metrics.ndcg([0, 1], [0, 1], requests=pd.array(["a", None])), r"requests\[1\]"),
        (lambda: metrics.ndcg([0, 1], [0, 1], k=0), "`k` is 0"),
        (lambda: metrics.top_slot_auc([0, 1], [0, 1], positions=[0, 1]), "from 1"),
        (lambda: metrics.partial_auc([0, 1], [0, 1], max_fpr=0), "max_fpr"),
        (lambda: metrics.mse(np.zeros(10**6), np.r_[np.zeros(999_999), np.nan]), r"\[999999\]"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_import_is_light():
    code = "import sys, rankreplay.metrics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "pandas", "sklearn", "scipy.stats"} & set(loaded)


def test_a_huge_gain_leaves_its_list_its_weight():
    found = metrics.ndcg([1e17, 0, 0, 1], [0.9, 0.1, 0.9, 0.1], requests=[1, 1, 2, 2])
    assert found == pytest.approx((1 + 1 / np.log2(3)) / 2)
