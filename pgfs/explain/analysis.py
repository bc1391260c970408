"""What every explanation hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pandas as pd

from pgfs.io.files import FilePath
from pgfs.render.page import Block, Page, Plot, Table
from pgfs.render.style import save_picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_ROWS = 50
_SHARES = ("share", "accuracy", "belief", "bought", "step_share", "decision_share")


@dataclass(frozen=True, eq=False)
class Analysis:
    """One view of a policy, as a `frame` and a `plot`.

    It prints as a table, and a notebook shows both.

    Attributes
    ----------
    title : str
        What it shows.
    caption : str
        What it says, in a plain sentence.
    key : str
        How to read its plot.
    frame : DataFrame
        Its figures.

    Examples
    --------
    >>> import pgfs
    >>> acquirer = pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs())
    >>> analysis = pgfs.Explainer(acquirer).deciders()
    >>> analysis.frame.index.tolist(), analysis.plot().get_xlabel()
    (['network'], 'share of cases')
    """

    title: str
    caption: str
    key: str
    frame: pd.DataFrame
    _draw: Callable[[pd.DataFrame, "Axes | None"], "Axes"] = field(repr=False)
    _outline: Sequence[tuple[int, str]] = ()
    """Lines with their depths, if it reads better so than as a table."""

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the view.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, in a new figure of a fitting size.

        Returns
        -------
        Axes
            The axes drawn in.
        """
        return self._draw(self.frame, ax)

    def save(self, path: FilePath) -> None:
        """Write the plot to a file.

        Parameters
        ----------
        path : str or Path
            Its suffix gives the format: `.png`, `.svg` or `.pdf`.

        Raises
        ------
        FormatError
            If the suffix is none of those.
        """
        save_picture(self.plot, path)

    def picture(self) -> Plot:
        """Wrap the plot for a page.

        Returns
        -------
        Plot
            The plot with its caption.
        """
        return Plot(self.plot, self.caption, key=self.key, outline=self._outline)

    def table(self) -> Table:
        """Wrap the frame for a page.

        Returns
        -------
        Table
            The frame, with its shares in per cent.
        """
        has_names = any(self.frame.index.names)
        return Table(self.frame, formats=dict.fromkeys(_SHARES, "{:.1%}"), index=has_names)

    def __repr__(self) -> str:
        if not self._outline:
            return Page(self.title, [self.caption, *self._first_rows()]).to_text()
        lines = ("|  " * depth + line for depth, line in self._outline)
        return "\n".join([Page(self.title, [self.caption]).to_text(), "", *lines])

    def _repr_html_(self) -> str:
        return Page(self.title, [self.picture(), *self._first_rows()])._repr_html_()

    def _first_rows(self) -> list[Block]:
        note = f"The first {_SHOWN_ROWS} of {len(self.frame):,} rows." * (len(self.frame) > _SHOWN_ROWS)
        return [replace(self.table(), frame=self.frame.head(_SHOWN_ROWS), caption=note)]
