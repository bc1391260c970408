"""Running a table of cases through the loop."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes, Integers
from pgfs._utils.names import listing
from pgfs.acquisition.buyer import Buyer
from pgfs.acquisition.core.loop import IMPOSSIBLE, POSTERIOR
from pgfs.acquisition.core.problem import Problem
from pgfs.acquisition.core.run import Advance, Run, new_cases
from pgfs.acquisition.instances import match_keys
from pgfs.acquisition.policies.rollout import SEARCH_LEVELS
from pgfs.acquisition.results import Batch
from pgfs.errors import ImpossibleEvidenceError, InputError
from pgfs.inference.query import impossible
from pgfs.tables.coders import MISSING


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
    acquirer: Buyer,
    codes: Codes,
    known: Mapping[str, Codes] | None = None,
    index: pd.Index | None = None,
    traced_steps: int = 0,
    decide: bool = True,
    advance: Advance | None = None,
) -> Batch:
    """Acquire for rows of codes, in the order of `acquirer.features`, keeping the first steps' trace.

    Where only the purchases matter, `decide=False` spares a policy its own slow decisions.
    """
    rules = acquirer.rules if decide else acquirer.rules._replace(policy_decides=False)
    problem, index = acquirer.problem, pd.RangeIndex(len(codes)) if index is None else index
    cases, decided = new_cases(problem, np.require(codes, np.int32, ["C", "W"]), traced_steps), {}
    for evidence, rows in _parties(problem, len(codes), known or {}):
        try:
            run = Run(problem, rules, acquirer.planner, cases._replace(rows=rows), evidence, advance)
        except ImpossibleEvidenceError as error:
            raise error.within(f"Row {index[rows[0]]}") from None
        if run.advance() == IMPOSSIBLE:
            row = int(run.rows().min())
            asked = [feature for feature in np.argsort(cases.turns[row]) if cases.turns[row, feature]]
            evidence |= {problem.features.names[feature]: codes[row, feature] for feature in asked}
            raise impossible(problem.network, evidence, f"Row {index[row]}: ")
        decided.update(run.decisions)
    states = problem.target.best_states(acquirer.rules.rewards, cases.endings[:, POSTERIOR:])
    if decided:
        states[list(decided)] = list(decided.values())
    return Batch(acquirer.terms, index, cases, states)


def _parties(
    problem: Problem, count: int, known: Mapping[str, Codes]
) -> Iterator[tuple[dict[str, int], Integers]]:
    """The rows that start from the same evidence, in parts whose beliefs fit in memory together."""
    groups, for_sale = [np.arange(count)] if count else [], problem.features.exact
    if known and count:
        groups = [*map(np.asarray, pd.DataFrame(known).groupby(list(known), sort=False).indices.values())]
    for rows in groups:
        evidence = {name: int(codes[rows[0]]) for name, codes in known.items()}
        # A feature that is not known can still be bought. Other gaps stay, so one engine serves all rows.
        evidence = {name: code for name, code in evidence.items() if code != MISSING or name not in for_sale}
        levels = int(problem.memory_limit / problem.compiled(evidence).prior.cells.nbytes) - SEARCH_LEVELS
        size = 2 ** int(np.clip(levels, 0, 40))
        for start in range(0, len(rows), size):
            yield evidence, rows[start : start + size].astype(np.int64)
