"""The independence tests that SeqSel and GrpSel can ask."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.names import listing
from pgfs._utils.options import positive
from pgfs.errors import InputError
from pgfs.fairness.columns import Column
from pgfs.measures.independence import Strata, combine

Oracle = Callable[[Sequence[str], Sequence[str], Sequence[str]], bool]
"""Whether some columns are independent of others, given a third lot."""

_ON_COUNTS = ("pgfs", "chisq", "gsq")
NAMED_TESTS = (*_ON_COUNTS, "fisherz", "rcit", "kci")


def oracle_for(test: Any, frame: pd.DataFrame, alpha: float, rng: np.random.Generator) -> Oracle:
    """`test` is one of NAMED_TESTS, or a function of the frame and three lists of names."""
    positive(alpha, "alpha", below=1)
    if callable(test):
        return lambda *names: _passes(test(frame, *map(list, names)), alpha)
    if not isinstance(test, str) or test not in NAMED_TESTS:
        raise InputError(
            f"test must be a function, a causal graph or one of {listing(NAMED_TESTS)}, not {test!r}."
        )

    @cache
    def read(name: str) -> np.ndarray:
        """Tests on counts get levels. The others get categories as codes, and missing numbers as the mean."""
        column = Column.read(name, frame[name])
        if test in _ON_COUNTS or column.numbers is None:
            return column.levels
        return np.nan_to_num(column.standardised())

    def independent(*names: Sequence[str]) -> bool:
        # A constant is independent of everything, and would make causal-learn divide by zero.
        first, second, given = (
            np.array([values for values in map(read, part) if np.ptp(values)]).reshape(-1, len(frame)).T
            for part in names
        )
        if not first.size or not second.size:
            return True
        if test == "pgfs":  # each member must pass, at a level shared among them, so no leak is diluted
            return bool(Strata(given).test(first, combine(second)).independent(alpha / first.shape[1]).all())
        with _global_seed(int(rng.integers(2**32))):
            return _p_value(test, first, second, given) > alpha

    return independent


def _passes(answer: Any, alpha: float) -> bool:
    if pd.api.types.is_bool(answer):
        return bool(answer)
    if not isinstance(answer, float | int | np.floating) or answer < 0 or answer > 1:
        raise InputError(f"A test must return a p-value, or True for independent, not {answer!r}.")
    return bool(answer > alpha)  # NaN does not pass


def _p_value(method: str, *parts: np.ndarray) -> float:
    """causal-learn's test of the first columns against the second, given the third."""
    from causallearn.utils.cit import CIT

    if method in _ON_COUNTS:
        return float(CIT(np.column_stack([combine(part) for part in parts]), method)(0, 1, [2]))
    bounds = np.cumsum([0, *(part.shape[1] for part in parts)]).tolist()
    xs, ys, zs = (list(range(*span)) for span in pairwise(bounds))
    test = CIT(np.hstack(parts, dtype=float), method)
    if method != "fisherz":
        return float(test(xs, ys, zs))
    try:  # it takes single columns, so a group's level is shared among its members
        return float(np.min([test(x, y, zs) for x in xs for y in ys])) * len(xs) * len(ys)
    except ValueError:  # columns are collinear, and a test that cannot run has not been passed
        return 0.0


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """causal-learn draws from NumPy's global generator, which the caller gets back as it was."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)
