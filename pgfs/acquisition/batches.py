"""Running a table of cases through the loop, on joblib's workers or the partitions of a Dask frame."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs._utils.names import Names, as_list, listing
from pgfs.acquisition.base import BaseAcquirer
from pgfs.acquisition.greedy import SEARCH_LEVELS
from pgfs.acquisition.instances import match_keys
from pgfs.acquisition.loop import IMPOSSIBLE, POSTERIOR, Run, new_cases
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.results import Batch
from pgfs.costs.costs import as_amount
from pgfs.errors import ImpossibleEvidenceError, InputError
from pgfs.graphs import Network
from pgfs.inference.belief import BeliefModel
from pgfs.inference.evidence import Evidence, Likelihood, code_value, impossible
from pgfs.tables.coders import MISSING
from pgfs.tables.frames import as_frame, is_dask

KnownColumns = Mapping[str, Any] | pd.Series | pd.DataFrame | Iterable[str] | None
Decide = Callable[[pd.DataFrame, pd.DataFrame, Floats], Batch]

ROWS_A_BLOCK = 4096
"""Parts are whole blocks, so that matrix products round alike for any number of workers."""


def known_frame(frame: pd.DataFrame, known: Any) -> pd.DataFrame:
    """Any form of `known` as a frame with the rows of `frame`."""
    if isinstance(known, pd.Series) and known.name is not None and known.index.equals(frame.index):
        known = known.to_frame()
    if isinstance(known, Mapping | pd.Series):
        try:
            return pd.DataFrame({str(name): value for name, value in known.items()}, frame.index)
        except (TypeError, ValueError):
            raise InputError("Each known value must be a single value, or one for each row.") from None
    if not hasattr(known, "columns"):
        columns = Names(frame.columns, "column")
        return frame.iloc[:, [columns.index(name) for name in as_list(known)]]
    if not isinstance(known, pd.DataFrame) and len(known := as_frame(known)) == len(frame):
        return known.set_axis(frame.index)
    if not known.index.equals(frame.index):
        raise InputError("A frame of known values must have the same index as the frame of cases.")
    return known.rename(columns=str)


def code_known(network: Network, known: pd.DataFrame) -> dict[str, Codes]:
    """Each known variable's code in each row. A `Likelihood` stays as it is, in an array of objects."""
    coded = {}
    for key, column in known.items():
        if (name := network.variable(key)) in coded:
            raise InputError(f"known gives {name!r} twice.")
        readings = [isinstance(cell, Likelihood) for cell in column] if column.dtype == object else []
        coded[name] = network.coder(name).code_column(
            column.mask(np.array(readings)) if any(readings) else column
        )
        if any(readings):
            coded[name] = np.where(readings, column.to_numpy(), coded[name])
    return coded


def row_stakes(frame: pd.DataFrame, stake: Any) -> Floats:
    """Any form of `stake` as a number for each row."""
    if isinstance(stake, str):
        stake = frame.iloc[:, Names(frame.columns, "column").index(stake)]
    if np.ndim(stake) == 0:
        return np.full(len(frame), as_amount(stake, "stake"))
    if np.shape(stake) != (len(frame),):
        raise InputError(
            f"stake needs a number for each of {len(frame):,} rows, but has the shape {np.shape(stake)}."
        )
    if isinstance(stake, pd.Series) and not stake.index.equals(frame.index):
        raise InputError("A Series of stakes must have the same index as the frame of cases.")
    cells = np.asarray(stake)
    are_numbers = cells.dtype.kind in "iuf"
    for row in (
        np.flatnonzero(~((cells >= 0) & (cells < np.inf))).tolist() if are_numbers else range(len(cells))
    ):
        as_amount(cells[row : row + 1].tolist()[0], f"The stake of row {frame.index[row]}")
    return cells.astype(float)


def code_features(problem: Problem, frame: pd.DataFrame, known: Mapping[str, Codes]) -> Codes:
    """The frame's buyable columns as codes. Only a column that is known may be absent."""
    columns = match_keys(problem, frame.columns.tolist()) if len(frame.columns) or not known else {}
    if absent := [
        name
        for index, name in enumerate(problem.features.names)
        if index not in columns and name not in known
    ]:
        raise InputError(
            f"The table has no column for {listing(absent)}. If it cannot be had, add it as an empty column."
        )
    codes = np.full((len(problem.coders), len(frame)), MISSING, np.int32)
    for feature, column in columns.items():
        codes[feature] = problem.coders[feature].code_column(frame[column])
    return np.ascontiguousarray(codes.T)


