"""Learning a causal graph from a table, with causal-learn's searches."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from causallearn.utils.cit import CIT_Base, register_ci_test

from pgfs._utils.options import one_of, positive
from pgfs.errors import InputError
from pgfs.measures.independence import Strata
from pgfs.tables.coding import code_table
from pgfs.tables.frames import as_frame

_BINS = 5
_FEW_VALUES = 20
Edges = list[tuple[str, str]]


class _CompleteRowsTest(CIT_Base):
    """Our test, on the rows where the tested columns are all present.

    A missing cell taken as a state would fail to block a path, and so add false edges.
    """

    method = "pgfs"

    def __call__(self, first: int, second: int, given: Any = None) -> float:
        codes = self.data[:, [first, second, *(given or ())]]
        codes = codes[(codes >= 0).all(1)]
        if not len(codes):
            return 0.0
        found = Strata(codes[:, 2:]).test(codes[:, 0], codes[:, 1])
        return float(found.p_value[0] * found.enough_rows[0])  # too few rows are no reason to drop an edge


register_ci_test(_CompleteRowsTest.method, _CompleteRowsTest)


def discover(table: Any, method: str, alpha: float) -> tuple[list[str], Edges, Edges]:
    """The variables, the directed edges and the undirected ones.

    A complete table of measurements is taken as linear and Gaussian. Any other is cut into states.
    """
    one_of(method, ("pc", "ges"), "method")
    positive(alpha, "alpha", below=1)
    frame = as_frame(table)
    coded = code_table(frame, np.zeros(len(frame), int), bins=_BINS)
    varying = np.flatnonzero(coded.sizes > 1)
    names = [coded.names[position] for position in varying]
    if len(names) < 2:
        return list(frame.columns), [], []
    linear = _is_linear(frame[names])
    cells = frame[names].to_numpy(float) if linear else coded.codes[:, varying]
    if method == "pc":
        test = "fisherz" if linear else _CompleteRowsTest.method
        marks = pc(cells, alpha, test, show_progress=False).G.graph
    elif linear:
        marks = ges(cells, "local_score_BIC")["G"].graph
    else:
        complete = cells[(cells >= 0).all(1)]
        if len(complete) < len(cells) / 2:
            raise InputError(
                f"GES uses complete rows, and only {len(complete)} of {len(cells)} are. Use method='pc'."
            )
        marks = discrete_ges(complete)
    return list(frame.columns), *_edges(marks, names)


def discrete_ges(codes: np.ndarray, most_parents: int | None = None) -> np.ndarray:
    """The marks of GES on states.

    causal-learn's prior on graphs is NaN for two variables, so those get a constant for company.
    """
    width = codes.shape[1]
    padded = np.pad(codes, [(0, 0), (0, max(3 - width, 0))])
    return ges(padded, "local_score_BDeu", most_parents)["G"].graph[:width, :width]


def _is_linear(frame: pd.DataFrame) -> bool:
    if not all(cells.dtype.kind in "iuf" and cells.nunique() > _FEW_VALUES for _, cells in frame.items()):
        return False
    numbers = frame.to_numpy(float, na_value=np.nan)
    return bool(np.isfinite(numbers).all() and np.linalg.eigvalsh(np.corrcoef(numbers.T))[0] > 1e-10)


def _edges(marks: np.ndarray, names: list[str]) -> tuple[Edges, Edges]:
    """Tests on a finite table can contradict each other. Arrows that clash or form a cycle are not known."""
    arrows = nx.from_numpy_array((marks == -1) & (marks.T == 1), create_using=nx.DiGraph)
    cycle = nx.condensation(arrows).graph["mapping"]
    directed = [(tail, head) for tail, head in arrows.edges if cycle[tail] != cycle[head]]
    known = set(map(frozenset, directed))
    unknown = [pair for pair in np.argwhere(np.triu(marks)).tolist() if frozenset(pair) not in known]
    return [(names[a], names[b]) for a, b in directed], [(names[a], names[b]) for a, b in unknown]
