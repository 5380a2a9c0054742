"""How users read a page. Arrays are (requests, slots), and an empty slot has no appeal."""

import numpy as np

_CARRY_ON = 0.8  # A cascade user's chance of reading one more ad, if not yet satisfied.


def attention(slots: int) -> np.ndarray:
    """A position-based user's chance of looking at each slot."""
    return np.arange(1, slots + 1) ** -0.6 * 0.9 ** np.arange(slots)


def click_chances(users: str, appeal: np.ndarray) -> np.ndarray:
    """The exact chance of a click in each slot."""
    if users == "cascade":
        reads_on = _CARRY_ON * (1 - appeal * _satisfaction(appeal))
        return appeal * _reached(reads_on)
    if users == "trust":
        # Agarwal et al. (2019): users click some poor results on trust, most of all at the top.
        rank = np.arange(1, appeal.shape[1] + 1)
        appeal = (appeal > 0) * (
            appeal * (1 - 0.02 * np.minimum(rank, 20)) + (1 - appeal) * 0.05 / rank
        )
    return appeal * attention(appeal.shape[1])


def draw_clicks(users: str, appeal: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if users != "cascade":
        return random.random(appeal.shape) < click_chances(users, appeal)
    attracted = random.random(appeal.shape) < appeal
    satisfied = attracted & (random.random(appeal.shape) < _satisfaction(appeal))
    reads_on = ~satisfied & (random.random(appeal.shape) < _CARRY_ON)
    return attracted & (_reached(reads_on) > 0)


def _satisfaction(appeal: np.ndarray) -> np.ndarray:
    return 0.55 + 0.4 * np.sqrt(appeal)


def _reached(reads_on: np.ndarray) -> np.ndarray:
    reached = np.ones(reads_on.shape)
    reached[:, 1:] = np.cumprod(reads_on[:, :-1], axis=1)
    return reached
