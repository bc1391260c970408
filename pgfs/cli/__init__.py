"""The pgfs command: it parses, calls the library and prints.

So that `pgfs --help` is instant, no command imports NumPy or pandas until it runs.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from pgfs.cli.audit import audit
from pgfs.cli.convert import convert
from pgfs.cli.deciding import acquire, ask, demo, serve
from pgfs.cli.modelling import evaluate, explain, fit
from pgfs.cli.select import select
from pgfs.cli.terminal import for_commands, one_line, say_warnings
from pgfs.errors import InputError


@contextmanager
def _errors_in_one_line(traceback: bool = False) -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, click.exceptions.Exit, click.Abort, BrokenPipeError):
        raise  # click ends these well
    except click.UsageError as error:
        raise click.UsageError(one_line(error.format_message())) from None
    except click.ClickException:
        raise
    except InputError as error:
        raise click.ClickException(for_commands(error)) from None
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        raise click.ClickException(one_line(cause)) from None
    except Exception as error:  # a fault of ours, or a complaint from a library underneath
        if traceback:
            raise
        raise click.ClickException(
            one_line(f"{type(error).__name__}: {error} (pgfs --traceback shows where)")
        ) from None


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, not of the alphabet

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_in_one_line():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        # Warnings wait, so that a command that fails says one line.
        with _errors_in_one_line(ctx.params["traceback"]), warnings.catch_warnings(record=True) as caught:
            ctx.meta["pgfs.warnings"] = caught
            outcome = super().invoke(ctx)
            say_warnings()
        return outcome


@click.group(
    "pgfs",
    cls=_Commands,
    commands=[demo, fit, acquire, ask, serve, evaluate, explain, audit, select, convert],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="pgfs")
@click.option("--traceback", is_flag=True, help="Show where an unexpected error came from.")
def main(traceback: bool) -> None:
    """Buy only the features worth their price, one case at a time.

    Start with `pgfs demo`. Each command has its own --help, with an example.
    """
