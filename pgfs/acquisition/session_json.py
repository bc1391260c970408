"""A session as JSON: its model's fingerprint and its answers, from which it is played again."""

import json
import math
from typing import Any

import numpy as np

from pgfs.acquisition.core.problem import Problem
from pgfs.acquisition.results import Answer, Outcome
from pgfs.errors import FormatError
from pgfs.tables.coders import UNAVAILABLE, Bins, Coder

VERSION = 1


def write_session(fingerprint: str, known: dict[str, Any], answers: list[Answer], problem: Problem) -> str:
    coder, offers = problem.network.coder, problem.offers
    steps = [
        {
            "feature": name,
            "value": _plain(coder(name), value),
            "outcome": outcome,
            "offer": offers[offer].name,
        }
        for name, value, outcome, offer in answers
    ]
    known = {name: _plain(coder(name), value) for name, value in known.items()}
    return json.dumps({"pgfs_session": VERSION, "model": fingerprint, "known": known, "steps": steps})


def read_session(text: str | bytes, fingerprint: str) -> tuple[dict[str, Any], list[tuple[str, Any, str]]]:
    """What was known, and each step's feature, value and offer."""
    try:
        saved = json.loads(text)
        version = saved["pgfs_session"]
        if version == VERSION:
            model, known = saved["model"], dict(saved["known"])
            steps = [
                (
                    step["feature"],
                    UNAVAILABLE if Outcome(step["outcome"]) is Outcome.UNAVAILABLE else step["value"],
                    str(step["offer"]),
                )
                for step in saved["steps"]
            ]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise FormatError(
            f"This is not a session as to_json writes it ({type(error).__name__}: {error})."
        ) from None
    if version != VERSION:
        raise FormatError(
            f"This session has format {version!r}, and this pgfs reads format {VERSION}. Upgrade pgfs."
        )
    if model != fingerprint:
        raise FormatError(
            "This session was started on a different model: its network, deciders, target, costs or "
            "settings differ."
        )
    return known, steps


def _plain(coder: Coder, value: Any) -> Any:
    """A value that JSON can hold and that codes to the same state."""
    if isinstance(value, np.floating):  # a number must stay exact, but widening 0.1 would spell another name
        value = float(value if isinstance(coder, Bins) else str(value))
    elif isinstance(value, np.bool_ | np.integer):
        value = value.item()
    is_plain = (
        value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    )
    return value if is_plain else str(value)
