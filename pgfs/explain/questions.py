"""A session as a person meets it: each feature as a question, and each step as a screen.

`pgfs ask`, the served questionnaire and the offline one all show what is worked out here.
"""

import math
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.names import Names, as_list
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.results import Result
from pgfs.acquisition.session import Session
from pgfs.errors import InputError
from pgfs.io.files import FilePath
from pgfs.io.price_lists import read_wording
from pgfs.render.trail import money, to_spread, whole_percent
from pgfs.tables.coders import Bins, Coder

Wording = FilePath | Mapping[str, str | tuple[str, str]] | None
Screen = dict[str, Any]
Faults = Collection[tuple[str, Any]] | None

NOTHING_FOUND = ""
"""The answer that a lookup was made and came back empty. It is paid for, unlike a skip."""
_EMPTY_LABEL = "nothing found"
_SHOWN_CLASSES = 5
_FEW_TARGETS = 4
_TYPICAL_DEPTH = 0.25
"""How far out from its cut point a typical value lies in the first or last range, where values thin out."""


def acquirer_of(model: Any) -> Acquirer:
    """The acquirer that a model is, or holds."""
    if not isinstance(acquirer := getattr(model, "acquirer_", model), Acquirer):
        raise InputError(
            f"model must be an Acquirer or a fitted estimator, and this {type(model).__name__} is neither."
        )
    return acquirer


@dataclass(frozen=True)
class Question:
    """How to ask for one feature."""

    feature: str
    coder: Coder
    text: str
    unit: str = ""
    usual: tuple[float, float] | None = None
    """The range of a number in training."""
    state_titles: tuple[str, ...] = ()
    can_be_empty: bool = False
    """Whether finding nothing is evidence."""
    is_learned: bool = False

    @property
    def edges(self) -> list[float]:
        """The bounds of a binned number's states."""
        cuts = getattr(self.coder, "cuts", ())
        is_empty = self.empty_state is not None
        return [-np.inf] * (1 + is_empty) + [*cuts[is_empty:], np.inf]

    @property
    def empty_state(self) -> int | None:
        """The position of the state that says that nothing was found. Among ranges it is the first."""
        return state if (state := getattr(self.coder, "empty_code", -1)) >= 0 else None

    @property
    def choices(self) -> dict[str, str]:
        """The states that can be named in an answer, with their labels."""
        pairs = () if self.is_binned else enumerate(zip(self.coder.states, self.labels, strict=True))
        return dict(pair for state, pair in pairs if state != self.empty_state)

    @property
    def ranges(self) -> list[tuple[float, float]]:
        """If a number can be given, the least and the greatest in each state."""
        if self.is_binned:
            return [(low, np.nextafter(high, -np.inf)) for low, high in pairwise(self.edges)]
        return list(getattr(self.coder, "ranges", ()))

    @property
    def takes_numbers(self) -> bool:
        """Whether any state is an interval. Point values are simply choices."""
        return any(low < high and not math.isclose(low, high, rel_tol=1e-6) for low, high in self.ranges)

    @property
    def is_binned(self) -> bool:
        """Whether the states are mere ranges of a number, without names of their own."""
        return isinstance(self.coder, Bins)

    @property
    def is_whole(self) -> bool:
        """Whether training saw only whole numbers, which puts every cut point on or midway between two."""
        cuts = [cut for cut in self.edges if math.isfinite(cut)]
        ends_are_whole = (
            not any(end % 1 for end in self.usual) if self.usual else any(cut % 1 for cut in cuts)
        )
        return self.is_learned and ends_are_whole and not any(cut % 0.5 for cut in cuts)

    @property
    def labels(self) -> list[str]:
        """The states in a reader's words."""
        if self.is_binned:
            return [self.range_label(low, high) for low, high in pairwise(self.edges)]
        titles = self.state_titles or self.coder.states
        labels = [title or state for title, state in zip(titles, self.coder.states, strict=True)]
        return [_EMPTY_LABEL if state == self.empty_state else label for state, label in enumerate(labels)]

    @property
    def hint(self) -> str:
        """What kind of number is wanted."""
        unit = f" in {self.unit}" if self.unit else ""
        usual = f", usually {' to '.join(map(_number, self.usual))}" if self.usual else ""
        return f"a {'whole ' * self.is_whole}number{unit}{usual}"

    def range_label(self, low: float, high: float) -> str:
        """The numbers from `low` up to but not including `high`."""
        if high == -np.inf:
            return _EMPTY_LABEL
        if math.isinf(low) and math.isinf(high):
            return "any value"
        if self.is_whole:
            low, high = np.ceil(low), np.ceil(high) - 1
        if math.isinf(high):
            return f"{_number(low)} or more"
        if math.isinf(low):
            return f"{_number(high)} or less" if self.is_whole else f"under {_number(high)}"
        return _number(low) if low == high else f"{_number(low)} to {_number(high)}"

    def typical_values(self) -> list[Any]:
        """A value that stands for each state."""
        values: list[Any] = list(self.coder.states)
        if self.is_binned:
            lows, highs = np.isinf(self.edges[:-1]), np.isinf(self.edges[1:])
            depths = np.select([lows, highs], [1 - _TYPICAL_DEPTH, _TYPICAL_DEPTH], 0.5)
            values = self.numbers_in(np.arange(len(depths)), depths).tolist()
        return [None if state == self.empty_state else value for state, value in enumerate(values)]

    def numbers_in(self, states: np.ndarray, depths: Floats) -> Floats:
        """For each of some ranges, the number that lies at a depth, from 0 to 1, within it."""
        cuts = [cut for cut in self.edges if math.isfinite(cut)] or list(self.usual or [0.0])
        least, most = self.usual or (cuts[0] - self.is_whole, cuts[-1])
        edges = np.clip(
            self.edges, min(least, np.nextafter(cuts[0], -np.inf)), max(most, cuts[-1]) + self.is_whole
        )
        lows, highs = edges[states], edges[states + 1]
        numbers = np.maximum(lows, np.minimum(lows + depths * (highs - lows), np.nextafter(highs, -np.inf)))
        if self.is_whole:
            firsts, ends = np.ceil(lows), np.ceil(highs)
            numbers = np.where(firsts < ends, np.floor(firsts + depths * (ends - firsts)), numbers)
        return np.where(states == self.empty_state, np.nan, numbers)


