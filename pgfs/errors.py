"""The errors that a user's input can cause, and the hints that say what to do about them."""

from collections.abc import Callable
from string import Formatter
from typing import Any, Self


class Hint:
    """What to do next, in words that each interface fills with its own names for the options.

    Parameters
    ----------
    text : str
        A sentence in which `{name}` stands for an argument.
    command : str, optional
        The sentence for the command line, if it must differ in more than the options' names.
    **values
        The values to suggest for some of the arguments.

    Examples
    --------
    >>> hint = Hint("Set {error_cost}, or use {policy}.", policy="auto")
    >>> str(hint)
    "Set error_cost, or use policy='auto'."
    >>> hint.for_commands()
    'Set --error-cost, or use --policy auto.'
    """

    def __init__(self, text: str, *, command: str | None = None, **values: Any) -> None:
        self.text = text
        self.command = text if command is None else command
        self.values = values

    def __str__(self) -> str:
        return self._fill(self.text, str, "={!r}")

    def for_commands(self) -> str:
        """The sentence with the command line's options."""
        return self._fill(self.command, lambda name: "--" + name.replace("_", "-"), " {}")

    def _fill(self, text: str, spell: Callable[[str], str], value: str) -> str:
        names = [name for _, name, _, _ in Formatter().parse(text) if name]
        given = {name: value.format(own) for name, own in self.values.items()}
        return text.format_map({name: spell(name) + given.get(name, "") for name in names})


class Hinted(Exception):
    """An error or a warning that keeps its hint apart from what happened."""

    def __init__(self, message: str = "", hint: Hint | None = None) -> None:
        super().__init__(f"{message} {hint}" if hint else message)
        self.message, self.hint = message, hint

    def within(self, place: object) -> Self:
        """Say where it happened.

        Parameters
        ----------
        place : object
            A row or a file, say.

        Returns
        -------
        Self
            An error of the same kind, whose message starts with the place.
        """
        return type(self)(f"{place}: {self.message}", self.hint)


class InputError(Hinted, ValueError):
    """Something given to pgfs cannot be used. The base of all its errors.

    Parameters
    ----------
    message : str
        What happened.
    hint : Hint, optional
        What to do about it. The commands word it with their own options.
    """


class InputWarning(Hinted, UserWarning):
    """Something given to pgfs was used, but may not be what was meant.

    Parameters
    ----------
    message : str
        What happened.
    hint : Hint, optional
        What to do about it. The commands word it with their own options.
    """


class OutOfRangeWarning(InputWarning):
    """A number lies far outside the values that a model learned from."""


class NetworkError(InputError):
    """The variables, arcs or tables do not make a Bayesian network."""


class FormatError(InputError):
    """A file cannot be read, or its format cannot hold what is being saved."""


class ImpossibleEvidenceError(InputError):
    """The network gives the observations probability zero."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


class CellError(InputError, TypeError):
    """A table's cell holds something other than a single value."""
