"""Networks made from learned ones by adding or replacing a few variables."""

from collections.abc import Iterable, Mapping

import numpy as np

from pgfs.graphs import Network
from pgfs.graphs.network import Tables
from pgfs.tables.coders import Coder, Combinations, Ignored


def with_tables(network: Network, tables: Tables, coders: Mapping[str, Coder] | None = None) -> Network:
    own = {name: network.coder(name) for name in network.variables}
    return Network({**network.to_tables(), **tables}, {**own, **(coders or {})})


def accepting(network: Network, columns: Iterable[str]) -> Network:
    """A network that also accepts, and ignores, the columns that it does not model."""
    unused = {name: Ignored(name, "unused") for name in columns if name not in network.names.exact}
    tables = {name: (coder.states, (), [1.0]) for name, coder in unused.items()}
    return with_tables(network, tables, unused) if unused else network


def with_members(network: Network, combinations: Combinations) -> Network:
    """Each label as a variable of its own, which the combination settles."""
    tables = {
        name: (coder.states, [combinations.variable], np.eye(len(coder.states))[states])
        for (name, coder), states in zip(combinations.members.items(), combinations.table.T, strict=True)
    }
    return with_tables(network, tables, combinations.members)
