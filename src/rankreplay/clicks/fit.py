"""Fit the click model by Newton's method, with the key effects integrated out."""

from dataclasses import dataclass, replace

import numpy as np

from rankreplay.base.cached import cached
from rankreplay.base.jit import frozen
from rankreplay.base.moving import gather
from rankreplay.clicks import kernels
from rankreplay.clicks.design import Columns
from rankreplay.clicks.effects import shared_variance
from rankreplay.clicks.parameters import Behaviour, Parameters

_NOTHING = np.empty(0)


@dataclass(frozen=True, eq=False)
class Rows:
    """Placements, as the model's formula reads them."""

    columns: Columns
    position: np.ndarray
    after_click: np.ndarray

    def base(self, theta: np.ndarray) -> np.ndarray:
        return base_appeal(self.columns, theta)

    def chance(self, base: np.ndarray, behaviour: Behaviour) -> np.ndarray:
        """Before the key effect, and knowing whether there was a click above."""
        curve, after_click, trust = behaviour
        by_slot = np.column_stack((curve, curve * after_click)).ravel()
        attention = gather(by_slot, 2 * self.position + self.after_click)
        return attention * (base + gather(trust, self.position))

    def gradient(
        self,
        parameters: Parameters,
        theta: np.ndarray,
        base: np.ndarray,
        weight: np.ndarray,
        second_order: tuple[np.ndarray, ...] | None = None,
    ) -> np.ndarray:
        """The derivative of `sum(weight * log(chance))`. See `kernels.accumulate` for the rest."""
        gradient = np.zeros(parameters.size)
        no_table = np.empty((0, 0))
        kernels.accumulate(
            self.columns.splines,
            self.columns.linear,
            base,
            self.position,
            self.after_click,
            parameters.columns,
            parameters.behaviour(theta).trust,
            weight,
            gradient,
            *(second_order or (_NOTHING, no_table, np.empty(0, np.intp), _NOTHING, no_table)),
        )
        return gradient


def base_appeal(columns: Columns, theta: np.ndarray) -> np.ndarray:
    total = kernels.additive(columns.splines, columns.linear, theta)
    return np.exp(total, out=total)


@dataclass(frozen=True, eq=False)
class Training:
    rows: Rows
    key: np.ndarray
    clicks: np.ndarray
    views: np.ndarray
    impressions: np.ndarray | None  # Where rows are aggregated.

    @cached
    def key_clicks(self) -> np.ndarray:
        return self.by_key(self.clicks)

    @cached
    def repeated(self) -> np.ndarray:
        """The keys with several rows."""
        return np.flatnonzero(np.bincount(self.key) > 1)

    def by_key(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.key, values)

    def with_term(self, values: np.ndarray) -> "Training":
        columns = self.rows.columns
        columns = columns._replace(linear=np.vstack((columns.linear, values)))
        return replace(self, rows=replace(self.rows, columns=columns))

    def take(self, at: np.ndarray) -> "Training":
        splines, linear = (terms.take(at, axis=1) for terms in self.rows.columns[:2])
        columns = Columns(splines, linear, None, None)
        rows = Rows(columns, frozen(self.rows.position[at]), self.rows.after_click[at])
        impressions = None if self.impressions is None else self.impressions[at]
        return Training(rows, self.key[at], self.clicks[at], self.views[at], impressions)


