"""HTML pages: one of text, frames and figures, and the questionnaire. Whatever is put in them stays text."""

import json
import textwrap
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from html import escape
from importlib.resources import files
from io import BytesIO
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from pgfs.io.files import FilePath, write_atomically
from pgfs.render.style import new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TEMPLATES = Environment(
    loader=PackageLoader("pgfs.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_CONTROL_CHARACTERS = bytes(set(range(32)) - set(b"\t\n\r"))  # XML cannot hold them
_TEXT_WIDTH = 100


def show(value: Any) -> str:
    """A cell as text: nothing if it is missing, and a number to three significant digits.

    >>> show(0.001234), show(48842.0), show(None), show(True)
    ('0.00123', '48,842', '', 'yes')
    """
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    if isinstance(value, Integral) or 1000 <= abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number:.6f}" if 1e-6 <= abs(number) < 1e-4 else f"{number:.3g}"


@dataclass(frozen=True)
class Table:
    """A frame with its index.

    `formats` has a format string for any column. `tones` shows some values as badges: it maps each to
    "good", "bad" or "unsure". `bars` names the columns whose shares are drawn as well, and `numbers`
    those of text that are set like numbers.
    """

    frame: pd.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    tones: Mapping[str, str] = field(default_factory=dict)
    index: bool = True
    bars: Sequence[str] = ()
    numbers: Sequence[str] = ()
    kind = "table"

    @property
    def columns(self) -> list[tuple[str, bool, list[str]]]:
        """Each column's heading, whether it holds numbers, and its cells."""
        columns = []
        for level, name in enumerate(self.frame.index.names if self.index else ()):
            columns.append(
                (str(name or ""), False, [str(label) for label in self.frame.index.get_level_values(level)])
            )
        for name, cells in self.frame.items():
            spell = self.formats[str(name)].format if str(name) in self.formats else show
            shown = [show(cell) and spell(cell) for cell in cells.tolist()]
            is_numeric = cells.dtype.kind in "iuf" or name in self.numbers
            columns.append((str(name).replace("_", " "), is_numeric, shown))
        return columns


@dataclass(frozen=True)
class Plot:
    """What `draw` puts on the axes of a new figure. The caption also describes it to those who cannot see it.

    With no `size` in inches, the figure takes the size that `draw` asks of `pgfs.render.style.axes`.
    The `key` says how to read the marks. An `outline` of indented lines replaces the picture on a phone.
    """

    draw: Callable[["Axes"], object]
    caption: str
    size: tuple[float, float] | None = None
    key: str = ""
    outline: Sequence[tuple[int, str]] = ()
    kind = "plot"

    def picture(self) -> tuple[str, float]:
        """The picture as a data address, and its width in inches. It is drawn without touching pyplot."""
        from matplotlib import rc_context

        figure, picture = new_figure(self.size), BytesIO()
        # Text is left for the browser to set, since it has fonts for every script.
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pgfs"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            self.draw(figure.subplots())
            figure.savefig(
                picture, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
            )
        drawing = picture.getvalue().translate(None, _CONTROL_CHARACTERS)
        return f"data:image/svg+xml;base64,{b64encode(drawing).decode()}", figure.get_figwidth()


@dataclass(frozen=True)
class Facts:
    """Labelled values: a list, or a row of large `tiles`."""

    values: Mapping[str, Any]
    tiles: bool = False
    kind = "facts"


@dataclass(frozen=True)
class Notes:
    """Points that must not be missed."""

    points: Sequence[str]
    kind = "notes"


Block = str | Table | Plot | Facts | Notes
"""A string is a paragraph."""


@dataclass(frozen=True)
class Page:
    """A title, some opening blocks, and the blocks under each heading. Empty sections are left out.

    >>> page = Page("Prices", sections={"Tests": ["<b> stays text", Table(pd.DataFrame({"price": [2.5]}))]})
    >>> "&lt;b&gt; stays text" in page.to_html()
    True
    """

    title: str
    opening: Sequence[Block] = ()
    sections: Mapping[str, Sequence[Block]] = field(default_factory=dict)

    def to_html(self, path: FilePath | None = None) -> str:
        """The whole document, which is also written to `path` if there is one."""
        html = self._render("page.html")
        if path is not None:
            write_atomically(path, [html.encode(errors="replace")])
        return html

    def to_text(self) -> str:
        """The same without its plots, for a terminal."""
        lines = [self.title, "=" * len(self.title), *_text_of(self.opening)]
        for heading, blocks in self.sections.items():
            if text := list(_text_of(blocks)):
                lines += ["", heading, "-" * len(heading), *text[1:]]
        # A control character in a name could move a terminal's cursor.
        return "\n".join("".join(c if c.isprintable() else " " for c in line).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        """For a notebook: the content alone, with styles that reach nothing outside it."""
        return self._render("content.html")

    def _render(self, template: str) -> str:
        sections = {heading: blocks for heading, blocks in self.sections.items() if blocks}
        return TEMPLATES.get_template(template).render(
            title=self.title, opening=self.opening, sections=sections, show=show, zip=zip
        )


def questionnaire_page(title: str, content: dict[str, Any], note: str) -> str:
    """A page that may run its own script and nothing else. If it names a `model`, it may ask its server."""
    script = files("pgfs.render").joinpath("templates/questionnaire.js").read_text("utf-8")
    return TEMPLATES.get_template("questionnaire.html").render(
        title=title,
        content=content,
        note=note,
        is_served="model" in content,
        key=sha256(json.dumps(content).encode()).hexdigest()[:16],  # a kept case belongs to this very policy
        script=script,
        digest=b64encode(sha256(script.encode()).digest()).decode(),
    )


def embedded_page(html: str) -> str:
    """A whole page inside a notebook, walled off from it."""
    style, rights = "width: 100%; height: 36rem; border: 0", "allow-scripts allow-forms allow-modals"
    return f'<iframe sandbox="{rights}" style="{style}" srcdoc="{escape(html)}"></iframe>'


def _text_of(blocks: Sequence[Block]) -> Iterator[str]:
    for block in blocks:
        lines: list[str] = []
        if isinstance(block, str):
            lines = textwrap.wrap(block, _TEXT_WIDTH)
        elif isinstance(block, Table):
            columns = [_aligned([heading, *cells], numeric) for heading, numeric, cells in block.columns]
            lines = [*map("  ".join, zip(*columns, strict=True)), *textwrap.wrap(block.caption, _TEXT_WIDTH)]
        elif not isinstance(block, Plot):
            points = (
                block.points
                if isinstance(block, Notes)
                else [f"{label}: {show(value)}" for label, value in block.values.items()]
            )
            for point in points:
                lines += textwrap.wrap(point, _TEXT_WIDTH, initial_indent="- ", subsequent_indent="  ")
        yield from ["", *lines] if lines else []


def _aligned(cells: list[str], right: bool) -> list[str]:
    width = max(map(len, cells))
    return [cell.rjust(width) if right else cell.ljust(width) for cell in cells]
