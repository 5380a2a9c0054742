"""The two mergeable passes give the whole-column answers, however the rows are split."""

import json
import pickle
from functools import reduce
from operator import add

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

from rankreplay import metrics
from rankreplay.metrics import Shown, survey, tally

pytestmark = pytest.mark.filterwarnings("error")


def pages(requests, seed=0, aggregated=False, users=None):
    """Shown rows and their true click chances. Some requests show nothing."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(0, 5, requests)
    starts = np.r_[0, np.cumsum(sizes)]
    position = (np.arange(starts[-1]) - np.repeat(starts[:-1], sizes) + 1).astype(np.int16)
    chance = rng.beta(2, 6, position.size)
    bucket = rng.integers(0, users or metrics.BUCKETS, requests).astype(np.int32)
    keen = rng.uniform(0.2, 1.8, users)[np.repeat(bucket, sizes)] if users else 1.0
    impressions = rng.integers(0, 9, position.size) * 1.0 if aggregated else None
    trials = 1 if impressions is None else impressions.astype(int)
    clicks = rng.binomial(trials, np.minimum(chance * keen, 1)) * 1.0
    weights = rng.exponential(size=position.size) if aggregated else None
    return Shown(starts, bucket, clicks, position, weights, impressions), chance


def total(shown, scores, pieces=1, **options):
    batches = []
    cuts = np.linspace(0, shown.bucket.size, pieces + 1).astype(int)
    for piece in reversed(range(pieces)):
        starts = shown.starts[cuts[piece] : cuts[piece + 1] + 1]
        rows = slice(starts[0], starts[-1])
        columns = shown.clicks, shown.position, shown.weights, shown.impressions
        own = [None if column is None else column[rows] for column in columns]
        bucket = shown.bucket[cuts[piece] : cuts[piece + 1]]
        batches.append((Shown(starts - starts[0], bucket, *own), scores[rows]))

    def sent(value):
        return pickle.loads(pickle.dumps(value))

    plan = sent(reduce(add, (sent(survey(*batch, **options)) for batch in batches)).plan())
    return reduce(add, (sent(tally(*batch, plan)) for batch in batches))


def flat(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in flat(item, f"{path}.{key}").items()}
    return {path: value}


@pytest.mark.parametrize("aggregated", [False, True])
def test_equals_the_public_functions(aggregated):
    shown, scores = pages(12_000, aggregated=aggregated)
    summary = json.loads(json.dumps(total(shown, scores, 7).summary(), allow_nan=False))
    requests = np.repeat(np.arange(12_000), np.diff(shown.starts))

    def whole(name, **options):
        metric = getattr(metrics, name)
        return metric(shown.clicks, scores, shown.weights, impressions=shown.impressions, **options)

    for name in ("auc", "partial_auc", "log_loss", "rig", "normalised_entropy", "nmse", "mae"):
        assert summary[name] == approx(whole(name), abs=1e-12), name
    for name in ("request_auc", "ndcg", "mrr"):
        assert summary[name] == approx(whole(name, requests=requests), abs=1e-12), name
    assert summary["top_slot_auc"] == approx(whole("top_slot_auc", positions=shown.position))
    tables = {
        "by_quantile": whole("calibration_by_quantile"),
        "by_position": whole("calibration_by_position", positions=shown.position),
    }
    assert flat(summary["calibration"]) == approx(flat(tables), abs=1e-9)
    assert [row["to"] for row in tables["by_quantile"][:4]] == approx(
        [0.01, 0.02, 0.05, 0.1], abs=1e-3
    )
    assert summary["notes"] == []


@pytest.mark.parametrize("capacity", [4096, 1 << 18])
def test_batches_do_not_matter(capacity):
    shown, scores = pages(20_000)
    one, many = (total(shown, scores - 0.2, pieces, capacity=capacity) for pieces in (1, 9))
    assert flat(many.summary()) == approx(flat(one.summary()), abs=1e-9)
    assert flat(many.intervals()) == approx(flat(one.intervals()), abs=1e-12)


def test_exact_at_a_quarter_of_a_million_clicks():
    shown, scores = pages(510_000)
    assert shown.clicks.sum() > 250_000
    summary = total(shown, scores, 4).summary()
    assert summary["auc"] == approx(sk.roc_auc_score(shown.clicks, scores), abs=1e-12)
    assert summary["error_bounds"]["auc"] == 0


def test_past_the_capacity_the_stated_bound_holds():
    shown, scores = pages(60_000)
    counted = total(shown, scores, 5, capacity=4096)
    summary, top = counted.summary(), shown.position == 1
    exact = {
        "auc": sk.roc_auc_score(shown.clicks, scores),
        "partial_auc": sk.roc_auc_score(shown.clicks, scores, max_fpr=0.1),
        "top_slot_auc": sk.roc_auc_score(shown.clicks[top], scores[top]),
    }
    assert counted.roc.clicks.values.size <= 4096
    for name, value in exact.items():
        assert 0 < abs(summary[name] - value) <= summary["error_bounds"][name] < 0.005
    assert "AUC is within" in summary["notes"][0]


def test_auc_interval_matches_delong():
    shown, scores = pages(1000)
    shown = Shown(shown.starts, np.arange(1000), shown.clicks, shown.position)
    hit = shown.clicks > 0
    right = scores[hit, None] > scores[~hit]
    variance = right.mean(1).var() / hit.sum() + right.mean(0).var() / (~hit).sum()
    found = total(shown, scores).intervals()["auc"]
    assert found["high"] - found["low"] == approx(2 * 1.96 * variance**0.5, rel=0.05)


def test_intervals_cover_when_users_differ():
    def measure(seed, requests, users):
        shown, scores = pages(requests, seed, users=users)
        noisy = scores * np.random.default_rng([seed, 1]).uniform(0.7, 1.0, scores.size)
        old, new = total(shown, noisy), total(shown, scores)
        return new.summary(), new.intervals(old)

    runs = [measure(seed, 1200, 40) for seed in range(200)]
    for name in ("auc", "rig", "prediction_error", "log_loss", "ndcg"):
        ends = {key: np.array([run[1][name][key] for run in runs]) for key in runs[0][1][name]}
        value, change = np.mean([run[0][name] for run in runs]), ends["change"].mean()
        assert 0.9 <= np.mean((ends["low"] <= value) & (value <= ends["high"])) < 1, name
        assert 0.9 <= np.mean((ends["change_low"] <= change) & (change <= ends["change_high"])) < 1


def test_a_score_does_not_differ_from_itself():
    counted = total(*pages(500))
    for ends in counted.intervals(counted).values():
        assert ends["change"] == ends["change_low"] == ends["change_high"] == 0


@pytest.mark.parametrize(
    ("starts", "clicks", "scores", "undefined", "reason"),
    [
        ([0, 0], [], [], "auc mse ndcg", "No row was shown"),
        ([0, 2], [0, 0], [0.1, 0.2], "auc rig prediction_error ndcg", "no clicks"),
        ([0, 2], [1, 1], [0.1, 0.2], "auc rig request_auc", "Every impression was clicked"),
        ([0, 2], [1, 0], [3.0, -1.0], "rig log_loss", "outside [0, 1]"),
        ([0, 1, 2], [1, 0], [0.1, 0.2], "ndcg mrr request_auc", "two or more"),
        ([0, 2], [0, 1], [0.1, 0.2], "top_slot_auc", "position 1"),
    ],
)
def test_what_is_undefined_has_a_reason(starts, clicks, scores, undefined, reason):
    position = np.concatenate([np.arange(size) + 1 for size in np.diff(starts)])
    shown = Shown(np.array(starts), np.arange(len(starts) - 1), np.array(clicks, float), position)
    counted = total(shown, np.array(scores))
    summary = counted.summary()
    json.dumps([summary, counted.intervals(counted)], allow_nan=False)
    assert all(summary[name] is None for name in undefined.split())
    assert reason in " ".join(summary["notes"])


def test_requests_left_out_are_counted():
    clicks, position = np.array([1.0, 0, 0, 1, 1, 1, 0]), np.array([1, 1, 2, 1, 2, 1, 2])
    shown = Shown(np.array([0, 0, 1, 3, 5, 7]), np.arange(5), clicks, position)
    summary = total(shown, np.linspace(0.9, 0.1, 7)).summary()
    assert summary["requests_left_out"] == {"ndcg": 3, "mrr": 3, "request_auc": 4}
