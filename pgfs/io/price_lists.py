"""Price lists in files."""

from typing import Any

import pandas as pd

from pgfs._utils.names import listing, spelling
from pgfs.costs.costs import Costs
from pgfs.errors import InputError
from pgfs.io.files import FilePath, naming
from pgfs.io.tables.cells import is_number
from pgfs.io.tables.files import read_numbered
from pgfs.io.tables.options import Options
from pgfs.tables.frames import as_frame

_WORDING = ("question", "unit")


def read_costs(path: FilePath, **options: Any) -> Costs:
    """Read a price list, as `Costs.from_frame` describes it.

    If it has just one column of names and one of numbers, they may have any headings.

    Parameters
    ----------
    path : str or Path
        A file in any format that `read_table` reads.
    **options
        Those of `read_table`.

    Returns
    -------
    Costs
        The prices, and the groups' fees.

    Raises
    ------
    InputError
        If the file cannot be read, its columns are unclear, or a price is no number.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "prices.csv").write_text("feature;cost\\nswab;$12,50\\n")
    ...     read_costs(f"{folder}/prices.csv")
    Costs(prices={'swab': 12.5})
    """
    frame = _read(path, ("feature", "cost"), options)
    with naming(path):
        for column in {"cost", "cost_in_group"} & set(frame.columns):
            # One word among the prices leaves them all as text.
            if words := [cell for cell in frame[column].dropna() if not is_number(str(cell))]:
                raise InputError(f"{words[0]!r}, under {column!r}, is not a price.")
        if "group" in frame:  # "Blood" and "blood" share one fee
            first: dict[object, str] = {}
            frame["group"] = [first.setdefault(spelling(group), group) for group in frame["group"]]
        if not (costs := Costs.from_frame(frame)).features:
            raise InputError("The price list has no prices.")
    return costs


def read_wording(path: FilePath) -> dict[str, tuple[str, str]]:
    """By feature, a price list's `question` and `unit`, each empty if it is not given."""
    frame = _read(path, ("feature",), {}).dropna(subset="feature")
    cells = frame.reindex(columns=["feature", *_WORDING]).astype(object).to_numpy(na_value="")
    return {str(name): (str(text), str(unit)) for name, text, unit in cells if text or unit}


def _read(path: FilePath, needed: tuple[str, ...], options: dict[str, Any]) -> pd.DataFrame:
    options = {"header": True, "are_prices": True} | options
    frame = read_numbered(path, Options(**options))
    if any(_heading(name) == "feature" and cells.dtype.kind in "if" for name, cells in frame.items()):
        frame = read_numbered(path, Options(text="feature", **options))  # names such as 1.10 stay as written
    with naming(path):
        return _with_usual_headings(as_frame(frame.rename(columns=_heading)), needed)


def _heading(name: object) -> str:
    return "_".join(str(name).casefold().split())


def _holds_numbers(cells: pd.Series) -> bool:
    """Whether most cells do, so that a word among the prices can be named."""
    return cells.dtype.kind in "if" or 2 * sum(is_number(str(cell)) for cell in cells) > cells.count()


def _with_usual_headings(frame: pd.DataFrame, needed: tuple[str, ...]) -> pd.DataFrame:
    for heading, holds_numbers in ("feature", False), ("cost", True):
        if heading in frame or heading not in needed:
            continue
        others = frame.drop(columns=["feature", "cost", "group", "cost_in_group"], errors="ignore")
        fitting = [
            str(name)
            for name, cells in others.dropna(axis=1, how="all").items()
            if _holds_numbers(cells) == holds_numbers
        ]
        fitting = [name for name in fitting if name not in _WORDING] or fitting[:1]
        if len(fitting) != 1 or is_number(fitting[0]):  # a number is the first price, and no heading
            raise InputError(
                "A price list needs a header, and either the columns 'feature' and 'cost' or just one column "
                f"of names and one of numbers. It is not clear which is the {heading}: "
                f"the columns are {listing(frame.columns)}."
            )
        frame = frame.rename(columns={fitting[0]: heading})
    return frame
