"""How the records of older saved formats become today's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import entr

from pgfs.estimators.trials import Paths, Trials


def _paths_of_format_1(saved: dict[str, Any]) -> Paths:
    """It kept the best score instead of the promise, and the network's posteriors."""
    uncertainty = entr(saved["network"]).sum(axis=2) + 1e-6
    promises = np.divide(saved["scores"], uncertainty, out=np.empty_like(saved["scores"]))
    return Paths(saved["classes"], saved["prices"], promises, saved["network"])


def _trials_of_format_1(saved: dict[str, Any]) -> Trials:
    """Only the held-out rows had pooled posteriors. For the replays, the network's must stand in."""
    held_out = saved["held_out"]
    paths = held_out["paths"]._replace(posteriors=held_out["pooled"])
    return Trials(paths, held_out["verdicts"], saved["in_folds"], saved["in_final"])


OLDER_BUILDERS: dict[int, dict[str, Callable[..., Any]]] = {
    1: {"Paths": _paths_of_format_1, "HeldOut": dict, "Trials": _trials_of_format_1},
}
"""By format version and record."""