def questions(
    model: Any, wording: Wording = None, features: Iterable[str] | None = None
) -> dict[str, Question]:
    """By default, one for each feature that a model may buy. `wording` comes before the network's own."""
    acquirer, given = acquirer_of(model), _given_wording(wording)
    network, names, asked = acquirer.network, Names(given), {}
    for feature in acquirer.features if features is None else features:
        coder, info = network.coder(feature), network.info(feature)
        text, unit = given[names.name(feature)] if names.matches(feature) else ("", "")
        asked[feature] = Question(
            feature,
            coder,
            text or info.title or feature,
            unit or info.unit or "",
            getattr(model, "ranges_", {}).get(feature),
            tuple(info.state_titles or ()),
            feature in getattr(model, "informative_missing_", ()),
            model is not acquirer,
        )
    return asked


def draw_cases(model: Any, count: int, seed: int) -> pd.DataFrame:
    """Cases from a model's network, with a number in place of each range."""
    cases = acquirer_of(model).network.sample(count, seed)
    random = np.random.default_rng(seed)
    numbers = {
        name: question.numbers_in(question.coder.code_column(cases[name]), random.random(count))
        for name, question in questions(model).items()
        if question.is_binned
    }
    return pd.DataFrame({name: numbers.get(str(name), column) for name, column in cases.items()})


def fault_states(model: Any) -> Faults:
    """Where the targets are too many to list, each (target, state) that is a fault."""
    if len(as_list(acquirer_of(model).target)) <= _FEW_TARGETS:
        return None
    return frozenset(model.start().faults(None).index)


def as_text(decision: Any, faults: Faults = None, link: str = "=") -> str:
    """One case's decision, on one target or several. Given `faults`, only those are named."""
    if not isinstance(decision, dict):
        return str(decision)
    pairs = (pair for pair in decision.items() if faults is None or pair in faults)
    return ", ".join(f"{target}{link}{state}" for target, state in pairs) or "no fault"


