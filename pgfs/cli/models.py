"""From a file and the decision options to something that acquires."""

from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from pathlib import Path
from typing import Any

import click
import pandas as pd

import pgfs
from pgfs._utils.names import as_list, listing, spelling
from pgfs.cli.interview import Menu
from pgfs.cli.terminal import say
from pgfs.errors import InputError
from pgfs.explain.questions import acquirer_of, is_numeric, questions
from pgfs.io.networks.formats import FORMATS, suffix_of
from pgfs.render.trail import money

_FIXED_BY_FITTING = {"aim", "policy"}


def decision_settings(
    costs: Path | None, error_cost: Sequence[str], min_recall: Sequence[str], **others: Any
) -> dict[str, Any]:
    """The options that were given, as the library's arguments."""
    settings = {
        "costs": costs and pgfs.read_costs(costs),
        "error_cost": _error_cost(error_cost),
        "min_recall": amounts(min_recall, "--min-recall") or None,
    }
    return {name: value for name, value in (settings | others).items() if value is not None}


def is_network_file(path: Path) -> bool:
    return suffix_of(path.name) in FORMATS


def open_model(
    path: Path, target: Sequence[str], utility: Path | None, table_order: Any, **options: Any
) -> Any:
    """An acquirer on a network file, or a saved model at the operating point asked for."""
    settings = decision_settings(**options)
    if is_network_file(path):
        network = pgfs.load_network(path, table_order=table_order)
        if not (target or network.targets or network.decision):
            raise click.UsageError(f"Say what to decide with --target: {listing(network.variables)}.")
        table = None if utility is None else _labelled_table(utility, len(target or network.targets) or 1)
        check_options(settings, pgfs.Acquirer, "a network file")
        return pgfs.Acquirer(network, one_or_list(target) or None, utility=table, **settings)
    model = pgfs.load(path)
    if utility is not None:
        raise click.UsageError(
            "--utility is for a network file. A saved model takes a table as --error-cost."
        )
    if fixed := sorted(_FIXED_BY_FITTING & settings.keys()):
        raise click.UsageError(f"A saved model keeps the --{fixed[0]} that it was fitted with. Fit it again.")
    decided = as_list(model.acquirer_.target)
    if target and [*map(spelling, target)] != [*map(spelling, decided)]:
        raise click.UsageError(f"This model decides {listing(decided)}. Leave out --target.")
    if "costs" in settings:
        model = model.with_costs(settings.pop("costs"))
    check_options(settings, model.with_budget, f"a model of {'numbers' if is_numeric(model) else 'classes'}")
    return model.with_budget(**settings) if settings else model


def check_options(settings: Mapping[str, Any], function: Callable[..., Any], what: str) -> None:
    if unfit := sorted(settings.keys() - signature(function).parameters.keys()):
        raise click.UsageError(f"--{unfit[0].replace('_', '-')} does not go with {what}.")


def say_usual_error_cost(model: Any) -> None:
    cost = money(model.acquirer_.usual_error_cost)
    error = "A squared unit of error" if is_numeric(model) else "An error"
    say(f"{error} costs {cost}, enough to buy informative tests. --error-cost changes that.", err=True)


def known_value(text: str, model: Any) -> tuple[str, Any]:
    """NAME=VALUE in two. Either may hold an equals sign, so a cut that leaves a variable is preferred.

    >>> known_value("fever = yes", pgfs.Acquirer(pgfs.example_network(), "illness"))
    ('fever', 'yes')
    """
    network = acquirer_of(model).network
    cuts = [(text[:at].strip(), text[at + 1 :].strip()) for at, sign in enumerate(text) if sign == "="]
    if not cuts:
        raise click.UsageError(f"{text!r} must be written as NAME=VALUE.")
    name, value = next((cut for cut in cuts if network.names.matches(cut[0])), cuts[0])
    (question,) = questions(model, features=[network.variable(name)]).values()
    try:
        return name, Menu(question, has_shortcuts=False).value(value)
    except InputError as error:
        raise click.UsageError(f"In --known {text}, {error}") from None


def number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def one_or_list(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


def amounts(pairs: Sequence[str], option: str) -> dict[str, float]:
    """CLASS=NUMBER pairs. A class may hold an equals sign itself."""
    try:
        return {name: float(number) for name, number in (pair.rsplit("=", 1) for pair in pairs)}
    except ValueError:
        raise click.UsageError(f"{option} cannot be {listing(pairs)}. See --help for its forms.") from None


def _error_cost(given: Sequence[str]) -> Any:
    match given:
        case []:
            return None
        case ["balanced"]:
            return "balanced"
        case [text] if isinstance(number := number_or_name(text), float):
            return number
        case [file] if Path(file).is_file():
            return _labelled_table(Path(file))
    return amounts(given, "--error-cost")


def _labelled_table(path: Path, labels: int = 1) -> pd.DataFrame:
    """One whose first columns name its rows."""
    table = pgfs.read_table(path, header=True)
    return table.set_index(table.columns[:labels].tolist())
