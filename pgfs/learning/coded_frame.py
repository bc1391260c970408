"""A table with one or more targets, as states."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes, Floats
from pgfs._utils.names import Names
from pgfs.graphs import Network
from pgfs.learning import structures
from pgfs.learning.parameters import estimate_network
from pgfs.learning.sampling import fill_gaps
from pgfs.learning.structures import Parents
from pgfs.measures.independence import Strata
from pgfs.tables.binning import BinsOption
from pgfs.tables.coders import Categories, Coder, Combinations, is_identifier
from pgfs.tables.coding import CodedTable, code_table
from pgfs.tables.targets import code_labels


@dataclass(frozen=True)
class CodedFrame:
    coders: dict[str, Coder]
    """The targets' first."""
    codes: Codes
    n_targets: int
    values: Floats
    """The features as floats, as in a `CodedTable`."""

    @property
    def targets(self) -> list[str]:
        return [*self.coders][: self.n_targets]

    @property
    def features(self) -> list[str]:
        return [*self.coders][self.n_targets :]

    @property
    def identifiers(self) -> list[str]:
        return [name for name, coder in self.coders.items() if is_identifier(coder)]

    @property
    def labels(self) -> Codes:
        return self.codes[:, : self.n_targets]

    def strengths(self) -> np.ndarray:
        """By target and feature, how far their dependence is above chance."""
        everyone = Strata(self.codes[:, :0])
        features = self.codes[:, self.n_targets :]
        return np.array([everyone.test(features, label).strength for label in self.labels.T])

    def keep(self, features: Iterable[int]) -> Self:
        """The targets and some of the features."""
        features = list(features)
        columns = [*range(self.n_targets), *(self.n_targets + at for at in features)]
        names = [*self.coders]
        return replace(
            self,
            coders={names[at]: self.coders[names[at]] for at in columns},
            codes=self.codes[:, columns],
            values=self.values[:, features],
        )

    def of(self, target: int) -> CodedTable:
        """The features with one of the targets."""
        coder = self.coders[self.targets[target]]
        assert isinstance(coder, Categories)
        return self._with_class(coder, self.labels[:, target])

    def combined(self, taken: Iterable[str] = ()) -> CodedTable:
        """The features with one class, the combination of the targets, under a name that is not `taken`."""
        name, names = "combination", Names([*self.coders, *taken])
        while names.matches(name):
            name += "_"
        members = {target: self.coders[target] for target in self.targets}
        return self._with_class(*Combinations.of(name, members, self.labels))

    def network(
        self, structure: str, among_labels: Parents | None = None, smoothing: float | None = None
    ) -> Network:
        """A "naive" or a "tree-augmented" classifier. The graph among the labels is learned unless given."""
        among_labels = structures.label_graph(self.labels) if among_labels is None else among_labels
        filled = fill_gaps(self.codes, self.labels[:, 0], np.random.default_rng(0))
        bridges = structures.bridge(filled, among_labels, self.n_targets)
        parents = among_labels | (bridges if structure == "naive" else structures.augment(filled, bridges))
        return estimate_network(self.codes, self.coders, parents, smoothing)

    def _with_class(self, coder: Categories, classes: Codes) -> CodedTable:
        coders = tuple(self.coders.values())[self.n_targets :]
        codes = np.ascontiguousarray(self.codes[:, self.n_targets :])
        return CodedTable(
            tuple(self.features), coders, codes, coder, np.ascontiguousarray(classes), self.values
        )


def code_frame(features: pd.DataFrame, labels: pd.DataFrame, bins: BinsOption = None) -> CodedFrame:
    """Learn and apply every column's coder. By default a column is cut for the target it says most about."""
    targets = {name: code_labels(labels[name], name) for name in labels.columns}
    table = code_table(features, labels.iloc[:, 0], bins=bins)
    coders: dict[str, Coder] = {name: coder for name, (coder, _) in targets.items()}
    coders.update(zip(table.names, table.coders, strict=True))
    codes = np.column_stack([*(classes for _, classes in targets.values()), table.codes])
    coded = CodedFrame(coders, codes, len(targets), table.values)
    if len(targets) > 1 and bins is None:
        closest = coded.strengths().argmax(axis=0)
        for target in range(1, len(targets)):
            columns = np.flatnonzero(closest == target)
            own = coded.of(target).columns(columns.tolist()).recut()
            coders.update(zip(own.names, own.coders, strict=True))
            codes[:, len(targets) + columns] = own.codes
    return coded
