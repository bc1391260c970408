"""A discrete Bayesian network, with what its author knows of each variable, and perhaps a decision."""

import hashlib
import json
import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes, Floats
from pgfs._utils.names import Names, listing
from pgfs._utils.options import Seed
from pgfs.errors import InputError, InputWarning, NetworkError, TooLargeError
from pgfs.graphs import validation
from pgfs.graphs.interchange import networkx_graph, pgmpy_model, tables_of_links, tables_of_pgmpy
from pgfs.graphs.sampling import draw_codes, state_frame
from pgfs.io import limits
from pgfs.io.files import FilePath, naming
from pgfs.io.networks.formats import losses, read_file, write_file
from pgfs.io.networks.nodes import NO_INFO, Contents, Nodes, Utility, VariableInfo, parents_first
from pgfs.io.networks.noisy import NoisyMax
from pgfs.tables.coders import Bins, Coder, Hidden, Ignored
from pgfs.tables.intervals import state_coder

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes
    from pgmpy.models import DiscreteBayesianNetwork

Tables = Mapping[Any, tuple[Iterable[Any], Iterable[Any], Any]]
Infos = Mapping[str, VariableInfo | Mapping[str, Any]]


class Network:
    """An immutable, validated Bayesian network over discrete variables.

    With a decision and utilities it is an influence diagram. Names and states become text. A method that
    takes a variable forgives case and outer spaces, if just one variable matches.

    Parameters
    ----------
    tables : mapping
        `{name: (states, parents, table)}`. A table has an axis for each parent and a last for the variable's
        own states, or is a `NoisyOr` or a `NoisyMax`. A row that sums to within 0.01 of 1 is normalised.
    coders : mapping, optional
        How raw values map to a variable's states, where names and `info` do not suffice.
    info : mapping, optional
        For a variable or a utility, a `VariableInfo` or a mapping of its fields, such as role and price.
    decision : str, optional
        The variable that is chosen. Its entry is `(actions, variables known when deciding, None)`.
    utilities : mapping, optional
        `{name: (parents, table)}`, where the parents may include the decision. They add up.
    title, comment : str, optional
        What the author says of the whole network.

    Raises
    ------
    NetworkError
        If a name is unknown or repeated, the arcs form a cycle, or a row is no distribution.

    Examples
    --------
    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.9, 0.1]),
    ...     "fever": (["no", "yes"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ... })
    >>> network
    <Network of 2 variables and 1 arc: 'flu', 'fever'>
    >>> network.parents("Fever"), network.table("fever")[1].tolist()
    (('flu',), [0.2, 0.8])
    """

    def __init__(
        self,
        tables: Tables,
        coders: Mapping[str, Coder] | None = None,
        *,
        info: Infos | None = None,
        decision: str | None = None,
        utilities: Mapping[str, tuple[Iterable[str], Any]] | None = None,
        title: str = "",
        comment: str = "",
    ) -> None:
        if not isinstance(tables, Mapping) or not tables:
            raise NetworkError("A network needs at least one variable, as {name: (states, parents, table)}.")
        self._names = Names(validation.distinct_names(tables, "variables"))
        self._states, self._parents, values = validation.entries(self._names, tables.values())
        self._order = parents_first(self._parents)
        self._decision, self._known_at_decision = None, tuple[str, ...]()
        if decision is not None:
            (self._decision,) = validation.known_names(self._names, [decision], "decisions")
            if values[self._decision] is not None:
                raise NetworkError(f"The decision {decision!r} is chosen, so its table must be None.")
            self._known_at_decision, self._parents[self._decision] = self._parents[self._decision], ()
            n_actions = len(self._states[self._decision])
            values[self._decision] = np.full(n_actions, 1 / n_actions)
        self._tables = validation.normalised_tables(values, self._states, self._parents)
        self._given_coders = validation.matching_coders(self._names, coders or {}, self._states)
        self._coders = dict(self._given_coders)
        self._utilities = validation.checked_utilities(self._names, utilities or {}, self._states)
        self._about = VariableInfo(title=title, comment=comment)
        self._info = self._checked_info(info or {}, {})

    @classmethod
    def from_tables(cls, tables: Tables, **options: Any) -> Self:
        """Build a network from each variable's states, parents and table.

        Parameters
        ----------
        tables : mapping
            `{name: (states, parents, table[parents..., own])}`.
        **options
            `coders`, `info`, `decision`, `utilities`, `title` and `comment`, as `Network` takes them.

        Returns
        -------
        Network
            The validated network.

        Raises
        ------
        NetworkError
            If a name is unknown or repeated, the arcs form a cycle, or a row is no distribution.

        Examples
        --------
        >>> diagram = Network.from_tables(
        ...     {"rain": ([False, True], [], [0.7, 0.3]), "umbrella": (["leave", "take"], [], None)},
        ...     decision="umbrella",
        ...     utilities={"comfort": (["rain", "umbrella"], [[10, 8], [-20, 5]])},
        ... )
        >>> diagram.states("rain"), diagram.decision
        (('False', 'True'), 'umbrella')
        """
        return cls(tables, **options)

    @classmethod
    def from_links(cls, links: Any, priors: Any, leak: Any = 0.0) -> Self:
        """Build a network of diseases and findings, joined by noisy-OR, from a list of links.

        Every variable has the states "no" and "yes". Diseases are targets, and findings are observations.

        Parameters
        ----------
        links : DataFrame
            The columns `disease`, `finding` and `strength`, which is the probability that the disease alone
            causes the finding.
        priors : float, mapping or Series
            The probability of each disease.
        leak : float, mapping or Series, default 0
            The probability of each finding when no disease causes it.

        Returns
        -------
        Network
            The diseases and then the findings. No table is expanded.

        Raises
        ------
        InputError
            If a column, a cell or a prior is absent, a link is repeated, or a number is no probability.

        Examples
        --------
        >>> links = {"disease": ["flu", "cold"], "finding": ["fever", "fever"], "strength": [0.8, 0.4]}
        >>> network = Network.from_links(pd.DataFrame(links), {"flu": 0.1, "cold": 0.3}, leak=0.01)
        >>> network.targets, network.observable
        (('flu', 'cold'), ('fever',))
        """
        tables = tables_of_links(links, priors, leak)
        disease = VariableInfo("target", faults=("yes",))
        finding = VariableInfo("observation")
        info = {name: disease if isinstance(node[2], list) else finding for name, node in tables.items()}
        return cls(tables, info=info)

    @classmethod
    def from_pgmpy(cls, model: "DiscreteBayesianNetwork") -> Self:
        """Build a network from a pgmpy model.

        Parameters
        ----------
        model : pgmpy.models.DiscreteBayesianNetwork
            A model with a table for every variable.

        Returns
        -------
        Network
            The same names, states and tables. The model's `latents` are hidden.

        Raises
        ------
        NetworkError
            If a table is absent, or disagrees with the arcs or with another's states.
        """
        tables = tables_of_pgmpy(model)
        return cls(tables, info={str(name): VariableInfo("hidden") for name in model.latents})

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

    @property
    def title(self) -> str:
        """The author's name for the network."""
        return self._about.title

    @property
    def comment(self) -> str:
        """The author's remarks on the network."""
        return self._about.comment

    @property
    def decision(self) -> str | None:
        """The variable that is chosen, if any. It has no parents here, and equally likely actions."""
        return self._decision

    @property
    def known_at_decision(self) -> tuple[str, ...]:
        """The variables that are seen before the decision: its parents in an influence diagram."""
        return self._known_at_decision

    @property
    def utilities(self) -> dict[str, Utility]:
        """The tables of utility, by name. Their sum is what a decision maximises."""
        return dict(self._utilities)

    @cached_property
    def targets(self) -> tuple[str, ...]:
        """The variables that are marked as the ones to diagnose."""
        return self._with_role("target")

    @cached_property
    def observable(self) -> tuple[str, ...]:
        """The variables that are for sale by default.

        These are the observations if any are marked, and otherwise all that have no role. What is known at
        the decision counts too, and what the decision affects does not.
        """
        offered = {*(self._with_role("observation") or self._with_role(None)), *self._known_at_decision}
        affected = {self._decision}
        for name in self._order:
            if not affected.isdisjoint(self._parents[name]):
                affected.add(name)
        return tuple(name for name in self.variables if name in offered and name not in affected)

    @property
    def prices(self) -> dict[str, float]:
        """The price of each variable that has one."""
        prices = ((name, self._info.get(name, NO_INFO).price) for name in self.variables)
        return {name: price for name, price in prices if price is not None}

    @cached_property
    def noisy_variables(self) -> tuple[str, ...]:
        """The variables whose tables are kept as the parameters of a noisy-OR or a noisy-MAX."""
        return tuple(name for name in self.variables if isinstance(self._tables[name], NoisyMax))

    def variable(self, name: object) -> str:
        """Find the variable that a name stands for.

        Parameters
        ----------
        name : object
            A name, perhaps in another case or with outer spaces.

        Returns
        -------
        str
            The name as the network spells it.

        Raises
        ------
        InputError
            If no variable matches, or several do.
        """
        if type(name) is str and name in self._names.exact:
            return name
        return self._names.name(name)

    def states(self, variable: str) -> tuple[str, ...]:
        """List a variable's states.

        Parameters
        ----------
        variable : str
            Its name.

        Returns
        -------
        tuple of str
            The states, in the order of its table's last axis.
        """
        return self._states[self.variable(variable)]

    def parents(self, variable: str) -> tuple[str, ...]:
        """List a variable's parents.

        Parameters
        ----------
        variable : str
            Its name.

        Returns
        -------
        tuple of str
            The parents, in the order of its table's axes.
        """
        return self._parents[self.variable(variable)]

    def children(self, variable: str) -> tuple[str, ...]:
        """List a variable's children.

        Parameters
        ----------
        variable : str
            Its name.

        Returns
        -------
        tuple of str
            The variables that have this one as a parent.
        """
        return self._children[self.variable(variable)]

    def table(self, variable: str) -> Floats:
        """Get the probabilities of a variable given its parents.

        Parameters
        ----------
        variable : str
            Its name.

        Returns
        -------
        ndarray
            Read-only, with an axis for each parent and a last for its own states. A noisy node's is computed
            anew at each call.

        Raises
        ------
        TooLargeError
            If it is a noisy node whose full table would not fit.
        """
        table = self._tables[self.variable(variable)]
        if not isinstance(table, NoisyMax):
            return table
        try:
            full = table.expand()
        except TooLargeError as error:
            raise error.within(repr(variable)) from None
        full.flags.writeable = False
        return full

    def noisy(self, variable: str) -> NoisyMax | None:
        """Get the parameters of a noisy-OR or noisy-MAX node.

        Parameters
        ----------
        variable : str
            Its name.

        Returns
        -------
        NoisyMax or None
            None if it has a full table.
        """
        table = self._tables[self.variable(variable)]
        return table if isinstance(table, NoisyMax) else None

    def info(self, name: str) -> VariableInfo:
        """Get what is known of a variable besides its table.

        Parameters
        ----------
        name : str
            A variable or a utility.

        Returns
        -------
        VariableInfo
            Its role, price, title, edges and so on.
        """
        if name in self._utilities:
            return self._info.get(name, NO_INFO)
        name = self.variable(name)
        info, coder = self._info.get(name, NO_INFO), self._given_coders.get(name)
        if isinstance(coder, Bins) and coder.cuts:
            info = replace(info, edges=(-math.inf, *coder.cuts, math.inf), values=())
        return info if (role := self._role(name)) == info.role else replace(info, role=role)

    def coder(self, variable: str) -> Coder:
        """Get what turns a variable's raw values into the positions of its states.

        Parameters
        ----------
        variable : str
            Its name.

        Returns
        -------
        Coder
            It matches states by name, and by number if they have edges or values.
        """
        variable = self.variable(variable)
        if variable not in self._coders:
            info = self._info.get(variable, NO_INFO)
            self._coders[variable] = state_coder(variable, self._states[variable], info.edges, info.values)
        return self._coders[variable]

    def to_tables(self) -> Nodes:
        """Take the network apart.

        Returns
        -------
        dict
            The mapping that `from_tables` takes. Noisy nodes stay parameters, and a decision is an ordinary
            variable without parents.
        """
        return {
            name: (self._states[name], self._parents[name], self._tables[name]) for name in self.variables
        }

    def with_tables(self, tables: Tables, coders: Mapping[str, Coder] | None = None) -> Self:
        """Replace or add some variables.

        Parameters
        ----------
        tables : mapping
            `{name: (states, parents, table)}`. A decision that is given a table is no longer a decision.
        coders : mapping, optional
            New coders.

        Returns
        -------
        Network
            A copy that keeps all else, but for the coder and the info of a variable whose states changed.

        Raises
        ------
        NetworkError
            If the result is no valid network.
        """
        old = self._nodes()
        nodes: dict[Any, Any] = old | {str(name): entry for name, entry in tables.items()}
        states = validation.entries(Names(nodes), nodes.values())[0]
        changed = {name for name in old if states[name] != self._states[name]}
        options = self._options()
        options["info"] = {name: info for name, info in self._info.items() if name not in changed}
        if self._decision is not None and nodes[self._decision][2] is not None:
            options["decision"] = None
        kept = {name: coder for name, coder in self._given_coders.items() if name not in changed}
        return type(self)(nodes, {**kept, **(coders or {})}, **options)

    def with_info(self, info: Infos) -> Self:
        """Set the roles, prices, edges or other info of some variables.

        Parameters
        ----------
        info : mapping
            For a variable or a utility, a mapping of the fields to change, or a whole `VariableInfo`.

        Returns
        -------
        Network
            A copy with those changes.

        Raises
        ------
        NetworkError
            If a field is unknown, or a value does not fit.
        InputError
            If a name is unknown.

        Examples
        --------
        >>> network = Network.from_tables({"fever": (["no", "yes"], [], [0.9, 0.1])})
        >>> network = network.with_info({"fever": {"price": 2, "edges": [30, 38, 45]}})
        >>> network.prices, network.coder("fever").code(39.2)
        ({'fever': 2.0}, 1)
        """
        options = self._options()
        options["info"] = self._info | self._checked_info(info, self._info)
        return type(self)(self._nodes(), self._given_coders, **options)

    def do(self, values: Mapping[str, Any]) -> Self:
        """Set some variables from outside.

        Parameters
        ----------
        values : mapping
            A value for each variable to set.

        Returns
        -------
        Network
            A copy in which each of them has no parents, and is certain.

        Raises
        ------
        InputError
            If a variable is unknown, or a value is none of its states.

        Examples
        --------
        >>> coin = Network.from_tables({"coin": (["heads", "tails"], [], [0.5, 0.5])})
        >>> coin.do({"coin": "tails"}).table("coin").tolist()
        [0.0, 1.0]
        """
        if not isinstance(values, Mapping):
            raise InputError(
                f"An intervention maps variables to values, as in {{'sex': 'f'}}, not {values!r}."
            )
        tables = {}
        variables = validation.known_names(self._names, values, "variables set")
        for variable, value in zip(variables, values.values(), strict=True):
            states = self._states[variable]
            if (state := self.coder(variable).code(value)) < 0:
                raise InputError(
                    f"{variable!r} cannot be set to {value!r}. Its states are {listing(states)}."
                )
            tables[variable] = (states, (), (np.arange(len(states)) == state).astype(float))
        return self.with_tables(tables)

    def to_pgmpy(self) -> "DiscreteBayesianNetwork":
        """Convert to pgmpy.

        Returns
        -------
        pgmpy.models.DiscreteBayesianNetwork
            The same names, states and tables, with hidden variables as `latents`. It has no utilities.

        Raises
        ------
        TooLargeError
            If the full table of a noisy node would not fit.
        """
        return pgmpy_model(self.to_tables(), self._with_role("hidden"))

    def to_networkx(self) -> "nx.DiGraph":
        """Convert to networkx.

        Returns
        -------
        networkx.DiGraph
            The arcs as a new graph. Each node has the attributes `states`, `parents` and `table`.
        """
        return networkx_graph(self.to_tables())

    def save(self, path: FilePath, *, format: str | None = None) -> None:
        """Write a `.bif`, `.xml`, `.net`, `.xdsl`, `.dne` or `.uai` file, gzipped if `.gz` follows.

        A save that fails leaves the old file whole. `lost_in` says what a format does not keep.

        Parameters
        ----------
        path : str or path
            The file to replace.
        format : str, optional
            A suffix to go by in place of the path's.

        Raises
        ------
        FormatError
            If the format is unknown, or cannot hold the network's decision.
        TooLargeError
            If the file could not be read back, or noisy nodes would need full tables that do not fit.
        OSError
            If the file cannot be written.
        """
        with naming(path):
            write_file(path, self._contents(), format)

    def lost_in(self, format: str) -> list[str]:
        """List what saving in a format would lose.

        Parameters
        ----------
        format : str
            A suffix, or the name of a file.

        Returns
        -------
        list of str
            Phrases such as "titles". It is empty if loading gives everything back.

        Raises
        ------
        FormatError
            If the format is unknown, or cannot hold the network's decision.
        """
        return losses(self._contents(), format)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the variables and arcs.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        from pgfs.render.notebook import plot_parents

        return plot_parents(self._drawn_parents(), ax)

    def sample_codes(self, n: int, random_state: Seed = None) -> Codes:
        """Draw random cases, as the positions of states.

        Parameters
        ----------
        n : int
            How many.
        random_state : int or Generator, optional
            The seed. It gives the same cases as in `sample`.

        Returns
        -------
        ndarray
            A row for each case, and a column for each variable.
        """
        columns = list(draw_codes(self.to_tables(), self._order, n, random_state).values())
        return np.ascontiguousarray(np.array(columns).T, np.int32)

    def sample(self, n: int, random_state: Seed = None) -> pd.DataFrame:
        """Draw random cases. A decision's actions are equally likely, unless `do` has set one.

        Parameters
        ----------
        n : int
            How many.
        random_state : int or Generator, optional
            The seed.

        Returns
        -------
        DataFrame
            The states' names, in a categorical column for each variable.

        Examples
        --------
        >>> Network.from_tables({"coin": (["heads", "tails"], [], [1, 0])}).sample(2)
            coin
        0  heads
        1  heads
        """
        return state_frame(draw_codes(self.to_tables(), self._order, n, random_state), self._states)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the names, states, arcs, tables and utilities, but not of their order or of `info`."""
        # Noisy nodes count by their full tables while those fit, so that every format gives the same digest.
        expands = sum(math.prod(table.shape) for table in self._tables.values()) <= limits.CELLS
        digest = hashlib.sha256()

        def add(heading: list[Any], numbers: Floats) -> None:
            digest.update(json.dumps(heading).encode())
            digest.update(np.ascontiguousarray(numbers, "<f8").data)

        for name in sorted(self.variables):
            heading = [name, self._states[name], self._parents[name]]
            noisy = self.noisy(name)
            if noisy is None or (expands and len(self._parents[name]) <= limits.PARENTS):
                add(heading, self.table(name))
            else:
                add([*heading, noisy.descending], noisy.parameters)
        for name, (parents, table) in sorted(self._utilities.items()):
            add([name, parents], table)
        if self._decision is not None:
            add([self._decision, sorted(self._known_at_decision)], np.empty(0))
        return digest.hexdigest()

    def __eq__(self, other: object) -> bool:
        return self.fingerprint == other.fingerprint if isinstance(other, Network) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[Any, ...]:
        # It is built anew because unpickled arrays would be writeable.
        return partial(type(self), **self._options()), (self._nodes(), self._given_coders)

    def __repr__(self) -> str:
        counts = {"variable": len(self.variables), "arc": sum(map(len, self._parents.values()))}
        size = " and ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return f"<Network of {size}: {listing(self.variables)}>"

    def _repr_html_(self) -> str:
        from pgfs.render.notebook import network_html

        return network_html(self._drawn_parents())

    @cached_property
    def _children(self) -> dict[str, tuple[str, ...]]:
        children: dict[str, list[str]] = {variable: [] for variable in self.variables}
        for child, parents in self._parents.items():
            for parent in parents:
                children[parent].append(child)
        return {variable: tuple(found) for variable, found in children.items()}

    def _role(self, name: str) -> Any:
        if name == self._decision:
            return "decision"
        is_hidden = isinstance(self._given_coders.get(name), Hidden)
        return "hidden" if is_hidden else self._info.get(name, NO_INFO).role

    def _with_role(self, role: str | None) -> tuple[str, ...]:
        return tuple(name for name in self.variables if self._role(name) == role)

    def _checked_info(self, given: Infos, old: Mapping[str, VariableInfo]) -> dict[str, VariableInfo]:
        if not isinstance(given, Mapping):
            raise NetworkError(
                f"info must map names to their fields, as in {{'x': {{'price': 5}}}}, not {given!r}."
            )
        checked = {}
        for key, fields in given.items():
            name = key if key in self._utilities else self.variable(key)
            info = validation.checked_info(name, fields, self._states.get(name, ()), old.get(name, NO_INFO))
            if info.role == "decision" and name != self._decision:
                raise NetworkError(f"To make {name!r} the decision, pass decision={name!r}.")
            checked[name] = replace(info, role=None) if name == self._decision else info
        return checked

    def _nodes(self) -> Nodes:
        """The tables as the constructor takes them, with a decision's."""
        nodes = self.to_tables()
        if self._decision is not None:
            nodes[self._decision] = self._states[self._decision], self._known_at_decision, None
        return nodes

    def _options(self) -> dict[str, Any]:
        about = {"title": self.title, "comment": self.comment}
        return {"info": self._info, "decision": self._decision, "utilities": self._utilities, **about}

    def _contents(self) -> Contents:
        names = [name for name in self.variables if name != self._decision]
        info: dict[Any, VariableInfo] = {None: self._about, **self._info}
        info |= {name: own for name in names if (own := self.info(name)) is not NO_INFO}
        return Contents(self._nodes(), self._utilities, info)

    def _drawn_parents(self) -> dict[str, tuple[str, ...]]:
        parents = {name: node[1] for name, node in self._nodes().items()}
        return parents | {name: utility.parents for name, utility in self._utilities.items()}


