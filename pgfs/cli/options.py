"""Options that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)


class _Output(click.Path):
    """A file to write. A mistyped folder is found before the work, not after it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(str(super().convert(value, param, ctx)))
        if not path.expanduser().parent.is_dir():
            self.fail(f"There is no folder {str(path.parent)!r}.", param, ctx)
        if path.exists() and not path.is_file():
            self.fail(f"{str(path)!r} is not an ordinary file, so it cannot be replaced.", param, ctx)
        return path


OUTPUT = _Output(dir_okay=False, writable=True)


class Command(click.Command):
    """A command that will not write over a file that it reads."""

    def invoke(self, ctx: click.Context) -> Any:
        read, written = (
            [path for param in self.params if param.type is kind and (path := ctx.params[str(param.name)])]
            for kind in (INPUT, OUTPUT)
        )
        for path in written:
            if path.exists() and any(map(path.samefile, read)):
                raise click.UsageError(f"{path} is also an input, and would be lost. Name another file.")
        return super().invoke(ctx)


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _gather(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    if param.name == "separator":
        value = {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)
    if param.name == "header" and value is not None:
        value = int(value) if value.isdecimal() else click.BOOL.convert(value, param, ctx)
    ctx.params.setdefault("reading", {})[str(param.name).removeprefix("table_")] = value


_reading = partial(click.option, expose_value=False, callback=_gather)

table_options = together(
    _reading("--separator", metavar="CHAR", help="The table's separator: a character, tab or space."),
    _reading("--decimal", type=click.Choice([".", ","]), help="The table's decimal mark."),
    _reading("--header", metavar="true|false|LINE", help="Whether the table has a header, or its line."),
    _reading("--sheet", metavar="NAME", help="The Excel sheet."),
    _reading("--encoding", metavar="NAME", help="If it is not UTF-8, UTF-16 or Windows-1252."),
    _reading("--missing", multiple=True, metavar="TEXT", help="Another cell that means missing."),
    _reading("--table-format", metavar="NAME", help="text, excel, parquet, arff or svmlight."),
)
"""They reach a command as one mapping, `reading`."""

format_option = click.option(
    "-f",
    "--format",
    type=click.Choice(["table", "csv", "json"]),
    help="By default, as --output's suffix says, or a table.",
)
output_options = together(
    click.option("-o", "--output", type=OUTPUT, help="A file to write in place of printing."), format_option
)
drop_option = click.option(
    "--drop", "--id", multiple=True, metavar="NAME", help="A column to leave out, such as an ID."
)
group_option = click.option(
    "--id",
    "ids",
    multiple=True,
    metavar="NAME",
    help="A column that names the patient or customer. Rows that share a value stay together in folds.",
)
row_options = together(
    group_option, click.option("--weight", metavar="NAME", help="A column with each row's weight.")
)
seed_option = click.option(
    "--seed",
    "random_state",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="The random state.",
)
jobs_option = click.option(
    "-j", "--jobs", "n_jobs", type=int, metavar="N", help="Workers; -1 is one for each core."
)

wording_option = click.option(
    "--wording",
    type=INPUT,
    help="A table of feature, question and unit. By default, the price list has those columns.",
)

decision_options = together(
    click.option("-t", "--target", multiple=True, metavar="NAME", help="What to decide. Repeat for several."),
    click.option(
        "-c",
        "--costs",
        type=INPUT,
        help="A price list with the columns feature and cost. Without one, everything costs 1.",
    ),
    click.option(
        "-e",
        "--error-cost",
        multiple=True,
        metavar="COST",
        help="The price of a wrong decision: a number, balanced, TRUTH=COST once for each class, "
        "or a file of truth by decision.",
    ),
    click.option("--budget", type=float, help="The most to spend on any case."),
    click.option("--mean-budget", type=float, help="The most to spend on the average case."),
    click.option("--confidence", type=float, help="Stop once a class is this likely."),
    click.option(
        "--min-recall", multiple=True, metavar="CLASS=SHARE", help="The least share of a class to recognise."
    ),
    click.option("--precision", type=float, help="Stop once a number's standard deviation is this small."),
    click.option(
        "--policy", metavar="NAME", help="auto (the default), greedy, lookahead, optimal, etana, ..."
    ),
    click.option(
        "--aim", type=click.Choice(["all", "most"]), help="How many of several targets to get right."
    ),
)
table_order_option = click.option(
    "--table-order",
    type=click.Choice(["standard", "pyagrum"]),
    help="For XDSL or UAI from pyAgrum: pyagrum if the network was made there, standard if only resaved.",
)
model_options = together(
    decision_options,
    click.option(
        "--utility", type=INPUT, help="For a network: a file of states by actions, with their worth."
    ),
    table_order_option,
)
"""What `open_model` takes."""
