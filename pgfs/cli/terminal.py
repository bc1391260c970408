"""Writing to a terminal, where a name from a file must not act as an escape sequence."""

import re
import sys
import warnings

import click

from pgfs.errors import Hinted

_MOST_WARNINGS = 10
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: object = "", *, nl: bool = True, err: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(harmless(str(text)).encode(encoding, "backslashreplace").decode(encoding), nl=nl, err=err)


def say_warnings() -> None:
    """Those that the running command has gathered so far, each once."""
    gathered: list[warnings.WarningMessage] = click.get_current_context().meta["pgfs.warnings"]
    messages = [*dict.fromkeys(for_commands(warning.message) for warning in gathered)]
    if len(messages) > _MOST_WARNINGS:  # each block of a long file may have its own
        messages[_MOST_WARNINGS:] = [f"There were {len(messages) - _MOST_WARNINGS:,} more."]
    for message in messages:
        say(f"Warning: {message}", err=True)
    gathered.clear()


def for_commands(problem: Exception | str) -> str:
    """An error or a warning in one line, with any hint in terms of the commands' options."""
    if isinstance(problem, Hinted) and problem.hint:
        return one_line(f"{problem.message} {problem.hint.for_commands()}")
    return one_line(str(problem))


def one_line(message: str) -> str:
    return harmless(re.sub(r"\s*\n\s*", " ", message.strip()))


def harmless(text: str) -> str:
    return _CONTROLS.sub(lambda control: repr(control[0])[1:-1], text)
