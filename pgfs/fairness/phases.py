"""Which candidates the weaker tests of the published algorithms would pass. No verdict depends on it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import pandas as pd

from pgfs._utils.threads import in_parallel
from pgfs.fairness.attribute import Attribute
from pgfs.fairness.candidates import Candidate
from pgfs.fairness.columns import Column
from pgfs.fairness.conditioning import Conditioning
from pgfs.fairness.published import subsets
from pgfs.fairness.roles import PHASE_ONE, PHASE_TWO, SUBSET, AuditOptions
from pgfs.fairness.sample import Sample
from pgfs.fairness.verdicts import CLEAR, CandidateTest

_MOST_SUBSETS = 14
_MOST_GIVEN = 6


def find_phases(
    sample: Sample, table: pd.DataFrame, target: Column | None, excusable: Iterable[str]
) -> pd.DataFrame:
    """Each candidate's `phase`, and what it was conditioned on. Only the `excusable` can pass on a subset."""
    options = sample.options
    given = sample.attribute.given
    clear = table["verdict"] == CLEAR
    passes = {PHASE_ONE: dict.fromkeys(table.index[clear], sample.roles.admissible)}
    passes[SUBSET] = _subset_passes(sample.read(excusable), sample.sensitive, given, options)
    if target is not None:
        best = sample.read(table["predictive_value"][clear].nlargest(_MOST_GIVEN).index)
        left = sample.read(name for name in table.index[~clear] if name not in passes[SUBSET])
        passes[PHASE_TWO] = _second_phase_passes(left, target, [*given.columns, *best], options)
    found = {
        name: (phase, ", ".join(known) or "nothing")
        for phase in passes
        for name, known in passes[phase].items()
    }
    return pd.DataFrame(
        [found.get(name, ("", "")) for name in table.index], table.index, ["phase", "given"], str
    )


def _subset_passes(
    columns: Sequence[Column], sensitive: Sequence[Column], given: Conditioning, options: AuditOptions
) -> dict[str, tuple[str, ...]]:
    """The columns that clear given only some admissible ones: none of them, or else as many as will do."""
    admissible = {column.name: column for column in given.columns}
    larger = [names for names in islice(subsets(list(admissible)), 1, _MOST_SUBSETS + 1) if names]
    passes: dict[str, tuple[str, ...]] = {}
    for names in [(), *larger] if admissible else []:
        left = [column for column in columns if column.name not in passes]
        cleared = _cleared(left, sensitive, [admissible[name] for name in names], options)
        passes.update(dict.fromkeys(cleared, names))
    return passes


def _second_phase_passes(
    columns: Sequence[Column], target: Column, known: Sequence[Column], options: AuditOptions
) -> dict[str, tuple[str, ...]]:
    """The columns that tell nothing of the target, given the `known` ones."""
    cleared = _cleared(columns, [target], known, replace(options, min_group_share=0.5))
    return dict.fromkeys(cleared, tuple(column.name for column in known))


def _cleared(
    columns: Sequence[Column], about: Sequence[Column], known: Sequence[Column], options: AuditOptions
) -> list[str]:
    if not columns:
        return []
    given = Conditioning(known, len(columns[0].levels))
    test = CandidateTest(
        Attribute(about, given, options.tolerance, min_group_share=options.min_group_share),
        options.confidence,
    )
    clears = in_parallel(lambda column: test.clears(Candidate(column, given)), columns, options.n_jobs)
    return [column.name for column, is_clear in zip(columns, clears, strict=True) if is_clear]
