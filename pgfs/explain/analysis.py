"""What every explanation hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pandas as pd

from pgfs.io.files import FilePath
from pgfs.render.marks import save_picture
from pgfs.render.page import Block, Page, Plot, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_ROWS = 50
_SHARES = ("share", "accuracy", "belief", "bought", "step_share", "decision_share")


@dataclass(frozen=True, eq=False)
class Analysis:
    """One view of a policy, as a `frame` and a `plot`. It prints as a table, and a notebook shows both.

    >>> import pgfs
    >>> acquirer = pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs())
    >>> analysis = pgfs.Explainer(acquirer).deciders()
    >>> analysis.frame.index.tolist(), analysis.plot().get_xlabel()
    (['network'], 'share of cases')
    """

    title: str
    caption: str
    """How to read it."""
    frame: pd.DataFrame
    draw: Callable[[pd.DataFrame, "Axes | None"], "Axes"] = field(repr=False)
    describe: Callable[[pd.DataFrame], str] | None = None
    """How it prints, if not as a table."""

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw in these axes, or in a new figure of a fitting size."""
        return self.draw(self.frame, ax)

    def save(self, path: FilePath) -> None:
        """Write the plot as a PNG, SVG or PDF file, as the suffix says."""
        save_picture(self.plot, path)

    def picture(self) -> Plot:
        """The plot, for a page."""
        return Plot(self.plot, self.caption)

    def table(self) -> Table:
        """The frame, for a page."""
        has_names = any(self.frame.index.names)
        return Table(self.frame, formats=dict.fromkeys(_SHARES, "{:.1%}"), index=has_names)

    def __repr__(self) -> str:
        if self.describe is None:
            return Page(self.title, [self.caption, *self._first_rows()]).to_text()
        return f"{Page(self.title, [self.caption]).to_text()}\n\n{self.describe(self.frame)}"

    def _repr_html_(self) -> str:
        return Page(self.title, [self.picture(), *self._first_rows()])._repr_html_()

    def _first_rows(self) -> list[Block]:
        note = f"The first {_SHOWN_ROWS} of {len(self.frame):,} rows." * (len(self.frame) > _SHOWN_ROWS)
        return [replace(self.table(), frame=self.frame.head(_SHOWN_ROWS), caption=note)]
