"""A discrete Bayesian network: variables with named states, arcs, and a table for each variable."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pgfs._utils.arrays import Codes, Floats
from pgfs._utils.names import Names, listing
from pgfs._utils.options import Seed
from pgfs.errors import InputError, NetworkError
from pgfs.graphs.interchange import networkx_graph, pgmpy_model, tables_of_pgmpy
from pgfs.graphs.sampling import draw_codes, state_frame
from pgfs.graphs.validation import distinct_names, entries, known_names, matching_coders, normalised_tables
from pgfs.io.files import FilePath, naming
from pgfs.io.networks.formats import read_nodes, write_nodes
from pgfs.io.networks.nodes import Nodes, parents_first
from pgfs.tables.coders import Categories, Coder

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes
    from pgmpy.models import DiscreteBayesianNetwork

Tables = Mapping[Any, tuple[Iterable[Any], Iterable[Any], ArrayLike]]


class Network:
    """An immutable, validated Bayesian network over discrete variables.

    A method that takes a variable forgives case and outer spaces, if just one variable matches.

    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.9, 0.1]),
    ...     "fever": (["no", "yes"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ... })
    >>> network
    <Network of 2 variables and 1 arc: 'flu', 'fever'>
    >>> network.parents("Fever"), network.table("fever")[1].tolist()
    (('flu',), [0.2, 0.8])
    """

    def __init__(self, tables: Tables, coders: Mapping[str, Coder] | None = None) -> None:
        if not isinstance(tables, Mapping) or not tables:
            raise NetworkError("A network needs at least one variable, as {name: (states, parents, table)}.")
        self._names = Names(distinct_names(tables, "variables"))
        self._states, self._parents, values = entries(self._names, tables.values())
        self._order = parents_first(self._parents)
        self._tables = normalised_tables(values, self._states, self._parents)
        self._coders = matching_coders(self._names, coders or {}, self._states)

    @classmethod
    def from_tables(cls, tables: Tables, *, coders: Mapping[str, Coder] | None = None) -> Self:
        """Build a network from `{name: (states, parents, table[parents..., own])}`.

        Names and states become text. A row that sums to within 0.01 of 1 is normalised; any other is a
        `NetworkError`. `coders` says how raw values map to a variable's states, where names do not suffice.

        >>> Network.from_tables({"coin": ([True, False], [], [0.5, 0.5])}).states("coin")
        ('True', 'False')
        """
        return cls(tables, coders)

    @classmethod
    def from_pgmpy(cls, model: "DiscreteBayesianNetwork") -> Self:
        """Build a network from a pgmpy model that has a table for every variable."""
        return cls(tables_of_pgmpy(model))

    @property
    def names(self) -> Names:
        """The variables, as a set of names to look things up in."""
        return self._names

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables, in the order given."""
        return self._names.names

    @property
    def topological_order(self) -> tuple[str, ...]:
        """The variables, each after its parents."""
        return self._order

    def variable(self, name: object) -> str:
        """The variable that a name stands for, as the network spells it."""
        if type(name) is str and name in self._names.exact:
            return name
        return self._names.name(name)

    def states(self, variable: str) -> tuple[str, ...]:
        """A variable's states, in the order of its table's last axis."""
        return self._states[self.variable(variable)]

    def parents(self, variable: str) -> tuple[str, ...]:
        """A variable's parents, in the order of its table's axes."""
        return self._parents[self.variable(variable)]

    def children(self, variable: str) -> tuple[str, ...]:
        """The variables that have this one as a parent."""
        return self._children[self.variable(variable)]

    def table(self, variable: str) -> Floats:
        """P(variable | parents), read-only, with an axis for each parent and a last for its own states."""
        return self._tables[self.variable(variable)]

    def coder(self, variable: str) -> Coder:
        """What turns a variable's raw values into the positions of its states."""
        variable = self.variable(variable)
        if variable not in self._coders:
            self._coders[variable] = Categories(variable, self._states[variable])
        return self._coders[variable]

    def to_tables(self) -> Nodes:
        """The mapping that `from_tables` takes: change it to build a variant of this network."""
        return {
            name: (self._states[name], self._parents[name], self._tables[name]) for name in self.variables
        }

    def do(self, values: Mapping[str, Any]) -> Self:
        """The network after some variables are set from outside: each loses its parents, and is certain.

        >>> coin = Network.from_tables({"coin": (["heads", "tails"], [], [0.5, 0.5])})
        >>> coin.do({"coin": "tails"}).table("coin").tolist()
        [0.0, 1.0]
        """
        if not isinstance(values, Mapping):
            raise InputError(
                f"An intervention maps variables to values, as in {{'sex': 'f'}}, not {values!r}."
            )
        tables = self.to_tables()
        variables = known_names(self._names, values, "variables set")
        for variable, value in zip(variables, values.values(), strict=True):
            states = self._states[variable]
            if (state := self.coder(variable).code(value)) < 0:
                raise InputError(
                    f"{variable!r} cannot be set to {value!r}. Its states are {listing(states)}."
                )
            tables[variable] = (states, (), (np.arange(len(states)) == state).astype(float))
        return type(self)(tables, self._coders)

    def to_pgmpy(self) -> "DiscreteBayesianNetwork":
        """A pgmpy model with the same names, states and tables."""
        return pgmpy_model(self.to_tables())

    def to_networkx(self) -> "nx.DiGraph":
        """The arcs as a new graph. Each node has the attributes `states`, `parents` and `table`."""
        return networkx_graph(self.to_tables())

    def save(self, path: FilePath, *, format: str | None = None) -> None:
        """Write a `.bif`, `.xml`, `.net`, `.xdsl` or `.uai` file, gzipped if `.gz` follows.

        `format` is a suffix to go by in place of the path's. A save that fails leaves the old file whole.
        Coders are not saved. `load_network` has an example.
        """
        with naming(path):
            write_nodes(path, self.to_tables(), format)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the variables and arcs."""
        from pgfs.render.notebook import plot_parents

        return plot_parents(self._parents, ax)

    def sample_codes(self, n: int, random_state: Seed = None) -> Codes:
        """`n` random cases as positions of states: a row a case, a column a variable."""
        columns = list(draw_codes(self.to_tables(), self._order, n, random_state).values())
        return np.ascontiguousarray(np.array(columns).T, np.int32)

    def sample(self, n: int, random_state: Seed = None) -> pd.DataFrame:
        """`n` random cases as state names, in a categorical column for each variable.

        >>> Network.from_tables({"coin": (["heads", "tails"], [], [1, 0])}).sample(2)
            coin
        0  heads
        1  heads
        """
        return state_frame(draw_codes(self.to_tables(), self._order, n, random_state), self._states)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the names, states, parents and tables. The order of the variables does not count."""
        digest = hashlib.sha256()
        for variable in sorted(self.variables):
            digest.update(json.dumps([variable, self._states[variable], self._parents[variable]]).encode())
            digest.update(self._tables[variable].astype("<f8", copy=False).data)
        return digest.hexdigest()

    def __eq__(self, other: object) -> bool:
        return self.fingerprint == other.fingerprint if isinstance(other, Network) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.to_tables(), dict(self._coders))  # unpickled arrays would be writeable

    def __repr__(self) -> str:
        counts = {"variable": len(self.variables), "arc": sum(map(len, self._parents.values()))}
        size = " and ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return f"<Network of {size}: {listing(self.variables)}>"

    def _repr_html_(self) -> str:
        from pgfs.render.notebook import network_html

        return network_html(self._parents)

    @cached_property
    def _children(self) -> dict[str, tuple[str, ...]]:
        children: dict[str, list[str]] = {variable: [] for variable in self.variables}
        for child, parents in self._parents.items():
            for parent in parents:
                children[parent].append(child)
        return {variable: tuple(found) for variable, found in children.items()}


def load_network(path: FilePath, *, format: str | None = None) -> Network:
    """Read a BIF, XMLBIF, Hugin NET, GeNIe XDSL or UAI file, plain or gzipped.

    The suffix says which format it is, unless `format` gives another. A file that cannot be read in
    full is a `FormatError` with the line; one whose tables are not distributions is a `NetworkError`.

    >>> import tempfile
    >>> network = Network.from_tables({"age": (["<5", ">=5"], [], [0.3, 0.7])})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     network.save(f"{folder}/age.xdsl.gz")
    ...     load_network(f"{folder}/age.xdsl.gz").states("age")
    ('<5', '>=5')
    """
    with naming(path):
        return Network(read_nodes(path, format))
