"""Verdicts from a causal graph.

A candidate is safe if it does not descend from the sensitive attribute once the edges into the admissible
variables are cut: setting the attribute, with those held fixed, then cannot move it.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import networkx as nx
import pandas as pd

from pgfs.errors import InputError
from pgfs.fairness.roles import PHASE_TWO, Roles
from pgfs.fairness.verdicts import CLEAR, LEAK, UNDECIDED
from pgfs.graphs import Network
from pgfs.graphs.causal import CausalDAG

_SEVERITY = {CLEAR: 0, UNDECIDED: 1, LEAK: 2}


def is_graph(value: Any) -> bool:
    return isinstance(value, CausalDAG | Network | nx.Graph)


def as_dag(graph: Any) -> CausalDAG:
    """A `CausalDAG`, a `Network`, or a graph of pgmpy's or networkx's, as a `CausalDAG`."""
    if isinstance(graph, CausalDAG):
        return graph
    if isinstance(graph, Network):
        return CausalDAG.from_networkx(graph.to_networkx())
    if not is_graph(graph):
        raise InputError(
            f"graph must be a CausalDAG or a Network, or pgmpy's or networkx's, not {graph!r:.80}."
        )
    return CausalDAG.from_pgmpy(graph) if hasattr(graph, "latents") else CausalDAG.from_networkx(graph)


def roles_in(dag: CausalDAG, target: Any, sensitive: Any, admissible: Any, candidates: Any) -> Roles:
    """Roles among a graph's variables. One that is unobserved can be sensitive, but no model can read it."""
    roles = Roles.among(dag.variables, "variable", target, sensitive, admissible, candidates)
    for name in roles.admissible + (() if candidates is None else roles.candidates):
        if name in dag.unobserved:
            raise InputError(f"{name!r} is unobserved, so it cannot be a feature.")
    observed = tuple(name for name in roles.candidates if name not in dag.unobserved)
    return Roles(roles.target, roles.sensitive, roles.admissible, observed)


def graph_verdicts(dag: CausalDAG, roles: Roles) -> tuple[pd.DataFrame, dict[str, tuple[str, ...]]]:
    """A row for each candidate, and the offending path of each that is not clear."""
    known, possible = (
        dag.causal_paths(roles.sensitive, avoiding=roles.admissible, possible=possible)
        for possible in (False, True)
    )
    paths = {name: path for name in roles.candidates if (path := known.get(name, possible.get(name)))}
    first_phase = [name for name in roles.candidates if name not in paths]
    rows = []
    for name in roles.candidates:
        if name not in paths:
            rows.append((CLEAR, "", "", ""))
            continue
        verdict, acts = (LEAK, "acts") if name in known else (UNDECIDED, "may act")
        reason = f"{paths[name][0]} {acts} on it other than through the admissible features"
        given = [*roles.admissible, *first_phase]
        idle = roles.target is not None and _is_separated(dag, name, roles.target, given)
        rows.append((verdict, reason, dag.describe(paths[name]), PHASE_TWO if idle else ""))
    index = pd.Index(roles.candidates, name="feature")
    return pd.DataFrame(rows, index, ["verdict", "reason", "path", "phase"], str), paths


class GraphVerdicts:
    """A graph's verdicts on a table's candidates. It has none on a column that it lacks."""

    def __init__(self, dag: CausalDAG, roles: Roles) -> None:
        def present(names: Iterable[str]) -> list[str]:
            return [name for name in names if dag.names.find(name) is not None]

        self._columns = {dag.names.name(name): name for name in present(roles.candidates)}
        self._dag = dag
        self._roles = roles_in(dag, None, roles.sensitive, present(roles.admissible), list(self._columns))
        verdicts, paths = graph_verdicts(dag, self._roles)
        self._verdicts = verdicts.rename(index=self._columns)
        self.paths = {self._columns[name]: path for name, path in paths.items()}

    def on(self, by_data: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The table with the worse of the two verdicts, and where one clears what the other calls a leak."""
        by_graph = self._verdicts.reindex(by_data.index, fill_value="")
        table = by_data.assign(
            by_data=by_data["verdict"], by_graph=by_graph["verdict"], path=by_graph["path"]
        )
        vetoed = table["by_graph"].map(_SEVERITY) > table["by_data"].map(_SEVERITY)
        table.loc[vetoed, ["verdict", "reason"]] = by_graph.loc[vetoed, ["verdict", "reason"]]
        table.loc[vetoed, "rows_needed"] = float("nan")
        verdicts = table[["by_data", "by_graph"]]
        opposed = verdicts[(verdicts == CLEAR).any(axis=1) & (verdicts == LEAK).any(axis=1)]
        explanations = [
            f"{table['path'][name]} is weak, cancels out, or is not real"
            if vetoed[name]
            else _explain_dependence(self._dag, name, self._roles)
            for name in opposed.index
        ]
        return table, opposed.assign(explanation=explanations)


def _explain_dependence(dag: CausalDAG, name: str, roles: Roles) -> str:
    with suppress(InputError):  # undirected edges that fit no DAG explain nothing
        if path := dag.open_path(roles.sensitive, name, roles.admissible):
            return f"{dag.describe(path)} makes them dependent, though the one does not cause the other"
    return "the graph does not explain it, and may lack an edge"


def _is_separated(dag: CausalDAG, first: str, second: str, given: list[str]) -> bool:
    with suppress(InputError):
        return dag.d_separated(first, second, given)
    return False