def load_network(
    path: FilePath, *, format: str | None = None, table_order: Literal["standard", "pyagrum"] | None = None
) -> Network:
    """Read a BIF, XMLBIF, Hugin NET, GeNIe XDSL, Netica DNE, DSC or UAI file, plain or gzipped.

    Parameters
    ----------
    path : str or path
        The file. Its suffix says which format it is.
    format : str, optional
        A suffix to go by in place of the path's.
    table_order : {"standard", "pyagrum"}, optional
        For an XDSL or UAI file that pyAgrum wrote: "pyagrum" if the network was built or learned there, and
        "standard" if pyAgrum only read and saved another program's file of that format.

    Returns
    -------
    Network
        With the roles, prices, titles and so on that the file holds, and its decision and utilities.

    Raises
    ------
    FormatError
        If the file cannot be read in full, has several decisions or a continuous or temporal node, or
        leaves the order of its tables in doubt.
    NetworkError
        If a row is no distribution, or the arcs form a cycle.
    TooLargeError
        If the file is past a limit.
    OSError
        If it cannot be opened.

    Warns
    -----
    InputWarning
        If part of the file is not used, such as saved findings.

    Examples
    --------
    >>> import tempfile
    >>> network = Network.from_tables({"age": (["<5", ">=5"], [], [0.3, 0.7])})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     network.save(f"{folder}/age.xdsl.gz")
    ...     load_network(f"{folder}/age.xdsl.gz").states("age")
    ('<5', '>=5')
    """
    with naming(path):
        contents = read_file(path, format, table_order)
        about = contents.info.pop(None, NO_INFO)
        # A column that a learned network ignores takes any value.
        ignored = [name for name, (states, _, _) in contents.nodes.items() if states == Ignored.states]
        network = Network(
            contents.nodes,
            {name: Ignored(name, "unused") for name in ignored},
            info={str(name): info for name, info in contents.info.items()},
            decision=contents.decision,
            utilities=contents.utilities,
            title=about.title,
            comment=about.comment,
        )
    if contents.warnings:
        more = f" There are {len(rest)} more warnings." if (rest := contents.warnings[5:]) else ""
        warnings.warn(f"{path}: {' '.join(contents.warnings[:5])}{more}", InputWarning, stacklevel=2)
    return network
