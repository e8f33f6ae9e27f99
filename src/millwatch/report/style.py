"""What all plots share: colours, a light frame, and users' text kept as text."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
BLUE, RED, GREEN, PURPLE, AMBER, SKY, BLACK, GREY = COLOURS
INK = "#1c2530"


@contextmanager
def any_script() -> Iterator[None]:
    """Draw without a warning for each letter that Matplotlib's fonts lack."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def font_families() -> list[str]:
    """Matplotlib's own font, then the installed ones that have Chinese."""
    installed = set(font_manager.get_font_names())
    chinese = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "WenQuanYi Zen Hei")
    return ["DejaVu Sans", *(name for name in chinese if name in installed)]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    """Shapes tell series apart in a grey print, and once the colours repeat."""
    return "os^Dv<>PX"[index % 9]


def plain(text: object, longest: int = 32) -> str:
    """Put a user's text on one line, shorten it in the middle, and keep Matplotlib from reading it as a formula."""
    line = " ".join(str(text).split())
    if len(line) > longest:
        line = f"{line[: longest // 2 - 1]}…{line[-(longest // 2) :]}"
    return line.replace("$", r"\$")


def titled(quantity: str, unit: str) -> str:
    return f"{quantity} ({plain(unit)})" if unit else quantity


def level_axis(name: str, unit: str) -> str:
    return titled("Level", unit or "as labelled") if name == "level" else titled(plain(name, 28), unit)


def prepared(ax: Axes | None, *, size: tuple[float, float] = (8, 3.6), grid: str | None = "both") -> Axes:
    """Give `ax`, or the axes of a new pyplot figure, a light frame and a grid along the axis `grid`."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color("#8a939c")
    ax.tick_params(which="both", color="#8a939c")
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis=grid, color="#e4e8ec", linewidth=0.8)  # type: ignore[arg-type]
    return ax


def width_inches(ax: Axes) -> float:
    return ax.bbox.width / ax.figure.dpi


def height_points(ax: Axes) -> float:
    return 72 * ax.bbox.height / ax.figure.dpi


def lanes(ax: Axes | None, names: Sequence[str], scales: Sequence[str], quantity: str) -> Axes:
    """Make axes for traces at the heights 0, -1, -2..., with their names at the left and scales at the right."""
    ax = prepared(ax, size=(8, min(0.9 + 0.5 * len(names), 12)), grid=None)
    side = ax.secondary_yaxis("right")
    side.set_ylabel(quantity)
    step = 1 + len(names) // 50
    for each, labels in (ax, names), (side, scales):
        each.set_yticks(range(0, -len(names), -step), labels[::step], fontsize="small")
        each.spines[["left", "right"]].set_visible(False)
        each.tick_params(axis="y", length=0)
    ax.set_ylim(0.4 - len(names), 0.6)
    return ax


def legend(ax: Axes, handles: Mapping[str, Any]) -> None:
    legend_of(ax, list(handles.values()), [plain(name) for name in handles])


def legend_of(ax: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Put a legend above the axes, where it hides no data, or inside them if it is long or they have a title."""
    width_letters = 11 * width_inches(ax)
    n_columns = len(names) if sum(len(name) + 4 for name in names) <= 1.3 * width_letters else 2
    above = len(names) <= 2 * n_columns and not (ax.get_title() or ax.get_title("left"))
    place: dict[str, Any] = (
        {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": n_columns, "borderaxespad": 0.1}
        if above
        else {"loc": "best"}
    )
    ax.legend(handles, names, frameon=False, fontsize="small", handlelength=1.5, columnspacing=1.4, **place)
