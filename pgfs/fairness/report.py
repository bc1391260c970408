"""The result of an audit."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

import pandas as pd

from pgfs._utils.names import Names, listing
from pgfs._utils.options import whole_number
from pgfs.errors import Hint, InputError, InputWarning
from pgfs.fairness.attribute import Attribute
from pgfs.fairness.conditioning import unmodelled_share
from pgfs.fairness.roles import AuditOptions, Roles
from pgfs.fairness.scores import upper_bound
from pgfs.fairness.verdicts import CLEAR, LEAK, UNDECIDED
from pgfs.graphs.causal import CausalDAG
from pgfs.io.files import FilePath

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pgfs.render.page import Page

_NUMERIC_DEGREES = 5


@dataclass(frozen=True, repr=False, eq=False)
class AuditReport:
    """Frames, text and a page. A part that needs a table, a target or a graph is None without one.

    Examples
    --------
    >>> from pgfs import CausalDAG, audit
    >>> report = audit(CausalDAG([("S", "A"), ("A", "X"), ("S", "Z")]), sensitive="S", admissible="A")
    >>> report
    <AuditReport: 1 clear, 1 leak, 0 undecided; selected 'X'>
    >>> report.usable, report.table["path"]["Z"]
    (['A', 'X'], 'S → Z')
    """

    roles: Roles
    options: AuditOptions
    table: pd.DataFrame
    """A row for each candidate, with its `verdict`."""
    groups: pd.DataFrame | None = None
    """Each group's rows and share."""
    missing: pd.Series | None = None
    """Each column's number of missing cells."""
    joint: pd.DataFrame | None = None
    """What the clear candidates tell of the groups together."""
    pairs: pd.DataFrame | None = None
    """The pairs that reveal, or may reveal, what neither member does alone."""
    models: pd.DataFrame | None = None
    """Held-out accuracy, odds difference and information, for each of `feature_sets`."""
    outcomes: pd.DataFrame | None = None
    """The same models, by group."""
    graph: CausalDAG | None = None
    paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The offending path of each candidate that the graph does not clear."""
    disagreements: pd.DataFrame | None = None
    """The candidates that one of table and graph clears, and the other calls a leak."""
    gaps: pd.Series | None = None
    """Given a `Network`, the exact interventional gap of each of `feature_sets`."""
    warnings: tuple[InputWarning, ...] = ()
    """The `cautions`, each with its `message` apart from its `hint`."""
    for_commands: bool = False
    """Whether advice names the command line's options in place of Python's."""

    @property
    def cautions(self) -> tuple[str, ...]:
        """What limited this audit in particular."""
        return tuple(
            f"{each.message} {each.hint.for_commands()}" if each.hint and self.for_commands else str(each)
            for each in self.warnings
        )

    @property
    def selected(self) -> list[str]:
        """The clear candidates, and any whose weaker pass was asked for with `admit`."""
        chosen = self.table["verdict"] == CLEAR
        if self.options.admit:
            chosen |= self.table["phase"].isin(self.options.admit)
        return self.table.index[chosen].tolist()

    @property
    def usable(self) -> list[str]:
        """The admissible columns and the selected ones: what a model may read."""
        return [*self.roles.admissible, *self.selected]

    @property
    def counts(self) -> dict[str, int]:
        """How many candidates got each verdict."""
        return {
            verdict: int((self.table["verdict"] == verdict).sum()) for verdict in (CLEAR, LEAK, UNDECIDED)
        }

    @property
    def feature_sets(self) -> dict[str, list[str]]:
        """The features of the models that are compared. None reads a sensitive column."""
        admissible = list(self.roles.admissible)
        return {
            "admissible": admissible,
            "selected": self.usable,
            "everything": [*admissible, *self.table.index],
        }

    def plot(self, top: int = 40, ax: "Axes | None" = None) -> "Axes":
        """The bounds of the candidates against the tolerance. Past `top`, the largest of each verdict."""
        from pgfs.render.audit import plot_effects

        if "cmi" not in self.table:
            raise InputError("An audit of a graph alone has no effect sizes. Use plot_graph.")
        return plot_effects(self.table, top=whole_number(top, "top"), ax=ax)

    def plot_models(self, *, ax: "Axes | None" = None) -> "Axes":
        """Held-out accuracy against odds difference."""
        from pgfs.render.audit import plot_models

        if self.models is None:
            raise InputError("No models were compared. That needs a table, a target and details=True.")
        return plot_models(self.models, ax=ax)

    def plot_graph(self, feature: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """The causal graph, with the offending path of one candidate marked, or those of all."""
        from pgfs.render.audit import ROLE_COLORS

        if (dag := self.graph) is None:
            raise InputError("This audit had no graph.")
        names = list(self.table.index)
        wanted = names if feature is None else [names[Names(names, "candidate").index(feature)]]
        roles = dict(self.table["verdict"].items())
        roles |= dict.fromkeys(self.roles.admissible, "admissible") | dict.fromkeys(
            self.roles.sensitive, "sensitive"
        )
        places = {dag.names.find(name): role for name, role in roles.items()}
        colors = {
            dag.variables[place]: ROLE_COLORS[role] for place, role in places.items() if place is not None
        }
        marked = [edge for name in wanted for edge in pairwise(self.paths.get(name, ()))]
        return dag.plot(ax=ax, colors=colors, marked=marked)

    def to_html(self, path: FilePath | None = None) -> str:
        """One offline page with plots, which is also written to `path` if there is one."""
        return self._page().to_html(path)

    def to_text(self) -> str:
        """The page without its plots. `print` shows this."""
        return self._page().to_text()

    __str__ = to_text

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.counts.items())
        return f"<AuditReport: {counts}; selected {listing(self.selected) or 'nothing'}>"

    def _repr_html_(self) -> str:
        return self._page()._repr_html_()

    def _page(self) -> "Page":
        from pgfs.fairness.page import page_of

        return page_of(self)


def find_cautions(attribute: Attribute, options: AuditOptions) -> Iterator[InputWarning]:
    """What kept this audit from clearing features, and what it did not bound."""
    if attribute.obstacle:
        yield InputWarning(f"Nothing can be cleared: {attribute.obstacle}.")
    checks = zip(attribute.checks, attribute.limits, strict=True)
    short = [
        check.group
        for check, limit in checks
        if check.in_full
        and upper_bound(0, _NUMERIC_DEGREES * len(check.contrasts), options.confidence) >= limit
    ]
    if attribute.checks[0].group in short:
        yield InputWarning(f"{attribute.n_rows:,} rows are too few to clear even a safe numeric feature.")
    shares = attribute.table()["share"]
    if rare := [group for group in short if group != attribute.checks[0].group]:
        enough = math.floor(1000 * shares.reindex(rare).fillna(0).max() + 1) / 1000
        yield InputWarning(
            f"There are too few rows of {listing(rare)} to clear a numeric feature for them.",
            Hint(
                "Gather more, merge groups, or set {min_group_share} to go on without that assurance.",
                min_group_share=enough,
            ),
        )
    if len(shares) > 2 and len(tiny := shares.index[shares < options.min_group_share]):
        yield InputWarning(
            f"For groups with under {options.min_group_share:.1%} of the rows, “clear” means only that no "
            f"difference was seen, and that the tolerance for all groups is met: {listing(tiny)}."
        )
    for column in attribute.given.columns:
        if (share := unmodelled_share(column)) > 0.05:
            yield InputWarning(
                f"{share:.0%} of the rows have a level of {column.name!r} too rare to compare within. They "
                "were pooled, so a feature that merely follows that column may be called a leak."
            )
