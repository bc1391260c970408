"""Which empty cells of a training table to buy, within a budget.

A cell's gain is what it is expected to add under naive Bayes. This follows Melville, Saar-Tsechansky, Provost
and Mooney (2005), reconstructed without their text or code.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from pgfs._utils.arrays import Codes, Flags, Floats
from pgfs._utils.names import Names, as_list
from pgfs._utils.options import Seed, as_generator
from pgfs.costs.costs import Costs, as_amount
from pgfs.costs.model import bill, compile_costs, list_offers, money_left, prerequisites
from pgfs.costs.shortlist import table_costs
from pgfs.errors import InputError
from pgfs.learning.sampling import class_shares
from pgfs.measures.independence import combine
from pgfs.tables.coders import is_identifier
from pgfs.tables.coding import CodedTable, code_table, count
from pgfs.tables.frames import as_frame
from pgfs.tables.targets import label_frame

MOST_STATES = 5
_SHRINKAGE = 10.0
"""Imaginary rows, with the column's pooled frequencies, that each class gets."""
_OPTIMISM = 2.0
"""Shrunken tables understate a column, so each gets credit for what its few rows may have hidden."""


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
    random_state : int, Generator or None, default 0
        Seeds the random factor in the scores.

    Returns
    -------
    DataFrame
        `row` (a label of X's index), `feature`, `price`, `gain` (an optimistic forecast, in nats, for the
        cell bought alone), and the `score` by which the cells are ranked.

    Raises
    ------
    InputError
        If a row has no label or shares its index, or a column with empty cells has no price.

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
    priced = frame.columns[empty.any() | frame.columns.isin(costs.features)]
    costs = table_costs(costs, columns, priced.tolist())

    names = pd.Index(costs.features)
    informs = [not is_identifier(coder) for coder in table.coders]
    gains = (expected_gains(table) * informs * empty.to_numpy())[:, frame.columns.get_indexer(names)]
    n_known = int(frame.count().sum())
    pricing = _CellPrices(costs, empty[names].to_numpy(bool), barred[names].to_numpy(bool), n_known)
    rows, bought, prices, scores = pricing.best_cells(gains, table.classes, limit, as_generator(random_state))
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


def expected_gains(table: CodedTable, optimism: float = _OPTIMISM) -> Floats:
    """By row and column: the expected rise in log P(the row's class | its cells), if the cell were bought.

    The value is drawn from its class's table, and counted into that table. So a cell gains most in a row
    that the model gets wrong, and in a column that is telling or little known.
    """
    columns = [_few_states(column) for column in table.codes.T]
    # A column that has shown one value, or none, may yet show another.
    counts = [
        count(np.column_stack([column, table.classes]), [max(int(column.max()) + 1, 2), table.n_classes])
        for column in columns
    ]
    logs = np.tile(np.log(class_shares(table.classes, table.n_classes)), (len(table.classes), 1))
    for column, own in zip(columns, counts, strict=True):
        logs[column >= 0] += np.log(_likelihoods(own))[column[column >= 0]]
    posteriors, gains = softmax(logs, axis=1), np.empty(table.codes.shape, order="F")
    classes = table.classes.astype(np.intp)
    belief = posteriors[np.arange(len(classes)), classes]
    for position, own in enumerate(counts):
        # Arrays are states by classes, and then states by rows.
        shown, others = _likelihoods(own, 1, 1), _likelihoods(own, 0, 1)
        evidence = others @ posteriors.T + (shown - others).take(classes, 1) * belief
        rises = np.log(shown.take(classes, 1) / evidence) * _likelihoods(own).take(classes, 1)
        gains[:, position] = rises.sum(0) + optimism * (1 - belief) / (own.sum(0) + _SHRINKAGE)[classes]
    return np.maximum(gains, 0)


def diminished(scores: Floats, known: Flags, classes: Codes) -> Floats:
    """Scores that allow for the better cells of the same column and class having been bought first.

    A table's error falls as one over its rows, and so what a further row adds falls as the square.
    """
    scores = scores.copy()
    for label in np.unique(classes):
        rows = classes == label
        ahead = np.argsort(np.argsort(-scores[rows], axis=0), axis=0)
        so_far = known[rows].sum(axis=0) + _SHRINKAGE
        scores[rows] *= (so_far / (so_far + ahead)) ** 2
    return scores


def _likelihoods(counts: Floats, in_class: int = 0, in_all: int = 0) -> Floats:
    """P(state | class), if that state had been seen so many more times in that class, and in all."""
    pooled = (counts.sum(axis=1, keepdims=True) + 1 + in_all) / (counts.sum() + len(counts) + in_all)
    return (counts + in_class + _SHRINKAGE * pooled) / (counts.sum(axis=0) + in_class + _SHRINKAGE)


def _few_states(codes: Codes) -> Codes:
    """Rare categories are merged, or a column would look valuable just for having many."""
    if codes.max() < MOST_STATES:
        return codes
    ranks = np.argsort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"))
    return np.where(codes >= 0, np.minimum(ranks, MOST_STATES - 1)[np.maximum(codes, 0)], codes)


