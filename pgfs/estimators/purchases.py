"""A traced batch, laid out by purchase. Features that were unavailable leave no mark."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes, Flags, Floats, Points
from pgfs.acquisition.loop import PRICE, Cases
from pgfs.tables.coders import MISSING


class Purchases(NamedTuple):
    """By case and number of features bought. After its last purchase a case stands still, at no cost."""

    order: Codes
    """The feature bought next, or -1."""
    prices: Floats
    """What it cost."""
    steps: Codes
    """How many features had been asked for by then."""

    @classmethod
    def of(cls, cases: Cases) -> Self:
        last = cases.turns.max(axis=1, keepdims=True)
        order = np.pad(purchase_order(cases), [(0, 0), (0, 1)], constant_values=-1)
        steps = np.where(order >= 0, np.take_along_axis(cases.turns, order, axis=1) - 1, last)
        prices = np.take_along_axis(cases.trace[..., PRICE], np.minimum(steps + 1, last), axis=1)
        return cls(order, prices * (order >= 0), steps)

    def before_each(self, by_step: NDArray[Any]) -> NDArray[Any]:
        """What was traced or noted just before each purchase."""
        return by_step[np.arange(len(by_step))[:, None], self.steps]


def purchase_order(cases: Cases) -> Codes:
    """Each case's features in the order of purchase, padded with -1."""
    bought = (cases.turns > 0) & (cases.codes != MISSING)
    order = np.argsort(np.where(bought, cases.turns, np.iinfo(np.int32).max), axis=1).astype(np.int32)
    order[~np.take_along_axis(bought, order, axis=1)] = -1
    return order


def masked(points: Points, order: Codes, ends: NDArray[np.integer] | int) -> Points:
    """What each row has seen once it has made so many of its purchases, and NaN for the rest."""
    seen, made = np.zeros(order.shape, bool), np.arange(order.shape[1]) < np.reshape(ends, (-1, 1))
    np.put_along_axis(seen, np.where(made, order, -1), True, axis=1)
    return np.where(seen[:, : points.shape[1]], points, np.nan)


def bills(prices: Floats) -> Floats:
    """What has been paid before each purchase."""
    return np.cumsum(prices, axis=1, dtype=np.float64) - prices


def first_stop(stops: Flags, prices: Floats) -> NDArray[np.intp]:
    """How many features each case buys, if it stops where it first wants to and would have to pay."""
    return np.column_stack([stops[:, :-1] & (prices[:, :-1] > 0), np.ones(len(stops), bool)]).argmax(axis=1)
