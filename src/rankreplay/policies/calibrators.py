"""Maps from a model's score to the probability of a click in the top slot."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

_TINY = 1e-12  # Keeps log-odds and quotients finite.
_BEYOND_ANY = 750.0  # No float between 0 and 1 has such log-odds.
_MOST_ROUNDS, _CONVERGED = 300, 1e-7  # A step this small moves no reported digit.
_LEAST_SLOPE = 1e-6  # Recalibration may flatten an order, but never reverses it.


def undo_downsampling(scores: np.ndarray, negative_rate: float) -> np.ndarray:
    """`p / (p + (1 - p) / rate)`, where training kept that share of non-clicks (He et al. 2014)."""
    return scores / (scores + (1 - scores) / negative_rate)


def margin(scores: np.ndarray, probabilities: bool) -> np.ndarray:
    """Scores on the scale where Platt's line is fitted: log-odds if they are probabilities."""
    if not probabilities:
        return scores
    odds = np.clip(logit(scores), -_BEYOND_ANY, _BEYOND_ANY)
    # Scores at 0 or 1 must not pull the line about, and those near them must keep their order.
    usual = np.clip(odds, logit(_TINY), -logit(_TINY))
    return usual + np.arcsinh(odds - usual)


@dataclass(frozen=True, eq=False)
class Calibrator:
    """A logistic curve of the margin (Platt 1999), and optionally a rising map after it."""

    intercept: float
    slope: float
    knots: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        probabilities = expit(self.intercept + self.slope * margins)
        return probabilities if self.knots is None else np.interp(probabilities, *self.knots)


def fit_calibrator(
    method: str, margins: np.ndarray, clicks: np.ndarray, impressions: np.ndarray
) -> Calibrator:
    """Fit to bands of the score, in rising order. The counts are by band and position.

    High scores sit in high slots, so a fit to the raw CTR would credit the score with the slot's
    effect. The model is `clicks = impressions * effect[position] * calibrator(margin)`, with the
    top slot's effect at 1, and its two parts are fitted in turn.
    """
    centre = np.average(margins, weights=impressions.sum(axis=1))
    spread = np.sqrt(np.average((margins - centre) ** 2, weights=impressions.sum(axis=1))) or 1.0
    design = np.column_stack((np.ones(margins.size), (margins - centre) / spread))
    hits, by_position = clicks.sum(axis=1), clicks.sum(axis=0)
    top = np.flatnonzero(by_position)[0]
    effect = np.ones(by_position.size)
    line = np.array([margin(hits.sum() / impressions.sum(), True), 0.0])
    for _ in range(_MOST_ROUNDS):
        exposure = np.maximum(impressions @ effect, hits + _TINY * impressions.sum(axis=1))
        step = _newton_step(design, line, hits, exposure)
        line = line + step
        slope = max(line[1], _LEAST_SLOPE)
        fitted = Calibrator(line[0] - slope * centre / spread, slope / spread)
        if method == "isotonic":
            fitted = replace(fitted, knots=_isotonic(fitted(margins), hits, exposure))
        before, effect = effect, by_position / np.maximum(fitted(margins) @ impressions, _TINY)
        effect /= effect[top]
        if max(np.abs(step).max(), np.abs(effect - before).max()) < _CONVERGED:
            break
    return fitted


def _newton_step(
    design: np.ndarray, line: np.ndarray, hits: np.ndarray, exposure: np.ndarray
) -> np.ndarray:
    """One bounded step of logistic regression, with a slope that stays positive and finite."""
    probabilities = expit(design @ line)
    ridge = np.diag([_TINY, 1e-6]) * hits.sum()
    gradient = design.T @ (hits - exposure * probabilities) - ridge @ line
    curvature = (design.T * (exposure * probabilities * (1 - probabilities))) @ design + ridge
    step = np.linalg.solve(curvature, gradient)
    if line[1] + step[1] < 0:
        step = np.array([gradient[0] / curvature[0, 0], -line[1]])
    return step / max(1.0, np.abs(step).max())


def _isotonic(
    probabilities: np.ndarray, hits: np.ndarray, exposure: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Knots at the centres of the pooled blocks (Oron and Flournoy 2017), so no two scores tie."""
    from scipy.optimize import isotonic_regression

    # A hundredth of Platt's curve keeps a block with no clicks from exactly 0.
    rates = 0.99 * hits / exposure + 0.01 * probabilities
    pooled = isotonic_regression(rates, weights=exposure)
    firsts = pooled.blocks[:-1]
    centres = np.add.reduceat(probabilities * exposure, firsts) / pooled.weights
    # Blocks of equal scores differ by rounding alone, and knots must rise.
    rises = np.diff(np.maximum.accumulate(centres), prepend=0) > _TINY * centres
    centres, heights = centres[rises], pooled.x[firsts][rises]
    last = min(1.0, heights[-1] / centres[-1])  # Past the ends, follow Platt's curve in proportion.
    return np.r_[0.0, centres, 1.0], np.r_[0.0, heights, last]
