"""Keeping the arriving columns to which an L1-penalised model gives weight (Perkins and Theiler 2003)."""

from typing import Any

import numpy as np

from pgfs._utils.arrays import Columns, Floats, Rows
from pgfs.selection.embedded.models import Fit, scaled_responses
from pgfs.selection.streams.blocks import Block, Member
from pgfs.tables.matrix import Design, Matrix, standardise
from pgfs.tables.targets import CodedTarget

_STANDARD_ERRORS = (5.5, 4.0, 3.25, 2.5)
"""The strengths tried, in standard errors of the loss's slope along a column of noise."""
_HELD_OUT = 4


class _Graft:
    """One model, at one strength, fitted on the `train` rows."""

    def __init__(self, responses: Floats, logistic: bool, strength: float, train: Rows) -> None:
        self.members: list[Member] = []
        self.columns = np.empty((len(responses), 0))
        self.fit = Fit(self.columns, responses, logistic, shared=False, rows=train)
        self._strength = strength

    def offer(self, block: Block, values: Any, owners: Columns) -> None:
        done = 0
        while len(steep := np.flatnonzero(self.fit.pulls(values)[done:] > self._strength * (1 + 1e-4))):
            column = done + steep[0]
            members = [*self.members, block.member(owners[column])]
            columns = np.hstack([self.columns, Matrix(values).dense([column])])
            self.fit.change_columns(columns, np.arange(len(self.members)))
            kept = np.flatnonzero(self.fit.solve(self._strength).any(1))
            self.members, self.columns = [members[place] for place in kept], columns[:, kept]
            self.fit.change_columns(self.columns, kept)
            done = column + 1


class Grafting:
    """A column joins if the loss falls along it faster than the penalty grows. Then the model is refitted.

    Without a `strength`, several run side by side, and a quarter of the rows is held out to choose one.
    """

    def __init__(self, target: CodedTarget, strength: float | None, random: np.random.RandomState) -> None:
        logistic = target.numbers is None
        self._responses = scaled_responses(target)
        rows = random.permutation(len(self._responses))
        rows = rows[np.argsort(target.classes[rows], kind="stable")]  # to share each class out evenly
        self._held_out = rows[_HELD_OUT - 1 :: _HELD_OUT] if strength is None else rows[:0]
        train = np.setdiff1d(rows, self._held_out)
        error = self._responses.std(0).max() / np.sqrt(len(train))
        strengths = [strength] if strength else [error * multiple for multiple in _STANDARD_ERRORS]
        self._grafts = [_Graft(self._responses, logistic, one, train) for one in strengths]

    @property
    def members(self) -> list[Member]:
        if not len(self._held_out):
            return self._grafts[0].members
        truth = self._responses[self._held_out]
        return min(
            self._grafts, key=lambda graft: graft.fit.loss(graft.columns[self._held_out], truth)
        ).members

    def offer(self, block: Block) -> None:
        design = Design(block.matrix)
        values = standardise(design.expand(block.matrix))
        for graft in self._grafts:
            graft.offer(block, values, design.owners)
