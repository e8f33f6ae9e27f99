"""The report of a mill's turns: the polar plot of vibration against angle, and trends."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.projections.polar import PolarAxes
from scipy.stats import circmean

from millwatch.recordings import find_inputs
from millwatch.report.origin import is_simulated, name_of
from millwatch.report.page import Page, Tile
from millwatch.report.style import BLUE, GREEN, GREY, INK, RED, legend, prepared
from millwatch.rotation import Rotation
from millwatch.rotation.angles import difference_deg
from millwatch.rotation.marks import Reference
from millwatch.wording import UNKNOWN, counted, number, time_unit

_ANGLES = {"toe": BLUE, "shoulder": GREEN, "impact": RED}
_MOST_POINTS = 600
# From one strike in every other turn, the page warns that the balls are thrown too far.
_OFTEN = 0.5
_ZERO = {
    Reference.TACHO: "Angles run from the tacho's mark, in the direction of rotation, plus any offset.",
    Reference.GRAVITY: "Angles run from where the sensor feels gravity most, which is the top for a sensor that points "
    "outward, in the direction of rotation, plus any offset.",
    Reference.SOUND: "The turn comes from the sound alone, so the plot starts at the loudest moment of each turn, and "
    "there is no absolute angle.",
}


def rotation_report(measured: Rotation, source: Any = None) -> Page:
    """Make the page that `millwatch rotation --report` writes. Add sections if you wish, and then call its `write`.

    `measured` is the result of `millwatch.rotation.measure_rotation`, and `source` is the recording or the path
    that it was given, which names the page.
    """
    rows = measured.to_frame()
    angles = {name: _mean_angle(rows[f"{name}_deg"]) for name in _ANGLES}
    n_strikes = rows["liner_impacts"].mean()
    critical = (
        f"{rows['critical_speed_pct'].mean():.1f} % of critical" if "critical_speed_pct" in rows else ""
    )
    page = Page(
        "The mill's turns and charge",
        _verdict(rows["rpm"].mean(), angles, n_strikes),
        tone="warn" if n_strikes >= _OFTEN else "plain",
        subtitle=f"{counted(len(rows), 'turn')} in {name_of([source]) or 'the recording'}",
        simulated=is_simulated([source], find_inputs),
        tiles=[
            Tile("Speed", f"{rows['rpm'].mean():.2f} rpm", critical),
            *(_angle_tile(name, angles[name], rows[f"{name}_deg"]) for name in ("toe", "shoulder")),
            Tile("Liner impacts", number(n_strikes), "a turn"),
        ],
    )
    if measured.failures:
        page.points.append(("No turn was found in", measured.failures[:10]))
    page.points.append(
        ("Method", "No real mill has been measured with this method. Check the angles against a crash stop.")
    )
    polar = page.section("Vibration against angle").axes(
        f"The distance from the centre is the mean amplitude, with a ripple from the lifter bars. A strike is drawn "
        f"where the sensor was, the farther out the stronger. {_ZERO[measured.reference]}",
        height=5.2,
        width=6.0,
        subplot_kw={"projection": "polar"},
    )
    plot_polar(measured, polar)
    trends = page.section("Trends")
    shown = [name for name in _ANGLES if not math.isnan(angles[name])]
    axes = trends.axes(
        "A dot is one turn, or the mean of several.",
        height=4.4 + 2 * bool(shown),
        nrows=2 + bool(shown),
        sharex=True,
    )
    _plot_trends(rows, {name: angles[name] for name in shown}, list(axes))
    return page


def plot_polar(measured: Rotation, ax: PolarAxes | None = None) -> PolarAxes:
    """Draw the mean vibration against the angle, with the toe, the shoulder and each liner strike.

    `measured` is the result of `millwatch.rotation.measure_rotation`. The mill is drawn turning clockwise.
    """
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6, 5.2), layout="constrained", subplot_kw={"projection": "polar"})[1]  # type: ignore[assignment]
    assert ax is not None
    ax.set_theta_zero_location("N")
    ax.set_theta_direction(-1)
    order = np.argsort(measured.angles_deg)[[*range(len(measured.angles_deg)), 0]]
    around, amplitude = np.unwrap(np.radians(measured.angles_deg[order])), measured.amplitude[order]
    top = 1.15 * max(amplitude.max(), 1)
    ax.fill(around, amplitude, color=GREY, alpha=0.3, linewidth=0)
    handles = {"vibration": ax.plot(around, amplitude, color=INK, linewidth=1.2)[0]}
    if len(strikes := measured.strikes[np.argsort(-measured.strikes[:, 1])[:_MOST_POINTS]]):
        shares = (strikes[:, 1] - strikes[:, 1].min()) / max(np.ptp(strikes[:, 1]), 1)
        radii = top * (0.7 + 0.27 * shares)
        handles["liner strikes"] = ax.scatter(  # type: ignore[assignment]
            np.radians(strikes[:, 0]), radii, 4 + 40 * shares**2, RED, alpha=0.5, linewidths=0
        )
    for (name, colour), style in zip(_ANGLES.items(), ("-", "--", ":"), strict=True):
        if not math.isnan(angle := _mean_angle(measured.columns[f"{name}_deg"])):
            line = ax.plot(np.radians([angle, angle]), [0, top], style, color=colour, linewidth=2)[0]
            handles[f"{name} {angle:.0f}°"] = line
    ax.set_ylim(0, top)
    ax.set_thetagrids(range(0, 360, 30))
    ax.set_yticklabels([])
    ax.grid(color="#e4e8ec")
    ax.spines["polar"].set_color("#8a939c")
    ax.legend(
        handles.values(), handles, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=2
    )
    return ax


def _verdict(rpm: float, angles: dict[str, float], n_strikes: float) -> str:
    text = f"The mill turned at {rpm:.2f} rpm"
    text += "." if math.isnan(angles["toe"]) else f", with the toe of its charge at {angles['toe']:.0f}°."
    if not n_strikes >= _OFTEN:
        return (
            text
            if math.isnan(n_strikes)
            else f"{text} The sensor heard {'few' if n_strikes else 'no'} strikes on bare liner."
        )
    short = float(difference_deg(angles["toe"], angles["impact"]))
    where = f", {short:.0f}° short of the toe" if short >= 1 else ""
    return (
        f"{text} Strikes on bare liner: {number(n_strikes)} a turn{where}. A slower or fuller mill has fewer."
    )


def _mean_angle(angles_deg: Any) -> float:
    known = np.asarray(angles_deg)[~np.isnan(angles_deg)]
    return float(circmean(known, 360)) if len(known) else math.nan


def _angle_tile(name: str, mean_deg: float, angles_deg: pd.Series) -> Tile:
    if math.isnan(mean_deg):
        return Tile(name.capitalize(), UNKNOWN, "not measured")
    spread = np.nanstd(difference_deg(angles_deg.to_numpy(), mean_deg))
    return Tile(name.capitalize(), f"{mean_deg:.1f}°", f"± {spread:.1f}° from turn to turn")


def _plot_trends(rows: pd.DataFrame, angles: dict[str, float], axes: list[Axes]) -> None:
    # Each angle is drawn near its own mean, so that one that wavers about 0° does not jump to 360°.
    values = {
        name: mean + difference_deg(rows[f"{name}_deg"].to_numpy(), mean) for name, mean in angles.items()
    }
    x, title = _time_axis(rows)
    table = pd.DataFrame(
        {"x": x, "rpm": rows["rpm"], "strikes": rows["liner_impacts"], **values}
    ).sort_values("x")
    table = table.groupby(np.arange(len(table)) * _MOST_POINTS // max(len(table), _MOST_POINTS)).mean()
    speed, *charge, strikes = (prepared(ax) for ax in axes)
    speed.plot(table["x"], table["rpm"], ".", color=INK)
    speed.set_ylabel("Speed (rpm)")
    speed.set_ylim(0.97 * table["rpm"].min(), 1.03 * table["rpm"].max())
    for ax in charge:
        marks = zip(angles, "o^x", strict=False)
        legend(
            ax,
            {name: ax.plot(table["x"], table[name], m, color=_ANGLES[name], ms=3.5)[0] for name, m in marks},
        )
        ax.set_ylabel("Angle (°)")
    strikes.plot(table["x"], table["strikes"], ".", color=RED)
    most = max(np.nan_to_num(table["strikes"].max()), 1)
    strikes.set(ylabel="Liner impacts a turn", xlabel=title, ylim=(-0.05 * most, 1.1 * most))


def _time_axis(rows: pd.DataFrame) -> tuple[pd.Series, str]:
    """Use the clock if every turn has a time, and otherwise put the recordings one after another."""
    if rows["time"].notna().all():
        return pd.to_datetime(rows["time"].str[:23]), "Time"
    ends_s = rows.groupby("file", sort=False)["end_s"].max()
    seconds = rows["start_s"] + rows["file"].map(ends_s.cumsum() - ends_s)
    unit, length_s = time_unit(seconds.max())
    return seconds / length_s, f"Time ({unit})" + ", one recording after another" * (len(ends_s) > 1)
