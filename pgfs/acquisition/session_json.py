"""A session as JSON: its model's fingerprint and its answers, from which it is played again.

Format 2 adds the stake, likelihoods, and the default error cost with which the session began.
"""

import dataclasses
import hashlib
import json
import statistics
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgfs.acquisition.problem import Problem
from pgfs.acquisition.results import Answer, Outcome, plain_value
from pgfs.costs.costs import Costs, as_amount
from pgfs.errors import FormatError
from pgfs.graphs import Network
from pgfs.inference.evidence import Likelihood, code_value
from pgfs.tables.coders import UNAVAILABLE

VERSION = 2


class SavedSession(NamedTuple):
    version: int
    model: str
    usual_error_cost: float | None
    stake: float
    known: dict[str, Any]
    steps: list[tuple[str, Any, str]]
    """Each one's feature, value and offer."""


def write_session(
    settings: dict[str, Any], known: dict[str, Any], answers: list[Answer], problem: Problem
) -> str:
    network, offers = problem.network, problem.offers

    def plain(name: str, value: Any) -> Any:
        if isinstance(value, Likelihood):  # under the states' own names, since JSON's keys are text
            codes = [np.argmax(code_value(network, name, Likelihood({state: 1}))) for state in value.weights]
            states = [network.states(name)[code] for code in codes]
            value = Likelihood(dict(zip(states, value.weights.values(), strict=True)))
        return plain_value(value, network.coder(name))

    steps = [
        {"feature": name, "value": plain(name, value), "outcome": outcome, "offer": offers[offer].name}
        for name, value, outcome, offer in answers
    ]
    known = {name: plain(name, value) for name, value in known.items()}
    return json.dumps({"pgfs_session": VERSION, **settings, "known": known, "steps": steps})


def read_session(text: str | bytes) -> SavedSession:
    try:
        saved = json.loads(text)
        if (version := saved["pgfs_session"]) in (1, VERSION):
            steps = [
                (
                    step["feature"],
                    UNAVAILABLE if Outcome(step["outcome"]) is Outcome.UNAVAILABLE else _value(step["value"]),
                    str(step["offer"]),
                )
                for step in saved["steps"]
            ]
            usual = None if version == 1 else as_amount(saved["usual_error_cost"], "Its error cost")
            stake = as_amount(saved.get("stake", 1), "Its stake")
            known = {name: _value(value) for name, value in dict(saved["known"]).items()}
            return SavedSession(version, saved["model"], usual, stake, known, steps)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise FormatError(
            f"This is not a session as to_json writes it ({type(error).__name__}: {error})."
        ) from None
    raise FormatError(
        f"This session has format {version!r}, and this pgfs reads up to {VERSION}. Upgrade pgfs."
    )


def _value(saved: Any) -> Any:
    return Likelihood(saved["likelihood"]) if isinstance(saved, dict) else saved


def format_1_error_cost(costs: Costs) -> float:
    """The default under which sessions of format 1 ran: 100 times the median positive price, or else fee."""
    prices = costs.prices.values() if isinstance(costs.prices, dict) else [costs.prices]
    panels, fees = ([price for price, _ in groups.values()] for groups in (costs.panels, costs.fees))
    return 100.0 * statistics.median([*filter(None, [*prices, *panels])] or [*filter(None, fees)] or [1.0])


def digest(parts: Any) -> str:
    """Of a model's parts. It is the same in any process, and after saving and loading."""
    return hashlib.sha256(json.dumps(digestible(parts)).encode()).hexdigest()


def digestible(part: Any) -> Any:
    """The part as plain values, with a hash for each array. Of a user's own object, only the type counts."""
    match part:
        case None | str() | int() | float():
            return part
        case np.generic():
            return digestible(part.item())
        case np.ndarray() if part.dtype.kind in "biuf":
            return [part.shape, hashlib.sha256(part.astype("<f8").tobytes()).hexdigest()]
        case Network():
            return part.fingerprint
        case Costs():
            return digestible(part.to_dict())
        case Mapping():
            return digestible(sorted(part.items(), key=lambda pair: str(pair[0])))
        case set() | frozenset():
            return sorted(map(str, part))
        case list() | tuple() | np.ndarray() | pd.Index():
            return [*map(digestible, part)]
        case _ if dataclasses.is_dataclass(part):
            return [type(part).__name__, digestible(vars(part))]
    return type(part).__name__
