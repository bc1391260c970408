"""A session with a person at a terminal."""

import shutil
import sys
from collections.abc import Mapping
from itertools import count
from string import ascii_lowercase

import pandas as pd

from pgfs._utils.names import Names, listing
from pgfs.acquisition.session import Session
from pgfs.cli.ranges import Range
from pgfs.cli.terminal import say
from pgfs.errors import InputError
from pgfs.graphs import Network
from pgfs.render.trail import describe_belief, money
from pgfs.tables.coders import UNSEEN, Bins, Coder

_COMMANDS = ("skip", "undo", "why", "decide")
_SHOWN_OFFERS = 8
_LEGEND = (
    "information: what a test tells of the target, in nats.\n"
    "worth: what it would save in errors if it were the last purchase. It is 0 if the test cannot change\n"
    "the decision alone, though it may together with others."
)


class Menu:
    """What may be typed for one feature. A state's name always means that state.

    Shortcuts are numbers, or else letters, whichever no state could be taken for. A command that is also
    a state gets a slash.

    >>> from pgfs.tables.coders import Categories
    >>> menu = Menu(Categories("gear", ["2", "1", "skip"]))
    >>> menu.shortcuts, list(menu.commands)
    ({'a': '2', 'b': '1', 'c': 'skip'}, ['/skip', 'undo', 'why', 'decide'])
    """

    def __init__(self, coder: Coder, usual: Range | None = None) -> None:
        self.coder, self.usual = coder, usual
        self.states = Names(() if isinstance(coder, Bins) else coder.states)
        self.commands = {self._unambiguous(command): command for command in _COMMANDS}
        self.shortcuts = dict(zip(self._shortcut_keys(), self.states.names, strict=True))

    def command(self, typed: str) -> str | None:
        word = typed.casefold().lstrip("/")
        return word if word in _COMMANDS and not self.states.matches(typed) else None

    def value(self, typed: str) -> str:
        value = self.shortcuts.get(typed.casefold(), typed)
        if (code := self.coder.code(value)) == UNSEEN:  # a model would charge for a typing error
            raise InputError(f"{typed!r} is not one of {listing(self.states.names)}.")
        if code < 0:
            raise InputError(f"{typed!r} is not a value.")
        return self.states.names[code] if self.states.names else value

    def __str__(self) -> str:
        number = f"a number, usually {self.usual}" if self.usual else "a number"
        choices = [f"{key}) {state}" for key, state in self.shortcuts.items()] or [number]
        in_a_row = "   ".join(choices)
        shown = in_a_row if len(in_a_row) + 2 < shutil.get_terminal_size().columns else "\n  ".join(choices)
        return f"  {shown}\n  or {', '.join(self.commands)}"

    def _unambiguous(self, word: str) -> str:
        return next(typed for slashes in count() if not self.states.matches(typed := "/" * slashes + word))

    def _shortcut_keys(self) -> list[str]:
        states = self.states.names
        numbers = [str(position + 1) for position in range(len(states))]
        letters = list(ascii_lowercase[: len(states)])
        if not any(state.strip().replace(".", "", 1).isdigit() for state in states):
            return numbers
        if len(letters) == len(states) and not any(map(self.states.matches, letters)):
            return letters
        return [self._unambiguous(f"#{number}") for number in numbers]


def caution(feature: str, value: str, usual: Range | None) -> None:
    if usual and usual.is_far(pd.to_numeric(value, errors="coerce")):
        say(f"Warning: {value} is far outside the usual range of {feature!r}, {usual}.", err=True)


def interview(session: Session, network: Network, ranges: Mapping[str, Range]) -> None:
    """Ask until the policy stops, the person says to decide or the input ends, and print the trail."""
    while (feature := session.next()) is not None:
        menu = Menu(network.coder(feature), ranges.get(feature))
        say(f"Belief: {describe_belief(session.posterior)}. Spent: {money(session.cost)}.")
        say(f"{feature}? (price {money(session.price())})\n{menu}")
        goes_on = _take_answer(session, menu)
        say()
        if not goes_on:
            break
    say(session.result())


def _take_answer(session: Session, menu: Menu) -> bool:
    """Read until an answer changes the session. False if it is time to decide instead."""
    while (typed := _read_line()) is not None:
        try:
            match menu.command(typed):
                case "decide":
                    return False
                case "why":
                    say(session.ranking().head(_SHOWN_OFFERS).to_string(float_format="{:.3f}".format))
                    say(_LEGEND)
                    continue
                case "skip":
                    session.skip()
                case "undo":
                    session.undo()
                case _ if typed:
                    session.observe(feature := str(session.next()), menu.value(typed))
                    caution(feature, typed, menu.usual)
                case _:
                    continue
        except InputError as error:
            say(f"{error} Try again.")
        else:
            return True
    return False


def _read_line() -> str | None:
    say("> ", nl=False)
    line = sys.stdin.readline()
    if not line or not sys.stdin.isatty():  # only a terminal echoes what was typed
        say(line.strip())
    return line.strip() if line else None
