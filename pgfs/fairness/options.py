"""The settings of an audit, checked once."""

from dataclasses import dataclass
from numbers import Real

from pgfs._utils.options import one_of, workers
from pgfs.errors import InputError

PHASE_ONE = "phase 1"
SUBSET, PHASE_TWO = "subset", "phase 2"
"""The weaker passes of the published algorithms, which an audit lists but selects only on request."""


@dataclass(frozen=True)
class Options:
    """See `pgfs.audit`."""

    tolerance: float
    confidence: float
    min_group_share: float
    admit: tuple[str, ...]
    details: bool
    seed: int
    n_jobs: int | None
    progress: bool

    def __post_init__(self) -> None:
        ranges = {"tolerance": (1e-9, 0.5), "confidence": (0.8, 0.9999), "min_group_share": (0, 0.5)}
        for name, (least, most) in ranges.items():
            value = getattr(self, name)
            if not (isinstance(value, Real) and least <= float(value) <= most):
                raise InputError(f"{name} must be a number from {least} to {most}, not {value!r}.")
        for name in self.admit:
            one_of(name, (SUBSET, PHASE_TWO), "admit")
        workers(self.n_jobs)
        if self.admit and not self.details:
            raise InputError("admit needs details=True, which is what looks for the weaker passes.")
