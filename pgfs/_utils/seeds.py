"""What every `random_state` argument may be."""

from numbers import Integral

import numpy as np

from pgfs.errors import InputError

Seed = int | np.random.Generator | np.random.RandomState | None


def as_generator(random_state: Seed) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):  # as scikit-learn passes it
        random_state = int(random_state.randint(2**31 - 1))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a whole number, zero or more, a generator or None, not {random_state!r}."
        ) from None


def as_seed(random_state: Seed) -> int:
    """A number that seeds anything, scikit-learn's splitters included. One that already does is kept."""
    generator = as_generator(random_state)
    if isinstance(random_state, Integral) and int(random_state) < 2**32:
        return int(random_state)
    return int(generator.integers(2**32))
