"""Finding a model's features in an instance, without reading any of its values."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from pgfs._utils.names import closest, listing
from pgfs.acquisition.problem import Problem
from pgfs.errors import InputError

Instance = Mapping[Any, Any] | pd.Series | Callable[[str], Any]
Keys = dict[int, Hashable]


def match_keys(problem: Problem, keys: Sequence[Hashable]) -> Keys:
    """The key that holds each feature, for the features that have one. Extra keys are ignored."""
    variables = problem.network.names
    claims: dict[str, list[Hashable]] = {}
    extra = []
    for key in keys:
        if (found := variables.find(key)) is None:
            extra.append(key)
        else:
            claims.setdefault(variables.names[found], []).append(key)
    matched, absent = {}, []
    for feature, name in enumerate(problem.features.names):
        claimants = claims.get(name, [])
        if len(claimants := [key for key in claimants if key == name] or claimants) > 1:
            raise InputError(f"{name!r} is given more than once, as {listing(claimants)}.")
        if claimants:
            matched[feature] = claimants[0]
        else:
            absent.append(name)
    if not claims:
        raise InputError(
            f"None of the given names [{listing(keys)}] is one of the model's, such as "
            f"{listing(problem.features.names or variables.names)}."
        )
    for key in extra if absent else ():
        if isinstance(key, str) and (close := closest(key, absent)):
            raise InputError(
                f"{key!r} is not a feature, and {close!r} is absent: is it a misspelling? "
                f"If not, give {close!r} as None."
            )
    return matched


class KeyMatcher:
    """`match_keys`, remembering its last answer, since one case usually has the keys of the one before."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._last: tuple[list[Hashable] | None, Keys] = None, {}

    def __call__(self, instance: Mapping[Any, Any] | pd.Series) -> tuple[Mapping[Any, Any], Keys]:
        if isinstance(instance, Mapping):
            keys = list(instance)
        elif isinstance(instance, pd.Series):
            keys = instance.index.tolist()
            instance = dict(zip(keys, instance.tolist(), strict=True))
        else:
            raise InputError(
                "An instance must be a mapping, a Series or a function from a feature's name to its value, "
                f"not a {type(instance).__name__}. For a table of cases, use acquire_many."
            )
        last_keys, matched = self._last
        if keys != last_keys:
            self._last = keys, (matched := match_keys(self._problem, keys))
        return instance, matched
