"""What the policy does on training rows if nothing stops it.

Every operating point is fitted on these records, which is why a new budget needs no refit. They hold none of
the rows' values, and are mostly in single precision so that a saved file is small.
"""

from typing import NamedTuple, Self

import numpy as np

from pgfs._utils.arrays import Codes, Floats, Points
from pgfs.estimators.purchases import bills

_CAPS = 8


class Paths(NamedTuple):
    """By row and number of features bought."""

    classes: Codes
    prices: Floats
    """Of the next purchase; zero once there is none."""
    promises: Points
    """Of the best offer. See `StoppingTable`."""
    posteriors: Points

    def leads(self, other: Self, standard_errors: float) -> bool:
        """Whether the Brier score, over a range of caps on the bill, is lower by more than chance."""
        if not (prices := other.prices).any():
            return False
        caps = np.geomspace(prices[prices > 0].min(), prices.sum(axis=1).max(), _CAPS) * (1 + 1e-9)
        lead = other._errors(caps) - self._errors(caps)
        return bool(lead.mean() > standard_errors * lead.std() / np.sqrt(len(lead)))

    def _errors(self, caps: Floats) -> Floats:
        steps = (bills(self.prices)[..., None] <= caps).sum(axis=1) - 1
        posteriors = np.take_along_axis(self.posteriors, steps[..., None], axis=1)
        truths = np.eye(posteriors.shape[2])[self.classes]
        return ((posteriors - truths[:, None]) ** 2).sum(axis=2).mean(axis=1)


class Trials(NamedTuple):
    held_out: Paths
    """Each row under a model that never saw it."""
    verdicts: Codes
    """By held-out row, step and classifier: what each of the user's would have decided."""
    in_folds: Paths
    in_final: Paths
    """Some rows under the folds' models and under the final one, all trained on them.

    The difference in spending carries the held-out rows' bill over to the final model.
    """