class _CellPrices:
    """A price list applied to every row, each of which pays a charge once."""

    def __init__(self, costs: Costs, empty: Flags, barred: Flags, n_known: int) -> None:
        offers, amounts = list_offers(costs)
        model = compile_costs(costs, offers, amounts)
        position = Names(costs.features).exact
        self.amounts: list[float] = amounts.tolist()
        self.features = model.offers["feature"]
        self.members = [[position[name] for name in offer.members] for offer in offers]
        self.offers = offers
        self.chains = [[*prerequisites(model, offer).tolist(), offer] for offer in range(len(offers))]
        """For each offer, those to take for its prerequisites, and then itself."""
        self.empty = empty
        self.barred = barred & empty
        self._n_known = max(n_known, 1)
        requires = [
            {position[name] for member in offer.members for name in costs.requires.get(member, ())}
            for offer in offers
        ]
        self.needed = [self._unmet(chain, requires) for chain in self.chains]
        """For each offer, by row and link of its chain: whether that must be bought."""

    def _unmet(self, chain: list[int], requires: list[set[int]]) -> Flags:
        """A prerequisite that a row has is met, whatever it would itself have required."""
        needed = self.empty[:, self.features[chain]]
        for link in reversed(range(len(chain) - 1)):
            waiting = [self.features[chain[link]] in requires[later] for later in chain[link + 1 :]]
            needed[:, link] &= needed[:, link + 1 :][:, waiting].any(axis=1)
        return needed

    def best_cells(
        self, gains: Floats, classes: Codes, budget: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """The rows, features, prices and scores of the best cells that fit the budget."""
        scores, possible = self._scores(gains * ~self.barred)
        scores *= rng.lognormal(0, self._jitter(budget), scores.shape)
        scores = diminished(scores, ~self.empty[:, self.features], classes)
        best_first = np.flatnonzero(possible)[np.argsort(-scores[possible], kind="stable")]
        fields = [("row", np.intp), ("feature", np.intp), ("price", float), ("score", float)]
        cells = np.fromiter(self._take_in_order(best_first, scores, budget), np.dtype(fields))
        return tuple(cells[name] for name, _ in fields)

    def _jitter(self, budget: float) -> float:
        """The spread, in logarithms, of a random factor on each score.

        It keeps short lists, round after round, from dwelling on outliers. A list that is long beside what
        is known reaches the ordinary rows anyway, and is only blurred by it.
        """
        mean_price = sum(self.amounts) / max(self.empty.shape[1], 1)
        n_listed = min(budget / mean_price if mean_price else np.inf, int(self.empty.sum()))
        return self._n_known / (self._n_known + n_listed)

    def _scores(self, gains: Floats) -> tuple[Floats, Flags]:
        """By row and offer: the gain for the price, prerequisites included, and whether it can be taken."""
        scores = np.zeros((len(gains), len(self.chains)))
        possible = self.empty[:, self.features]
        for offer, (chain, needed) in enumerate(zip(self.chains, self.needed, strict=True)):
            gain = gains[:, sorted({member for need in chain for member in self.members[need]})].sum(axis=1)
            # Rows that lack the same prerequisites have the same bill.
            patterns = combine(needed.astype(np.int8))
            firsts = np.unique(patterns, return_index=True)[1]
            offers = [self.offers[need] for need in chain]
            price = np.array([bill(compress(offers, needed[row]), self.amounts) for row in firsts])[patterns]
            possible[:, offer] &= ~(self.barred[:, self.features[chain]] & needed).any(axis=1)
            scores[:, offer] = np.divide(gain, price, out=np.full(len(gain), np.inf), where=price > 0)
        return np.where(possible, scores, 0), possible

    def _take_in_order(
        self, best_first: np.ndarray, scores: Floats, budget: float
    ) -> Iterator[tuple[int, int, float, float]]:
        """Go down the ranking, and take each offer that the money left still covers."""
        wanted, left = self.empty & ~self.barred, money_left(budget, 0.0)
        unpaid: dict[int, list[float]] = defaultdict(self.amounts.copy)
        cheapest = min((self.amounts[offer.charges[0]] for offer in self.offers), default=0)

        def due(row: int, offers: list[int]) -> float:
            return bill(map(self.offers.__getitem__, offers), unpaid.get(row, self.amounts))

        for row, offer in zip(*np.unravel_index(best_first, scores.shape), strict=True):
            if left < cheapest:
                return
            unmet = compress(self.chains[offer], self.needed[offer][row])
            needs = [need for need in unmet if wanted[row, self.features[need]]]
            if offer not in needs or due(row, needs) > left:
                continue
            for need in needs:
                for member in self.members[need]:
                    if wanted[row, member]:
                        price = due(row, [need])
                        for charge in self.offers[need].charges:
                            unpaid[row][charge] = 0.0
                        wanted[row, member], left = False, left - price
                        yield row, member, price, scores[row, offer]
