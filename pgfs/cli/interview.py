"""A session with a person at a terminal."""

import shutil
import sys
from collections.abc import Mapping
from itertools import count
from string import ascii_lowercase
from typing import Any

from pgfs._utils.names import Names, listing
from pgfs.acquisition.session import Session
from pgfs.cli.terminal import say, say_warnings
from pgfs.errors import InputError
from pgfs.explain.questions import Question
from pgfs.inference.evidence import Likelihood
from pgfs.render.trail import money
from pgfs.tables.coders import UNSEEN

_SHOWN_OFFERS = 8
_LEGEND = (
    "information: what a test tells of the target, in nats.\n"
    "worth: what it would save in errors if it were the last purchase. It is 0 if the test cannot change\n"
    "the decision alone, though it may together with others."
)
_UNSURE = "If unsure of a value, type: not A; A or B; or each state's likelihood, as in A:0.8, B:0.1."


class Menu:
    """What may be typed for one feature. A state's name always means that state.

    Shortcuts are numbers, or else letters, whichever no value could be taken for. A command that is also
    a state gets a slash.

    >>> from pgfs.tables.coders import Categories
    >>> menu = Menu(Question("gear", Categories("gear", ["2", "1", "skip"]), "gear"))
    >>> menu.shortcuts, list(menu.commands)
    ({'a': '2', 'b': '1', 'c': 'skip'}, ['/skip', 'undo', 'why', 'decide'])
    >>> menu.value("not a")
    Likelihood({'1': 1.0, 'skip': 1.0})
    """

    def __init__(self, question: Question, *, has_shortcuts: bool = True) -> None:
        self.question = question
        self.states = Names(question.choices)
        commands = ["empty"] * question.can_be_empty + ["skip", "undo", "why", "decide"]
        self.commands = {self._unambiguous(command): command for command in commands}
        self.shortcuts = (
            dict(zip(self._shortcut_keys(), self.states.names, strict=True)) if has_shortcuts else {}
        )

    def command(self, typed: str) -> str | None:
        word = typed.casefold().lstrip("/")
        return word if word in self.commands.values() and not self.states.matches(typed) else None

    def value(self, typed: str) -> Any:
        if not (self.question.is_learned or self.states.matches(typed)) and (weights := self._weights(typed)):
            return Likelihood(weights)
        state = self._state(typed)
        if self.question.is_binned or (self.question.ranges and typed.casefold() not in self.shortcuts):
            return typed
        return state

    def __str__(self) -> str:
        labels = self.question.choices.values()
        choices = [f"{key}) {label}" for key, label in zip(self.shortcuts, labels, strict=True)]
        choices += [self.question.hint] * (self.question.takes_numbers or not choices)
        in_a_row = "   ".join(choices)
        shown = in_a_row if len(in_a_row) + 2 < shutil.get_terminal_size().columns else "\n  ".join(choices)
        return f"  {shown}\n  or {', '.join(self.commands)}"

    def _state(self, typed: str) -> str:
        coder, typed = self.question.coder, typed.strip()
        if not self.states.matches(typed) and len(titled := Names(self.question.labels).matches(typed)) == 1:
            return coder.states[titled[0]]
        if (code := coder.code(self.shortcuts.get(typed.casefold(), typed))) == UNSEEN:
            raise InputError(
                f"{typed!r} is not one of {listing(coder.states)}."
            )  # a model would charge for it
        if code < 0:
            raise InputError(f"{typed!r} is not a value.")
        return coder.states[code]

    def _weights(self, typed: str) -> dict[str, float]:
        """Of an uncertain answer, or none if it is a plain one."""
        if Names(self.question.labels).matches(typed):
            return {}
        if typed[:4].casefold() == "not ":
            excluded = {*map(self._state, typed[4:].split(" or "))}
            return {state: 1.0 for state in self.question.coder.states if state not in excluded}
        if " or " in typed:
            return dict.fromkeys(map(self._state, typed.split(" or ")), 1.0)
        if ":" not in typed:
            return {}
        try:
            pairs = [
                (state, float(weight)) for state, weight in (part.rsplit(":", 1) for part in typed.split(","))
            ]
        except ValueError:
            raise InputError(f"{typed!r} is neither a state nor likelihoods, such as A:0.8, B:0.1.") from None
        return {self._state(state): weight for state, weight in pairs}

    def _unambiguous(self, word: str) -> str:
        return next(typed for slashes in count() if not self.states.matches(typed := "/" * slashes + word))

    def _shortcut_keys(self) -> list[str]:
        states = self.states.names
        numbers = [str(position + 1) for position in range(len(states))]
        letters = list(ascii_lowercase[: len(states)])
        if not (self.question.ranges or any(state.strip().replace(".", "", 1).isdigit() for state in states)):
            return numbers
        if len(letters) == len(states) and not any(map(self.states.matches, letters)):
            return letters
        return [self._unambiguous(f"#{number}") for number in numbers]


def interview(session: Session, questions: Mapping[str, Question]) -> None:
    """Ask until the policy stops, the person says to decide or the input ends, and print the trail."""
    say_warnings()
    if session.next() is not None and not any(question.is_learned for question in questions.values()):
        say(f"{_UNSURE}\n")
    while (feature := session.next()) is not None:
        menu = Menu(questions[feature])
        say(f"Belief: {session.describe()}. Spent: {money(session.cost)}.")
        say(f"{menu.question.text.removesuffix('?')}? (price {money(session.price())})\n{menu}")
        goes_on = _take_answer(session, menu)
        say_warnings()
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
                case "empty":
                    session.observe(menu.question.feature, None)
                case _ if typed:
                    session.observe(menu.question.feature, menu.value(typed))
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
