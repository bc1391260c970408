"""Noisy-OR and noisy-MAX: tables whose parameters grow with the number of parents, not exponentially."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.errors import NetworkError
from pgfs.io import limits
from pgfs.io.networks.nodes import NodeFamily, normalise

_ABSENT = {"no", "false", "absent", "0", "off", "none", "negative", "normal", "healthy", "ok"}
_PRESENT = {"yes", "y", "true", "t", "present", "on", "positive", "abnormal"}


class NoisyMax:
    """The table of a graded effect with independent causes, for `Network.from_tables`.

    Each parent proposes a state of the variable, and so does a leak, which stands for all other causes.
    The variable takes the strongest state proposed.

    Parameters
    ----------
    effects : sequence of array-like
        For each parent, a row for each of its states: the distribution of what it then proposes. These
        exclude the leak.
    leak : array-like, optional
        The distribution of what the leak proposes. By default it is always the weakest state.
    descending : bool, optional
        Whether the variable's first state is the strongest, not its last. By default it is so only if the
        names say so: the last is "absent", "no" or the like, or the first is "present" or "yes".

    Attributes
    ----------
    shape : tuple of int
        The shape of the full table.

    Raises
    ------
    NetworkError
        If the rows differ in length, or one is no distribution.

    Examples
    --------
    >>> flu, cold = [[1, 0, 0], [0.2, 0.3, 0.5]], [[1, 0, 0], [0.6, 0.4, 0]]  # none, mild or high fever
    >>> NoisyMax([flu, cold]).expand()[1, 1].round(2).tolist()
    [0.12, 0.38, 0.5]
    """

    def __init__(
        self, effects: Iterable[ArrayLike], leak: ArrayLike | None = None, *, descending: bool | None = None
    ) -> None:
        try:
            blocks = [np.asarray(block, np.float64) for block in effects]
            rows = np.concatenate(blocks if leak is None else [*blocks, np.array([leak], np.float64)])
        except (TypeError, ValueError, OverflowError):
            rows = np.empty(0)
        if rows.ndim != 2 or not rows.size:
            raise NetworkError(
                "A noisy-MAX takes a matrix for each parent and a row for the leak, all with a column for "
                "each of the variable's states."
            )
        if (faulty := normalise(rows)) is not None:
            raise NetworkError(
                f"Each row of a noisy-MAX must sum to 1, but one holds {listing(rows[faulty].tolist())}."
            )
        rows.flags.writeable = False
        self._rows = rows
        self._has_leak = leak is not None
        self._descending = descending
        self.shape = (*map(len, blocks), rows.shape[1])

    @property
    def descending(self) -> bool:
        """Whether the first state is the strongest, not the last."""
        return bool(self._descending)

    @property
    def absent(self) -> int:
        """The position of the weakest state."""
        return self.shape[-1] - 1 if self.descending else 0

    @cached_property
    def effects(self) -> tuple[Floats, ...]:
        """For each parent, the distribution of its proposal, with a row for each of its states."""
        bounds = accumulate(self.shape[:-1], initial=0)
        return tuple(self._rows[start:stop] for start, stop in pairwise(bounds))

    @property
    def leak(self) -> Floats:
        """The distribution of the leak's proposal."""
        return self._rows[-1] if self._has_leak else (np.arange(self.shape[-1]) == self.absent).astype(float)

    @property
    def parameters(self) -> Floats:
        """The rows of all the effects, and last the leak's."""
        return self._rows if self._has_leak else np.vstack([self._rows, self.leak])

    def expand(self) -> Floats:
        """Compute the full table.

        Returns
        -------
        ndarray
            An axis for each parent, and a last for the variable's own states.

        Raises
        ------
        TooLargeError
            If it has more cells than a network's tables may.
        """
        limits.check(math.prod(self.shape), limits.CELLS, "probabilities in the full table of a noisy node")
        limits.check(len(self.shape) - 1, limits.PARENTS, "parents in the full table of a noisy node")
        strongest_first = slice(None, None, 1 if self.descending else -1)
        rows = np.ascontiguousarray(self.parameters[:, strongest_first])
        rows = rows / rows.sum(axis=1, keepdims=True)
        table = rows[-1]
        for start, stop in pairwise(accumulate(self.shape[:-1], initial=0)):
            table = _earlier(table[..., None, :], rows[start:stop])
        return np.ascontiguousarray(table[..., strongest_first])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self.expand(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        leak = self.leak if self._has_leak else None
        return partial(NoisyMax, descending=self._descending), (self.effects, leak)

    def __repr__(self) -> str:
        return f"<NoisyMax of {len(self.shape) - 1} parents and {self.shape[-1]} states>"


class NoisyOr:
    """The table of an effect that any one of several causes can bring about, for `Network.from_tables`.

    The second of a variable's two states means "present", unless the names say otherwise, as in
    `["yes", "no"]` or `["present", "absent"]`. In a network, it becomes a `NoisyMax`.

    Parameters
    ----------
    strengths : sequence of float
        For each parent, the probability that it alone causes the effect when it is present. A parent with
        more than two states takes a list, with a probability for each.
    leak : float, default 0
        The probability of the effect when no parent causes it.

    Raises
    ------
    NetworkError
        If `strengths` is no list.

    Examples
    --------
    >>> from pgfs import Network
    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.9, 0.1]),
    ...     "cold": (["no", "yes"], [], [0.7, 0.3]),
    ...     "fever": (["no", "yes"], ["flu", "cold"], NoisyOr([0.8, 0.4], leak=0.01)),
    ... })
    >>> network.table("fever")[:, :, 1].round(3).tolist()
    [[0.01, 0.406], [0.802, 0.881]]
    """

    def __init__(self, strengths: Iterable[Any], leak: float = 0.0) -> None:
        if isinstance(strengths, str | Mapping | set) or not isinstance(strengths, Iterable):
            raise NetworkError(f"strengths must be a list in the order of the parents, not {strengths!r}.")
        self.strengths, self.leak = tuple(strengths), leak

    def __repr__(self) -> str:
        return f"NoisyOr({list(self.strengths)!r}, leak={self.leak!r})"


def bind(noisy: NoisyOr | NoisyMax, family: NodeFamily) -> NoisyMax:
    """The parameters, checked against a variable and its parents, with the strongest state settled."""
    if isinstance(noisy, NoisyOr):
        return _from_noisy_or(noisy, family)
    if noisy.shape != family.shape:
        raise NetworkError(
            f"The noisy-MAX of {family.variable!r} must have the shape {family.shape}: the numbers of its "
            f"parents' states, and then of its own. It has {noisy.shape}."
        )
    if noisy._descending is not None:
        return noisy
    leak = noisy.leak if noisy._has_leak else None
    return NoisyMax(noisy.effects, leak, descending=_is_descending(family.states))


def inactive_states(noisy: NoisyMax) -> list[int] | None:
    """For each parent, a state in which it has no effect; None if some parent has no such state."""
    inactive = np.flatnonzero(np.delete(noisy.parameters, noisy.absent, axis=1).max(axis=1, initial=0) == 0)
    bounds = np.cumsum([0, *noisy.shape[:-1]])
    last = np.append(-1, inactive)[inactive.searchsorted(bounds[1:])] - bounds[:-1]
    return None if (last < 0).any() else last.tolist()


def _from_noisy_or(noisy: NoisyOr, family: NodeFamily) -> NoisyMax:
    owner = f"The noisy-OR of {family.variable!r}"
    if len(family.states) != 2:
        raise NetworkError(f"{owner} needs two states, not {listing(family.states)}. Use NoisyMax.")
    if len(noisy.strengths) != len(family.parents):
        raise NetworkError(f"{owner} has {len(noisy.strengths)} strengths for {len(family.parents)} parents.")
    chances: list[Any] = []
    for (parent, states), strength in zip(family.parents.items(), noisy.strengths, strict=True):
        if not isinstance(strength, list | tuple | np.ndarray):
            strength = (strength, 0) if _is_descending(states) else (0, strength)
        if len(strength) != len(states):
            raise NetworkError(f"{owner} needs a list of strengths for {parent!r}, one for each state.")
        chances.extend(strength)
    for chance in [*chances, noisy.leak]:
        if not (isinstance(chance, int | float | np.integer | np.floating) and 0 <= chance <= 1):
            raise NetworkError(f"{owner} takes probabilities from 0 to 1, not {chance!r}.")
    present = np.array([*chances, noisy.leak], np.float64)
    descending = _is_descending(family.states)
    rows = np.array([present, 1 - present] if descending else [1 - present, present]).T.copy()
    bounds = accumulate(family.shape[:-1], initial=0)
    return NoisyMax([rows[start:stop] for start, stop in pairwise(bounds)], rows[-1], descending=descending)


def _is_descending(states: Sequence[str]) -> bool:
    first, last = states[0].strip().casefold(), states[-1].strip().casefold()
    return (last in _ABSENT and first not in _ABSENT) or (first in _PRESENT and last not in _PRESENT)


def _earlier(first: Floats, second: Floats) -> Floats:
    """The distribution of the earlier of two independent states. It never subtracts, so tiny values last."""
    return first * (second + _later(second)) + second * _later(first)


def _later(distribution: Floats) -> Floats:
    """For each state, the probability of a later one."""
    tails = np.zeros_like(distribution)
    tails[..., :-1] = distribution[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return tails
