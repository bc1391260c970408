"""The result of an audit."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgfs._utils.names import Names, listing
from pgfs._utils.options import whole_number
from pgfs.errors import Hint, InputError, InputWarning
from pgfs.fairness.attribute import ALL_GROUPS, SMALL_GROUP
from pgfs.fairness.conditioning import unmodelled_share
from pgfs.fairness.repairs import Repair
from pgfs.fairness.roles import AuditOptions, Roles
from pgfs.fairness.sample import Sample
from pgfs.fairness.scores import upper_bound
from pgfs.fairness.verdicts import CLEAR, LEAK, NO_CLAIM, UNDECIDED
from pgfs.graphs.causal import CausalDAG
from pgfs.io.files import FilePath
from pgfs.tables.frames import as_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pgfs.render.page import Page

_NUMERIC_DEGREES = 5
_NO_MODELS = "No models were compared. That needs a table, a target and details=True."


@dataclass(frozen=True, repr=False, eq=False)
class AuditReport:
    """What an audit found, as frames, text and a page.

    A part that needs a table, a target, a graph or `details=True` is None without one.

    Attributes
    ----------
    roles : Roles
        The `target`, `sensitive`, `admissible` and `candidates` names.
    options : AuditOptions
        The options, such as `tolerance` and `seed`.
    table : DataFrame
        A row for each candidate. `verdict` is clear, leak or undecided, and `reason` says why.
        `points`, with `points_lower` and `points_upper`, is its leak over all groups as a gap in
        percentage points. `cmi`, `lower`, `upper` and `tolerance`, in nats, are from the check that
        decided, which was for `group` and rests on `rows`. There are also `revealing` levels,
        `rows_needed`, `predictive_value`, the weaker pass `phase` with what it was `given`, and the
        `scope` of a candidate that is clear for some groups only.
    fingerprint : str
        A digest of the audited columns, or of the graph if there is no table.
    created : datetime.date
        The day of the audit.
    groups : DataFrame
        Each sensitive group's `rows` and `share`.
    missing : Series
        Each column's number of missing cells.
    by_group : DataFrame
        Each candidate's verdict for each group, or "no claim" where the group is too small.
    joint : DataFrame
        What the clear candidates tell of the groups together.
    pairs : DataFrame
        The pairs that reveal, or may reveal, what neither member does alone.
    repairs : DataFrame
        A row for each candidate that is clear in a coarser `form`, with its number of `bands` and the
        evidence, as in `table`.
    tradeoff : DataFrame
        A row for each of some nested sets: its `features`, those `added`, and those in `repaired` form.
        The held-out `accuracy`, `auc`, `leak` of the decisions in nats and in `points`,
        `odds_difference` and `impact_ratio` each come with a `_lower` and an `_upper` bound.
        `one_class` flags a model that gives 99% of the rows one decision.
    models : DataFrame
        Held-out accuracy, odds difference and information, for each of `feature_sets`.
    outcomes : DataFrame
        The same models, by group.
    classes : tuple of str
        The target's classes. Of two, the later is the positive one.
    majority_rate : float
        The held-out accuracy of always deciding for the commonest class.
    graph : CausalDAG
        The causal graph.
    paths : mapping of str to tuple of str
        The offending path of each candidate that the graph does not clear.
    disagreements : DataFrame
        The candidates that one of table and graph clears, and the other calls a leak.
    gaps : Series
        Given a `Network`, the exact interventional gap of each of `feature_sets`.
    warnings : tuple of InputWarning
        The `cautions`, each with its `message` apart from its `hint`.
    for_commands : bool
        Whether advice names the command line's options in place of Python's.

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
    fingerprint: str
    created: date = field(default_factory=date.today)
    groups: pd.DataFrame | None = None
    missing: pd.Series | None = None
    by_group: pd.DataFrame | None = None
    joint: pd.DataFrame | None = None
    pairs: pd.DataFrame | None = None
    repairs: pd.DataFrame | None = None
    tradeoff: pd.DataFrame | None = None
    models: pd.DataFrame | None = None
    outcomes: pd.DataFrame | None = None
    classes: tuple[str, ...] | None = None
    majority_rate: float | None = None
    graph: CausalDAG | None = None
    paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    disagreements: pd.DataFrame | None = None
    gaps: pd.Series | None = None
    warnings: tuple[InputWarning, ...] = ()
    for_commands: bool = False
    _forms: Mapping[str, Repair] = field(default_factory=dict)

    @property
    def cautions(self) -> tuple[str, ...]:
        """What limited this audit in particular."""
        return tuple(map(self._spell, self.warnings))

    @property
    def selected(self) -> list[str]:
        """The clear candidates, and any whose weaker pass was asked for with `admit`."""
        chosen = self.table["verdict"] == CLEAR
        if self.options.admit:
            chosen |= self.table["phase"].isin(self.options.admit)
        return self.table.index[chosen].tolist()

    @property
    def usable(self) -> list[str]:
        """The admissible columns and the selected ones: what a model may read as they are."""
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

    def transform(self, frame: Any) -> pd.DataFrame:
        """Keep the usable columns of a table, and add the repaired ones in their coarser form.

        A repaired number or date becomes the number of its band, from 0, and a repaired category the label of
        its band. A category that the audit never saw joins the rare ones, or else the commonest.

        Parameters
        ----------
        frame : DataFrame or array
            Rows with those columns. It needs neither the sensitive columns nor the target.

        Returns
        -------
        DataFrame
            What a model may read, with the index of `frame`.

        Raises
        ------
        InputError
            If a column is absent, or a repaired number holds text.
        """
        frame = as_frame(frame)
        names, wanted = Names(frame.columns, "column"), [*self.usable, *self._forms]
        found = frame[list(map(names.name, wanted))].set_axis(wanted, axis=1)
        for name, repair in self._forms.items():
            found[name] = repair.apply(found[name]).array
        return found

    def plot(self, top: int = 40, ax: "Axes | None" = None) -> "Axes":
        """Plot each candidate's leak over all groups, with its bounds, against the tolerance.

        Parameters
        ----------
        top : int, default=40
            The most candidates to show. Past that, the largest of each verdict are.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The plot.

        Raises
        ------
        InputError
            If a graph was audited alone.
        """
        from pgfs.render.audit import plot_effects

        if "cmi" not in self.table:
            raise InputError("An audit of a graph alone has no effect sizes. Use plot_graph.")
        return plot_effects(self.table, self._tolerated_points, top=whole_number(top, "top"), ax=ax)

    def plot_models(self, *, ax: "Axes | None" = None) -> "Axes":
        """Plot the held-out accuracy of `models` against their odds difference.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The plot.

        Raises
        ------
        InputError
            If no models were compared.
        """
        from pgfs.render.audit import plot_models

        if self.models is None:
            raise InputError(_NO_MODELS)
        return plot_models(self.models, ax=ax)

    def plot_tradeoff(self, *, ax: "Axes | None" = None) -> "Axes":
        """Plot the held-out accuracy of each set in `tradeoff` against the leak of its decisions.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The plot.

        Raises
        ------
        InputError
            If no models were compared.
        """
        from pgfs.render.audit import plot_tradeoff

        if self.tradeoff is None:
            raise InputError(_NO_MODELS)
        return plot_tradeoff(self.tradeoff, self._tolerated_points, self.majority_rate, ax=ax)

    def plot_graph(self, feature: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the causal graph, with the offending paths marked.

        Parameters
        ----------
        feature : str, optional
            The one candidate whose path to mark. By default, those of all.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The plot.

        Raises
        ------
        InputError
            If the audit had no graph, or `feature` is no candidate.
        """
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
        """Write the report as one offline page, with its plots.

        Parameters
        ----------
        path : str or Path, optional
            A file to save it in.

        Returns
        -------
        str
            The page.
        """
        return self._page().to_html(path)

    def to_text(self) -> str:
        """Write the report without its plots. `print` shows this.

        Returns
        -------
        str
            The text.
        """
        return self._page().to_text()

    __str__ = to_text

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.counts.items())
        repaired = f"; repaired {listing(self._forms)}" if self._forms else ""
        return f"<AuditReport: {counts}; selected {listing(self.selected) or 'nothing'}{repaired}>"

    def _repr_html_(self) -> str:
        return self._page()._repr_html_()

    @property
    def _tolerated_points(self) -> float:
        return 100 * math.sqrt(2 * self.options.tolerance)

    def _spell(self, advice: InputWarning) -> str:
        if advice.hint and self.for_commands:
            return f"{advice.message} {advice.hint.for_commands()}"
        return str(advice)

    def _page(self) -> "Page":
        from pgfs.fairness.page import page_of

        return page_of(self)


def find_cautions(sample: Sample, *, inferred: bool) -> Iterator[InputWarning]:
    """What kept this audit from clearing features, and what it did not bound.

    `inferred` says that the user did not tell which rows belong together.
    """
    attribute, options = sample.attribute, sample.options
    if attribute.n_rows < len(sample.frame):
        yield InputWarning(
            f"The {len(sample.frame):,} rows {'seem to ' * inferred}describe only {attribute.n_rows:,} "
            "people or other units. Repeated rows are not independent evidence, so this audit and its models "
            "use one row of each, drawn at random.",
            Hint("If that count is wrong, give {groups} a column of IDs.") if inferred else None,
        )
    if attribute.obstacle:
        yield InputWarning(f"Nothing can be cleared: {attribute.obstacle}.")
    checks = zip(attribute.checks, attribute.limits, strict=True)
    short = [
        check
        for check, limit in checks
        if check.in_full
        and upper_bound(0, _NUMERIC_DEGREES * len(check.contrasts), options.confidence) >= limit
    ]
    if attribute.checks[0] in short:
        yield InputWarning(f"{attribute.n_rows:,} rows are too few to clear even a safe numeric feature.")
    shares = attribute.table()["share"]
    if rare := [check for check in short if check.group != ALL_GROUPS]:
        sizes = ", ".join(f"{check.group!r} ({check.rows:,})" for check in rare)
        hint = Hint("Gather more rows of them, or merge groups.")
        # Exempting a group gives up its protection, which is no advice to give about hundreds of people.
        if (largest := max(check.rows for check in rare)) < SMALL_GROUP and len(rare) == len(short):
            hint = Hint(
                "Gather more, merge groups, or set {min_group_share} to go on without that assurance.",
                min_group_share=math.floor(1000 * largest / attribute.n_rows + 1) / 1000,
            )
        yield InputWarning(f"There are too few rows of {sizes} to clear a numeric feature for them.", hint)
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


def describe_scopes(by_group: pd.DataFrame, groups: pd.DataFrame) -> pd.Series:
    """In words, whom each candidate is cleared for, if that is some groups and not all."""

    def scope(verdicts: np.ndarray) -> str:
        if not 0 < (verdicts == CLEAR).sum() < len(verdicts):
            return ""
        share = groups["share"][verdicts == CLEAR].sum()
        rest = (
            f"{words} for {listing(groups.index[verdicts == verdict])}"
            for verdict, words in ((LEAK, "a leak"), (NO_CLAIM, "no claim"))
            if verdict in verdicts
        )
        return f"cleared for the groups that hold {min(share, 0.99):.0%} of rows, and {', and '.join(rest)}"

    return pd.Series(map(scope, by_group.to_numpy()), by_group.index, str)
