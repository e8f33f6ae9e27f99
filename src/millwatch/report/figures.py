"""A page's figures as SVG: as they were drawn, and laid out again for a phone."""

import copy
import io
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from millwatch.report.style import any_script, legend_of

# In the 366 px that a phone of 390 px leaves, text of 10 pt is then 12 px high.
_PHONE_INCHES = 4.2
_LEAST_AXES_SHARE = 0.4


class Drawn(NamedTuple):
    wide: Markup
    width_inches: float
    narrow: Markup | None
    """None where the figure is narrow already, or cannot be made so. A phone then scrolls the wide one."""


def drawn(figure: Figure) -> Drawn:
    width = figure.get_figwidth()
    return Drawn(_svg(figure), width, _for_a_phone(figure) if width > _PHONE_INCHES else None)


def _svg(figure: Figure) -> Markup:
    """Render a figure with its text as text, so that the browser's fonts show any script. Matplotlib escapes it."""
    file = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.image_inline": True}), any_script():
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(file, format="svg", dpi=150, metadata=metadata)
    text = file.getvalue()
    return Markup(text[text.index("<svg") :])


def _for_a_phone(wide: Figure) -> Markup | None:
    figure = copy.deepcopy(wide)
    panels = [ax for ax in figure.axes if ax.get_subplotspec()]
    figure.set_layout_engine("constrained")
    figure.set_size_inches(_PHONE_INCHES, wide.get_figheight() * _stack(figure, panels))
    with warnings.catch_warnings(), any_script():
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        for ax in panels:
            _narrow(ax)
        svg = _svg(figure)
        return svg if all(map(_is_legible, panels)) else None


def _stack(figure: Figure, panels: Sequence[Axes]) -> int:
    """Put the panels of one grid under each other. Returns how many had stood side by side."""
    places = {ax: place for ax in panels if (place := ax.get_subplotspec())}
    grids = {place.get_gridspec() for place in places.values()}
    if len(grids) != 1 or (grid := grids.pop()).ncols == 1:
        return 1
    # Where titles head the columns, each column stays together.
    if all(
        bool(ax.get_title() or ax.get_title("left")) == place.is_first_row() for ax, place in places.items()
    ):
        panels = sorted(panels, key=lambda ax: places[ax].colspan[0])
    ratios = np.asarray(grid.get_height_ratios())
    column = figure.add_gridspec(len(panels), height_ratios=[ratios[places[ax].rowspan[0]] for ax in panels])
    for row, ax in enumerate(panels):
        ax.set_subplotspec(column[row])
        ax.tick_params(labelleft=True, labelbottom=True)  # A shared axis had them only at the grid's edge.
    return grid.ncols


def _narrow(ax: Axes) -> None:
    """Wrap the titles, and give the legend as many columns as now fit."""
    for child in ax.get_children():
        if isinstance(child, Text) and child not in ax.texts:
            child.set_wrap(True)
    # A polar plot keeps its legend, which stands under it.
    if ax.name != "polar" and (old := ax.get_legend()) and old.get_window_extent().width > ax.bbox.width:
        legend_of(ax, old.legend_handles, [text.get_text() for text in old.get_texts()])


def _is_legible(ax: Axes) -> bool:
    """Say whether the labels leave enough space for the data, and do not overlap each other."""
    labels = [label for label in ax.get_xticklabels() if label.get_text() and not label.get_rotation()]
    boxes = [label.get_window_extent() for label in labels]
    is_crowded = any(left.overlaps(right) for left, right in pairwise(boxes))
    return ax.get_position(original=True).width >= _LEAST_AXES_SHARE and not is_crowded
