"""Filling a list of cells within a budget."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from pgfs._utils.arrays import Codes, Flags, Floats
from pgfs._utils.names import Names
from pgfs.costs.costs import Costs
from pgfs.costs.model import compile_costs, list_offers, prerequisites
from pgfs.selection.cells.gains import diminished


class Shop:
    """A price list applied to every row, each of which pays a charge once."""

    def __init__(self, costs: Costs, empty: Flags, barred: Flags, n_known: int) -> None:
        offers, amounts = list_offers(costs)
        market, position = compile_costs(costs, offers, amounts), Names(costs.features).exact
        self.amounts: list[float] = amounts.tolist()
        self.features = market.offers["feature"]
        self.members = [[position[name] for name in offer.members] for offer in offers]
        self.charges = [offer.charges for offer in offers]
        self.chains = [[*prerequisites(market, offer).tolist(), offer] for offer in range(len(offers))]
        """For each offer, those to take for its prerequisites, and then itself."""
        self.empty, self.barred, self._n_known = empty, barred & empty, max(n_known, 1)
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

    def fill_list(
        self, gains: Floats, classes: Codes, budget: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """The rows, features, prices and scores of the best cells that fit the budget."""
        scores, possible = self._scores(gains * ~self.barred)
        scores *= rng.lognormal(0, self._jitter(budget), scores.shape)
        scores = diminished(scores, ~self.empty[:, self.features], classes)
        best_first = np.flatnonzero(possible)[np.argsort(-scores[possible], kind="stable")]
        fields = [("row", np.intp), ("feature", np.intp), ("price", float), ("score", float)]
        cells = np.fromiter(self._walk(best_first, scores, budget), np.dtype(fields))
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
        scores, possible = np.zeros((len(gains), len(self.chains))), self.empty[:, self.features]
        for offer, (chain, needed) in enumerate(zip(self.chains, self.needed, strict=True)):
            gain = gains[:, sorted({member for need in chain for member in self.members[need]})].sum(axis=1)
            price = sum(
                self.amounts[charge] * needed[:, [charge in self.charges[need] for need in chain]].any(axis=1)
                for charge in {charge for need in chain for charge in self.charges[need]}
            )
            possible[:, offer] &= ~(self.barred[:, self.features[chain]] & needed).any(axis=1)
            scores[:, offer] = np.divide(gain, price, out=np.full(len(gain), np.inf), where=price > 0)
        return np.where(possible, scores, 0), possible

    def _walk(
        self, best_first: np.ndarray, scores: Floats, budget: float
    ) -> Iterator[tuple[int, int, float, float]]:
        """Go down the ranking, and take each offer that the money left still covers."""
        wanted, paid = self.empty & ~self.barred, set[tuple[int, int]]()
        left, cheapest = budget * (1 + 1e-12), min((self.amounts[own[0]] for own in self.charges), default=0)

        def due(row: int, offers: list[int]) -> float:
            charges = {charge for offer in offers for charge in self.charges[offer]}
            return sum(self.amounts[charge] for charge in charges if (row, charge) not in paid)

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
                        paid.update((row, charge) for charge in self.charges[need])
                        wanted[row, member], left = False, left - price
                        yield row, member, price, scores[row, offer]