def run_batch(
    acquirer: BaseAcquirer,
    codes: Codes,
    known: Mapping[str, Codes] | None = None,
    index: pd.Index | None = None,
    traced_steps: int = 0,
    decide: bool = True,
    *,
    stakes: Floats | None = None,
    model: BeliefModel | None = None,
) -> Batch:
    """Acquire for rows of codes, in the order of `acquirer.features`, keeping the first steps' trace.

    Where only the purchases matter, `decide=False` spares a policy its own slow decisions. `model`
    replaces the acquirer's, for a belief that holds these rows' exact values.
    """
    objective = acquirer.objective if decide else acquirer.objective._replace(policy_decides=False)
    problem = acquirer.problem
    index = pd.RangeIndex(len(codes)) if index is None else index
    stakes = np.ones(len(codes)) if stakes is None else stakes
    model = model or acquirer.model
    cases = new_cases(problem, np.require(codes, np.int32, ["C", "W"]), traced_steps, stakes)
    decided = {}
    for evidence, rows in _parties(problem, len(codes), known or {}):
        rows = rows[np.argsort(stakes[rows], kind="stable")]
        try:
            run = Run(problem, model, objective, acquirer.planner, cases._replace(rows=rows), evidence)
        except ImpossibleEvidenceError as error:
            raise error.within(f"Row {index[rows.min()]}") from None
        if run.advance() == IMPOSSIBLE:
            row = int(run.rows().min())
            asked = [feature for feature in np.argsort(cases.turns[row]) if cases.turns[row, feature]]
            evidence |= {problem.features.names[feature]: codes[row, feature] for feature in asked}
            raise impossible(problem.network, evidence, f"Row {index[row]}: ")
        decided.update(run.decisions)
    states = acquirer.terms.best_states(cases.endings[:, POSTERIOR:])
    if decided:
        states[list(decided)] = list(decided.values())
    return Batch(acquirer.terms, index, cases, states)


def _parties(
    problem: Problem, count: int, known: Mapping[str, Codes]
) -> Iterator[tuple[dict[str, Evidence], Integers]]:
    """The rows that start from the same evidence, in parts whose beliefs fit in memory together."""
    groups, for_sale = [np.arange(count)] if count else [], problem.features.exact
    if known and count:
        groups = [*map(np.asarray, pd.DataFrame(known).groupby(list(known), sort=False).indices.values())]
    for rows in groups:
        evidence: dict[str, Evidence] = {}
        for name, codes in known.items():
            if isinstance(code := codes[rows[0]], Likelihood):
                evidence[name] = code_value(problem.network, name, code)
            # A feature that is not known can still be bought. Other gaps stay, so one engine serves all rows.
            elif code != MISSING or name not in for_sale:
                evidence[name] = int(code)
        levels = int(problem.memory_limit / problem.model.level_bytes(evidence)) - SEARCH_LEVELS
        size = 2 ** int(np.clip(levels, 0, 40))
        for start in range(0, len(rows), size):
            yield evidence, rows[start : start + size].astype(np.int64)


def spread(
    decide: Decide, table: Any, known: KnownColumns, stake: Any, n_jobs: int | None, compiled: bool
) -> Any:
    """`decide` on a whole table. Threads suffice if its work is `compiled`, which frees the interpreter."""
    if is_dask(table):
        return LazyBatch(decide, table, known, stake)
    frame = as_frame(table)
    given, stakes = known_frame(frame, known), row_stakes(frame, stake)
    if len(frame) <= ROWS_A_BLOCK or n_jobs == 1:
        return decide(frame, given, stakes)
    import joblib

    size = ROWS_A_BLOCK * -(-len(frame) // (ROWS_A_BLOCK * joblib.effective_n_jobs(n_jobs)))
    if size >= len(frame):
        return decide(frame, given, stakes)
    parallel = joblib.Parallel(n_jobs, prefer="threads" if compiled else "processes")
    parts = (slice(start, start + size) for start in range(0, len(frame), size))
    jobs = ((frame.iloc[part], given.iloc[part], stakes[part]) for part in parts)
    first, *rest = parallel(joblib.delayed(decide)(*job) for job in jobs)
    return first._followed_by(rest)


class LazyBatch:
    """A `Batch` whose frames and Series are Dask's. Compute several together, so that cases run once."""

    def __init__(self, decide: Decide, frame: Any, known: KnownColumns, stake: Any) -> None:
        import dask

        if hasattr(known, "columns"):
            raise InputError("With a Dask frame, give known as a mapping or as a list of its columns.")
        if np.ndim(stake):
            raise InputError("With a Dask frame, give stake as a number or as the name of a column.")
        # An empty table shows a wrong column at once, and gives the results' types.
        self._empty = spread(decide, frame._meta, known, stake, 1, True)
        shared = dask.delayed(decide, traverse=False)
        self._parts = [
            dask.delayed(spread)(shared, part, known, stake, 1, True) for part in frame.to_delayed()
        ]
        self._divisions = frame.divisions

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not isinstance(
            meta := getattr(self._empty, name), pd.Series | pd.DataFrame
        ):
            raise AttributeError(f"A batch of a Dask frame has no {name!r}.")
        import dask.dataframe

        parts = [dask.delayed(getattr)(part, name) for part in self._parts]
        with dask.config.set({"dataframe.convert-string": False}):  # labels keep their types
            return dask.dataframe.from_delayed(parts, meta, self._divisions, verify_meta=False)
