"""All of a table's states side by side, and the smoothing of counts over them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from pgfs._utils.arrays import Codes, Points
from pgfs.tables.coders import Bins, BinsWithEmpty
from pgfs.tables.coding import CodedTable


class States:
    def __init__(self, table: CodedTable) -> None:
        self.sizes = table.sizes
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.column = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.ordered = np.repeat([isinstance(coder, Bins) for coder in table.coders], self.sizes)
        has_empty = [isinstance(coder, BinsWithEmpty) and coder.is_evidence for coder in table.coders]
        self.ordered[self.starts[has_empty]] = False
        self.shares = self.normalised(self.one_hot(table.codes).sum(axis=0)[:, None] + 0.5)
        below = np.cumsum(self.shares, dtype=np.float64) - self.shares[:, 0] / 2 - self.column
        self.scores = ndtri(np.clip(below, 1e-4, 1 - 1e-4))

    def one_hot(self, codes: Codes) -> sparse.csr_array:
        seen = codes >= 0
        cells, ends = (codes + self.starts)[seen], np.cumsum([0, *seen.sum(axis=1)])
        shape = len(codes), len(self.column)
        return sparse.csr_array((np.ones(len(cells), np.float32), cells, ends), shape)

    def normalised(self, counts: Points) -> Points:
        """Counts, states by components, as each column's distribution."""
        return np.divide(counts, np.add.reduceat(counts, self.starts)[self.column])

    def nearness(self, width: float) -> sparse.csr_array:
        """A Gaussian kernel between the bins of each numeric column. A category is near only itself."""
        near = self._gaps.copy()
        near.data = np.exp(-((near.data / width) ** 2) / 2)
        near.data[near.data < 1e-3] = 0
        near.eliminate_zeros()
        return near

    @cached_property
    def _gaps(self) -> sparse.csr_array:
        """Between the scores of states that may be near each other."""
        pairs = first, second = np.nonzero(
            (self.column[:, None] == self.column) & self.ordered & self.ordered[:, None]
            | np.eye(len(self.column), dtype=bool)
        )
        return sparse.csr_array((self.scores[first] - self.scores[second], pairs), dtype=np.float32)

    @cached_property
    def positions(self) -> Points:
        """Coordinates for each state: an axis for a numeric column, and one for each category."""
        opens_axis = ~self.ordered | ~np.roll(self.ordered, 1)
        opens_axis[self.starts] = True
        axes = np.eye(opens_axis.sum())[np.cumsum(opens_axis) - 1]
        return (axes * np.where(self.ordered, self.scores, 1)[:, None]).astype(np.float32)


class Smoothing(NamedTuple):
    """How far counts are trusted. Widths are in standard deviations of a column's normal scores."""

    shrinkage: float
    """Imaginary rows, typical of the class, that each component gets."""
    width: float
    """Of the blur over a component's neighbouring bins."""
    class_width: float
    """Of the blur over the class's own."""


class Smoother:
    def __init__(self, states: States, smoothing: Smoothing) -> None:
        self.states, self.shrinkage = states, smoothing.shrinkage
        self.near = states.nearness(smoothing.width)
        self.class_near = states.nearness(smoothing.class_width)

    def typical(self, class_counts: Points) -> Points:
        """A class's distribution over each column, as a single component."""
        states, near = self.states, self.class_near
        counts = class_counts + states.shares * states.sizes[states.column, None].astype(np.float32)
        return states.normalised(states.shares * (near @ counts) / (near @ states.shares))

    def emissions(self, counts: Points, typical: Points) -> Points:
        # Counts spread in proportion to the class's own shares, so that its sharp edges survive the blur.
        spread = self.near @ (counts / (self.near @ typical))
        return self.states.normalised(typical * (spread + self.shrinkage))