class Screens:
    """What the questionnaire's page shows of a model. All of it is text, so the page computes nothing."""

    def __init__(self, model: Any, wording: Wording, title: str | None) -> None:
        self.questions, acquirer = questions(model, wording), acquirer_of(model)
        self._positions = {name: position for position, name in enumerate(self.questions)}
        self._faults = fault_states(model)
        self._is_list = not isinstance(acquirer.target, str)
        self._spread = model.start().result().spread if is_numeric(model) else None
        self._prefix = "Decision: " if has_actions(model) else f"{subject_of(model)}: "
        self.title = title or f"Deciding {subject_of(model)}"

    def describe_questions(self) -> list[dict[str, Any]]:
        return [
            {
                "feature": question.feature,
                "text": question.text,
                "unit": question.unit,
                "choices": [*question.choices.items()],
                "ranges": np.nan_to_num(question.ranges).tolist() if question.takes_numbers else [],
                "hint": question.hint,
                "usual": question.usual,
                "canBeEmpty": question.can_be_empty,
            }
            for question in self.questions.values()
        ]

    def of(self, session: Session, result: Any = None) -> Screen:
        """The decision on the answers so far and, unless the policy stops, the next question."""
        feature, result = session.next(), result or session.result()
        screen = {
            "decision": self.decision(result),
            "belief": [(label, whole_percent(chance)) for label, chance in self._likeliest(result)],
            "spent": money(session.cost),
            "bill": money(result.cost),
        }
        if self._spread is not None:
            low, high = (to_spread(end, result.spread) for end in result.interval(0.9))
            screen |= {"belief": [], "note": f"Nine times in ten, it lies between {low} and {high}."}
        if result.note:
            screen["note"] = f"Note: {result.note}."
        if feature is None:
            return screen | {"reason": f"{result.stop_reason.capitalize()}."}
        return screen | {"ask": self._positions[feature], "price": money(session.price())}

    def decision(self, result: Any) -> str:
        decided = result.decision if self._spread is None else to_spread(result.decision, result.spread)
        text = (
            as_text(decided, self._faults, ": ") if isinstance(decided, dict) else f"{self._prefix}{decided}"
        )
        if getattr(result, "deferred", False):
            return f"Refer to {result.decided_by} (the model's advice is {text})"
        return text

    def doubt(self, result: Any) -> float:
        """From 0 to about 1, how much more answers might change."""
        if self._spread is not None:
            return result.spread / (self._spread or 1.0)
        return 1.0 - max((chance for _, chance in self._likeliest(result)), default=0.0)

    def _likeliest(self, result: Result) -> list[tuple[str, float]]:
        if self._is_list:
            faults: dict[Any, float] = result.faults().to_dict()
            return [(as_text(dict([pair]), link=": "), own) for pair, own in faults.items()]
        return sorted(result.to_dict()["posterior"].items(), key=lambda pair: -pair[1])[:_SHOWN_CLASSES]


def subject_of(model: Any) -> str:
    """What a model decides, in a few words."""
    acquirer = acquirer_of(model)
    if acquirer.network.decision is not None:
        return acquirer.network.decision
    targets = as_list(acquirer.target)
    named = ", ".join(targets) if len(targets) <= _FEW_TARGETS else f"{len(targets)} possible faults"
    return f"what to do about {named}" if has_actions(model) else named


def is_numeric(model: Any) -> bool:
    """Whether decisions are estimates of a number."""
    return hasattr(model.start().result(), "interval")


def has_actions(model: Any) -> bool:
    """Whether decisions are actions with utilities, and not the target's states."""
    return getattr(model.start().result(), "utilities", None) is not None


def _given_wording(wording: Wording) -> dict[str, tuple[str, str]]:
    if isinstance(wording, str | os.PathLike):
        return read_wording(wording)
    if not isinstance(wording, Mapping | None):
        raise InputError(f"wording must be a file or a mapping by feature, not a {type(wording).__name__}.")
    given = {}
    for name, words in (wording or {}).items():
        match (words, "") if isinstance(words, str) else words:
            case [str(text), str(unit)]:
                given[str(name)] = text, unit
            case _:
                raise InputError(f"The wording of {name!r} must be a question, or a question and a unit.")
    return given


def _number(value: float) -> str:
    return f"{value + 0.0:.15g}" if value % 1 == 0 else f"{value:.6g}"
