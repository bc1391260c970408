"""The names and values that a request may hold.

One JSON Schema for each feature both describes its values and checks them, so the two cannot differ.
"""

import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from jsonschema_rs import Draft202012Validator

from pgfs._utils.names import Names, listing, spelling
from pgfs.errors import InputError
from pgfs.explain.questions import NOTHING_FOUND, Question
from pgfs.inference.evidence import Likelihood
from pgfs.tables.coders import UNAVAILABLE

Schema = dict[str, Any]

_LARGEST = 1e300
_NUMBER_AS_TEXT = r"^ *[-+]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})? *$"


class Fields:
    """The features that one object of a request may name. With `uncertain`, a value may be a likelihood."""

    def __init__(self, questions: Mapping[str, Question], kind: str, *, uncertain: bool) -> None:
        self.names, self._questions = Names(questions, kind), questions
        self._schemas = {name: _value_schema(question, uncertain) for name, question in questions.items()}
        self._validator = cache(lambda name: Draft202012Validator(self._schemas[name]))

    def name(self, key: str) -> str:
        if key in self._questions:
            return key
        if not re.fullmatch(_pattern(name := self.names.name(key)), key):
            raise InputError(f"Spell {key!r} as {name!r}.")
        return name

    def value(self, name: str, value: Any) -> Any:
        """A value from JSON, as the model takes it."""
        question = self._questions[name]
        is_json = not isinstance(value, float) or math.isfinite(value)
        if not (is_json and self._validator(name).is_valid(value)):
            raise InputError(f"{value!r} is not a value of {name!r}. Send {_wanted(question, value)}.")
        if isinstance(value, dict):
            return Likelihood(value)
        return UNAVAILABLE if value is None else None if value == NOTHING_FOUND else value

    def names_schema(self) -> Schema:
        spellings = [{"pattern": pattern} for pattern in _patterns(self.names)]
        return {"type": "string", "anyOf": [{"enum": [*self._questions]}, *spellings]}

    def object_schema(self) -> Schema:
        patterns = {pattern: self._schemas[name] for pattern, name in _patterns(self.names).items()}
        return {"properties": self._schemas, "patternProperties": patterns}


def _value_schema(question: Question, uncertain: bool) -> Schema:
    states = question.coder.states
    forms: list[Schema] = [{"enum": [*states, None]}]
    if question.can_be_empty:
        forms.append({"const": NOTHING_FOUND, "description": "Looked up, and nothing was found."})
    if question.is_binned:
        forms += [_between(-_LARGEST, _LARGEST), {"type": "string", "pattern": _NUMBER_AS_TEXT}]
    elif question.is_learned:
        unseen = "A category that training never saw is paid for, and tells nothing."
        forms += [{"type": ["number", "boolean"]}, {"type": "string", "minLength": 1, "description": unseen}]
    else:
        forms += [{"const": value} for value in map(_without_quotes, states) if value is not None]
        forms += [{"type": "string", "pattern": pattern} for pattern in _patterns(Names(states))]
        forms += [_between(low, high) for low, high in question.ranges if low <= high]
    if uncertain and not question.is_learned:
        forms.append(
            {
                "description": "An uncertain reading: its likelihood under each state. Not all may be 0.",
                "type": "object",
                "properties": dict.fromkeys(states, _between(0, _LARGEST)),
                "additionalProperties": False,
                "not": {"additionalProperties": {"const": 0}},
            }
        )
    wording = f"{question.text} ({question.unit})" if question.unit else question.text
    return {"description": wording, "anyOf": forms}


def _between(low: float, high: float) -> Schema:
    return {"type": "number", "minimum": max(low, -_LARGEST), "maximum": min(high, _LARGEST)}


def _without_quotes(state: str) -> bool | float | None:
    """The number or the flag that a state spells, if any."""
    spelt: Any = spelling(state)
    if isinstance(spelt, str):
        return {"true": True, "false": False}.get(spelt)
    return None if abs(spelt) > _LARGEST else float(spelt) if spelt % 1 else int(spelt)


def _patterns(names: Names) -> dict[str, str]:
    """By pattern, the names that may be spelt loosely. Those that differ only in case may not."""
    return {_pattern(name): name for name in names.names if len(names.matches(f" {name}")) == 1}


def _pattern(name: str) -> str:
    """Matches a name in any case and with outer spaces, in JSON Schema's dialect and in Python's.

    >>> _pattern("T4 (free)")
    '^ *[tT]4 \\\\([fF][rR][eE][eE]\\\\) *$'
    """
    letters = (
        f"[{own.lower()}{own.upper()}]"
        if own.lower() != own.upper() and len(own.lower() + own.upper()) == 2
        else re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", own)
        for own in name
    )
    return f"^ *{''.join(letters)} *$"


def _wanted(question: Question, value: Any) -> str:
    if isinstance(value, dict) and not question.is_learned:
        return (
            f"weights from 0 up, not all 0, for some of {listing(question.coder.states)}; but not in a batch"
        )
    forms = [f"one of {listing(question.choices)}"] if question.choices else []
    if question.is_binned:
        forms.append("a number")
    elif question.ranges:
        lows, highs = zip(*question.ranges, strict=True)
        forms.append(f"a number that one of them holds, from {min(lows):.6g} to {max(highs):.6g}")
    return ", ".join([*forms, "or null if it is unavailable"])
