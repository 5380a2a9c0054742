"""Signs that a score has seen the very clicks that judge it."""

import numpy as np

from rankreplay.clicks.fit import Fit

_SURELY = 4.0  # Standard errors.


def leak_sign(with_score: Fit, without: Fit, has_baseline_score: bool) -> str | None:
    """Why the score that only the first fit sees looks leaked, or None."""
    if _too_tidy(with_score) < min(-_SURELY, _too_tidy(without) - _SURELY / 2):
        return "it fits each item's logged clicks more closely than chance allows"
    gain, error = _gain_per_click(with_score, without)
    if gain - _SURELY * error > (0.3 if has_baseline_score else 1.2):
        return "it tells clicked rows from unclicked ones far better than any forecast could"
    return None


def _too_tidy(fit: Fit) -> float:
    """How the residuals of a key's rows co-vary, in standard errors.

    Under an honest score they are independent, or positively related by appeal that it missed.
    Only a score that knows the key's total can make one row's click imply that another had none.
    """
    data = fit.data
    single = True if data.impressions is None else data.impressions <= 1
    residual = single * (data.clicks - fit.expected)
    squares = data.by_key(residual**2)
    together = data.by_key(residual) ** 2 - squares
    weight = (0.3 + fit.key_expected) ** -2  # Memorising shows most in keys with few clicks.
    # The noise is judged by the model, since rare clicks leave their own squares unreliable.
    noise = single * fit.expected * (1 - np.minimum(fit.chance, 1))
    variance = 2 * weight**2 @ (data.by_key(noise) ** 2 - data.by_key(noise**2))
    return float(weight @ together / np.sqrt(max(variance, 1.0)))


def _gain_per_click(with_score: Fit, without: Fit) -> tuple[float, float]:
    """The log of how much likelier the score makes each click, beyond its key's history."""
    data = with_score.data
    clicked = np.flatnonzero(data.clicks > 0)
    if clicked.size < 20:
        return 0.0, 0.0

    def likelihood(fit: Fit) -> np.ndarray:
        key, strength = data.key[clicked], 1 / fit.variance
        others = strength + data.key_clicks[key] - data.clicks[clicked]
        effect = others / (strength + fit.key_expected[key] - fit.expected[clicked])
        return np.log(np.minimum(fit.chance[clicked] * effect, 1))

    gain = likelihood(with_score) - likelihood(without)
    return float(gain.mean()), float(gain.std() / np.sqrt(gain.size))
