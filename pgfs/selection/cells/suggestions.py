"""Which empty cells of a training table to buy, within a budget."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.names import Names, as_list
from pgfs._utils.options import Seed, as_generator
from pgfs.costs.costs import Costs, as_amount
from pgfs.costs.shortlist import table_costs
from pgfs.errors import InputError
from pgfs.selection.cells.gains import MOST_STATES, expected_gains
from pgfs.selection.cells.shop import Shop
from pgfs.tables.coders import is_identifier
from pgfs.tables.coding import code_table
from pgfs.tables.frames import as_frame
from pgfs.tables.targets import label_frame


def suggest_cells(
    X: Any,
    y: Any,
    costs: Costs | float | Mapping[str, float] | pd.Series | pd.DataFrame | None = None,
    *,
    budget: float | None = None,
    features: Iterable[str] | None = None,
    unavailable: Iterable[tuple[Any, str]] | pd.DataFrame | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """The empty cells of a training table that are most worth their price, best first.

    Spend a large budget in several rounds, filling in the table between them. Bought cells are no fair
    sample, so measure their effect on test rows only.

    Parameters
    ----------
    X, y : table and labels
        Every row needs its label.
    costs : number, mapping, DataFrame or Costs, default 1
        What a cell of each column costs. Fees, panels and prerequisites apply within each row.
    budget : number
        A cap on the whole list's bill. Without it, every empty cell is ranked.
    features : list of names
        The only columns to learn from or buy.
    unavailable : (row, feature) pairs, or rows of an earlier result
        Cells that cannot be had.
    random_state : int

    Returns
    -------
    DataFrame
        `row` (a label of X's index), `feature`, `price`, `gain` (an optimistic forecast, in nats, for the
        cell bought alone), and the `score` by which the cells are ranked.

    Examples
    --------
    >>> X = pd.DataFrame({"scan": [1.0, None, 5.0, None], "swab": ["neg", "neg", None, "pos"]})
    >>> cells = suggest_cells(X, ["well", "well", "ill", "ill"], {"scan": 400, "swab": 5}, budget=100)
    >>> cells[["row", "feature", "price"]]
       row feature  price
    0    2    swab    5.0
    """
    limit = np.inf if budget is None or budget == np.inf else as_amount(budget, "budget")
    frame = as_frame(X)
    columns = Names(frame.columns, "column")
    if not frame.index.is_unique:
        repeated = frame.index[frame.index.duplicated()].tolist()[0]
        raise InputError(
            f"More than one row is labelled {repeated!r}. Reset the index, so cells can be named."
        )
    barred = _flag(unavailable, frame, columns)
    if features is not None:
        frame = frame.iloc[:, sorted({*map(columns.index, as_list(features))})]
    if (labels := label_frame(frame, y, columns)).shape[1] > 1:
        raise InputError(f"suggest_cells needs a single target, but y has {labels.shape[1]} columns.")
    table = code_table(frame, labels.iloc[:, 0], bins=MOST_STATES)
    empty, costs = frame.isna(), Costs.of(costs).among(columns, frame.columns)
    costs = table_costs(
        costs, columns, frame.columns[empty.any() | frame.columns.isin(costs.features)].tolist()
    )

    names = pd.Index(costs.features)
    informs = [not is_identifier(coder) for coder in table.coders]
    gains = (expected_gains(table) * informs * empty.to_numpy())[:, frame.columns.get_indexer(names)]
    shop = Shop(costs, empty[names].to_numpy(bool), barred[names].to_numpy(bool), int(frame.count().sum()))
    rows, bought, prices, scores = shop.fill_list(gains, table.classes, limit, as_generator(random_state))
    return pd.DataFrame(
        {
            "row": frame.index[rows].to_flat_index(),
            "feature": names[bought],
            "price": prices,
            "gain": gains[rows, bought],
            "score": scores,
        }
    )


def _flag(cells: Any, frame: pd.DataFrame, columns: Names) -> pd.DataFrame:
    flags = np.zeros(frame.shape, bool)
    if isinstance(cells, pd.DataFrame) and {"row", "feature"} <= {*cells}:
        cells = zip(cells["row"], cells["feature"], strict=True)
    for cell in as_list(cells):
        if not isinstance(cell, tuple | list | np.ndarray) or len(cell) != 2 or cell[0] not in frame.index:
            raise InputError(f"unavailable must hold (row, feature) pairs of the table, not {cell!r}.")
        flags[frame.index.get_loc(cell[0]), columns.index(cell[1])] = True
    return pd.DataFrame(flags, columns=frame.columns)
