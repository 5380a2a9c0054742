"""Small generated logs, shared by the tests and by the script that records obp's answers."""

import numpy as np


def _spread(shape: tuple[int, ...], salt: int) -> np.ndarray:
    """Values in (0, 1) from whole-number arithmetic, the same under every version of numpy."""
    index = np.arange(1, np.prod(shape) + 1, dtype=np.int64) + 977 * salt
    return (((index * index % 10007 * index + salt) % 10007 + 0.5) / 10007).reshape(shape)


def _policy(shape: tuple[int, ...], salt: int, sharpness: float) -> np.ndarray:
    odds = np.exp(sharpness * _spread(shape, salt))
    return odds / odds.sum(axis=1, keepdims=True)


def decisions() -> dict[str, np.ndarray]:
    shape = rows, _, positions = 300, 6, 3
    row = np.arange(rows)
    position = (_spread((rows,), 1) * positions).astype(int)
    loggers = np.stack([_policy(shape, 2, 3.0), _policy(shape, 3, 1.0)])
    writer = (row % 3 == 0).astype(int)
    logger = loggers[writer, row]
    action = (logger[row, :, position].cumsum(axis=1) < _spread((rows, 1), 4)).sum(axis=1)
    predicted = _spread(shape, 5)
    return {
        "action": action,
        "position": position,
        "reward": (_spread((rows,), 6) < predicted[row, action, position]).astype(float),
        "logger": logger,
        "propensity": logger[row, action, position],
        "each_logger": loggers[:, row, action, position].T,
        "writer": writer,
        "target": _policy(shape, 7, 5.0),
        "predicted": predicted,
        "category": np.array([0, 0, 1, 1, 1, 2]),
    }


def rankings() -> dict[str, np.ndarray]:
    shape = pages, slots = 100, 3
    found = {
        "request": np.repeat(np.arange(pages), slots),
        "position": np.tile(np.arange(slots), pages),
        "reward": (_spread(shape, 8) < 0.4).astype(float).ravel(),
    }
    for salt, name in enumerate(("logger", "target"), 9):
        item = 0.2 + 0.4 * _spread(shape, salt)
        found[f"{name}_item"] = item.ravel()
        found[f"{name}_prefix"] = item.cumprod(axis=1).ravel()
        found[f"{name}_slate"] = np.repeat(item.prod(axis=1), slots)
    return found
