"""A report as one HTML file, with its figures inside, no scripts, and nothing to fetch."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import jinja2
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len

from millwatch import __version__
from millwatch.atomic import replacing
from millwatch.errors import MillwatchError
from millwatch.report.figures import drawn

Format = str | Callable[[Any], str]
Tone = Literal["plain", "good", "warn", "bad"]

_WIDTH_INCHES = 9.0


class Tile(NamedTuple):
    """A headline figure, shown large under the verdict."""

    name: str
    value: str
    note: str = ""


@dataclass
class Section:
    """A heading with text, tables and figures under it, in the order added. All text is escaped.

    `Page.section` makes one. Every method but `axes` returns the section, so calls can be chained.
    """

    heading: str
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def text(self, paragraph: str) -> Self:
        """Add a paragraph."""
        return self._add("text", text=paragraph)

    def bullets(self, points: Iterable[str]) -> Self:
        """Add a list with a bullet for each point."""
        return self._add("bullets", points=list(points))

    def table(
        self,
        frame: pd.DataFrame,
        caption: str = "",
        *,
        formats: Mapping[str, Format] | None = None,
        index: bool | None = None,
        max_rows: int = 100,
        tones: Mapping[str, Mapping[str, Tone]] | None = None,
    ) -> Self:
        """Add a data frame as a table. NaN is shown as a dash.

        Parameters
        ----------
        formats
            For some columns, a template such as `"{:.1f} %"`, or a function that turns a value into text.
        index
            Whether to show the index. By default it is shown, unless it only numbers the rows.
        max_rows
            The most rows to show. If there are more, the caption says so.
        tones
            For some columns, the values that should stand out, as in `{"verdict": {"held": "good"}}`.
        """
        if index is None:
            index = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
        if len(frame) > max_rows:
            caption = f"{caption} The first {max_rows} of {len(frame):,} rows are shown.".strip()
        frame = frame.head(max_rows)
        columns = [
            ("" if n is None else n, frame.index.get_level_values(i)) for i, n in enumerate(frame.index.names)
        ]
        columns = [*(columns if index else []), *frame.items()]
        cells = [[_cell(value, (formats or {}).get(name)) for value in values] for name, values in columns]
        return self._add(
            "table",
            caption=caption,
            names=[" ".join(map(str, name)) if isinstance(name, tuple) else name for name, _ in columns],
            numeric=[pd.api.types.is_numeric_dtype(values) for _, values in columns],
            tones=[(tones or {}).get(name, {}) for name, _ in columns],
            letters=list(map(_letters_wide, (name for name, _ in columns), cells)),
            rows=list(zip(*cells, strict=True)),
        )

    def figure(self, drawing: Figure | Axes, caption: str = "") -> Self:
        """Add a finished Matplotlib figure, or the figure of some axes. A pyplot figure is closed."""
        figure = drawing if isinstance(drawing, Figure) else drawing.get_figure(root=True)
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(figure)
        return self._add("figure", figure=figure, caption=caption)

    def axes(
        self, caption: str = "", *, height: float = 3.4, width: float = _WIDTH_INCHES, **subplots: Any
    ) -> Any:
        """Add a new figure, sized in inches, and return its axes to draw on, as from `Figure.subplots`."""
        figure = Figure(figsize=(width, height), layout="constrained")
        self.figure(figure, caption)
        return figure.subplots(**subplots)

    def _add(self, kind: str, **content: Any) -> Self:
        self.blocks.append({"kind": kind, **content})
        return self


@dataclass
class Page:
    """A report with a title, a verdict and sections, which is written as one self-contained HTML file.

    See Also
    --------
    evaluation_report, prediction_report

    Examples
    --------
    >>> page = Page("Trial <1>", "The method held.")
    >>> _ = page.section("Scores").text("On held-out runs.").table(pd.DataFrame({"accuracy": [0.95]}))
    >>> "Trial &lt;1&gt;" in page.html()
    True
    """

    title: str
    verdict: str = ""
    """The answer, in a sentence or two."""
    points: list[tuple[str, str | list[str]]] = field(default_factory=list, kw_only=True)
    """The rest of the verdict: pairs of a short heading and a paragraph or a list."""
    tiles: list[Tile] = field(default_factory=list, kw_only=True)
    tone: Tone = field(default="plain", kw_only=True)
    terms: dict[str, str] = field(default_factory=dict, kw_only=True)
    """Words and abbreviations that the page uses, each with its meaning. They stand under the verdict."""
    subtitle: str = field(default="", kw_only=True)
    simulated: bool = field(default=False, kw_only=True)
    """Whether to say, above all else, that the data is simulated."""
    sections: list[Section] = field(default_factory=list, init=False, repr=False)

    def section(self, heading: str) -> Section:
        """Add a section at the end, and return it to be filled."""
        self.sections.append(Section(heading))
        return self.sections[-1]

    def html(self) -> str:
        """Return the whole page as HTML."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("millwatch.report", "templates"),
            autoescape=True,
            finalize=_units_kept_on_line,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        written = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %z")
        return environment.get_template("page.html").render(
            page=self, drawn=drawn, version=__version__, written=written
        )

    def write(self, path: str | os.PathLike[str]) -> Path:
        """Write the page to a file whose name ends in .html, and return its path.

        An existing file is replaced only once the new one is complete.
        """
        check_report_name(path)
        content = self.html().encode("utf-8", "replace")
        with replacing(path) as file:
            file.write(content)
        return Path(path)


def check_report_name(path: str | os.PathLike[str]) -> None:
    """Refuse a name that does not end in .html, so that no recording, table or model is overwritten."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise MillwatchError(f"{path}: a report's name must end in .html.")


def _cell(value: Any, form: Format | None) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if form is not None:
        return form(value) if callable(form) else form.format(value)
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.4g}"
    return str(value)


def _letters_wide(name: object, cells: list[str]) -> int:
    """Estimate a column's width in letters, with its heading wrapped and its cells on one line each."""
    return max(map(cell_len, [*str(name).split(), *cells, ""]))


def _units_kept_on_line(value: object) -> object:
    """Join each figure in plain text to its unit, so that no line of the page breaks between the two."""
    return re.sub(r"(?<=\d) (?=%|(?:s|min|h)\b)", "\u00a0", value) if type(value) is str else value