class Fit:
    """The model at one value of its parameters."""

    def __init__(
        self, data: Training, parameters: Parameters, theta: np.ndarray, variance: float | None
    ) -> None:
        """`variance` is that of the key effects. None measures it."""
        self.data, self.parameters, self.theta = data, parameters, theta
        self.base = data.rows.base(theta)
        self.chance = data.rows.chance(self.base, parameters.behaviour(theta))
        self.expected = self.chance * data.views
        self.key_expected = data.by_key(self.expected)
        self.variance = variance or self.measured_variance()

    def measured_variance(self) -> float:
        data = self.data
        noise, own = (data.clicks - self.expected) ** 2, self.expected**2
        if data.impressions is not None:  # An aggregated row's impressions co-vary as rows do.
            noise = np.where(data.impressions > 1, data.clicks, noise)
            own /= np.maximum(data.impressions, 1)
        return shared_variance(
            data.key_clicks, self.key_expected, data.by_key(noise), data.by_key(own)
        )

    @property
    def key_effect(self) -> np.ndarray:
        return (1 / self.variance + self.data.key_clicks) / (1 / self.variance + self.key_expected)

    @property
    def log_posterior(self) -> float:
        data, away = self.data, self.theta - self.parameters.centre
        clicked, strength = np.flatnonzero(data.clicks > 0), 1 / self.variance
        return float(
            data.clicks[clicked] @ np.log(self.chance[clicked])
            - (strength + data.key_clicks) @ np.log(strength + self.key_expected)
            - away @ self.parameters.precision @ away / 2
        )

    def slope(self) -> np.ndarray:
        return self._derivatives(None)

    def slope_and_curvature(self) -> tuple[np.ndarray, np.ndarray]:
        data, size = self.data, self.parameters.size
        effect = self.key_effect
        absorbed = effect / (1 / self.variance + self.key_expected)
        table_row = np.full(effect.size, -1)
        table_row[data.repeated] = np.arange(data.repeated.size)
        # A key's effect absorbs some of what its rows say. For a lone row that needs no table.
        lone = np.where(table_row < 0, absorbed * self.key_expected, 0)
        hessian, key_sums = np.zeros((size, size)), np.zeros((data.repeated.size, size))
        curvature = self.expected * (effect - lone).take(data.key)
        key_weight = self.expected * np.sqrt(absorbed).take(data.key)
        slope = self._derivatives(
            (curvature, hessian, table_row.take(data.key), key_weight, key_sums)
        )
        hessian += np.tril(hessian, -1).T
        return slope, hessian - key_sums.T @ key_sums + self.parameters.precision

    def _derivatives(self, second_order: tuple[np.ndarray, ...] | None) -> np.ndarray:
        data, parameters = self.data, self.parameters
        residual = data.clicks - gather(self.key_effect, data.key) * self.expected
        gradient = data.rows.gradient(parameters, self.theta, self.base, residual, second_order)
        return gradient - parameters.precision @ (self.theta - parameters.centre)


def fit(
    data: Training, parameters: Parameters, start: np.ndarray | None = None
) -> tuple[Fit, np.ndarray]:
    """The most probable parameters, and their covariance."""
    current = Fit(data, parameters, parameters.centre if start is None else start, None)
    for _ in range(40):
        slope, curvature = current.slope_and_curvature()
        step = _bounded_step(current.theta, slope, curvature, parameters)
        gain, floor = slope @ step / 2, current.log_posterior
        for _ in range(20):
            trial = Fit(data, parameters, current.theta + step, current.variance)
            if trial.log_posterior >= floor - 1e-6:
                current = trial
                break
            step /= 2
        assumed, current.variance = current.variance, current.measured_variance()
        # Newton's last step squares the error, so one that gained this little leaves next to none.
        if gain < 25 and abs(np.log(current.variance / assumed)) < 0.2:
            break
    free = np.ix_(parameters.free, parameters.free)
    covariance = np.zeros_like(curvature)
    covariance[free] = np.linalg.inv(curvature[free])
    return current, covariance


def _bounded_step(
    theta: np.ndarray, slope: np.ndarray, curvature: np.ndarray, parameters: Parameters
) -> np.ndarray:
    """Newton's step, with each parameter that would cross a bound held at it."""
    free, step = parameters.free.copy(), np.zeros(theta.size)
    room_below, room_above = parameters.lowest - theta, parameters.highest - theta
    for _ in range(4 * theta.size):
        target = step.copy()
        pull = slope[free] - curvature[np.ix_(free, ~free)] @ step[~free]
        target[free] = np.linalg.solve(curvature[np.ix_(free, free)], pull)
        inside = np.clip(target, room_below, room_above)
        crossed = np.flatnonzero(inside != target)
        if crossed.size:  # Go as far as the first bound.
            reach = (inside - step)[crossed] / (target - step)[crossed]
            step = np.clip(step + reach.min() * (target - step), room_below, room_above)
            free[crossed[reach.argmin()]] = False
            continue
        step = target
        inward = (slope - curvature @ step) * np.where(np.isfinite(room_below), 1, -1)
        inward[free | ~parameters.free] = 0
        if inward.max() <= 1e-9:
            break
        free[inward.argmax()] = True
    return step
