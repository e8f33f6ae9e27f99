"""The report of unlabelled recordings: their spectrogram and loudness, states, odd events, faults and gaps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from millwatch.explore import Exploration
from millwatch.report.origin import are_simulated, name_of
from millwatch.report.page import Page, Tile
from millwatch.report.style import BLUE, GREY, INK, PURPLE, colour, plain, prepared
from millwatch.wording import clock, counted, duration, share, time_unit

_COLUMNS, _MOST_CHANNELS, _MOST_ROWS = 900, 4, 30
_DAY_S = 86_400


def exploration_report(found: Exploration, inputs: Sequence[Any] = ()) -> Page:
    """Make the page that `millwatch explore --report` writes. Add sections if you wish, and then call its `write`.

    `found` is the result of `millwatch.explore`, and `inputs` lists what was explored, to give the page its name.
    """
    recordings, states, groups, faults, gaps = (
        getattr(found, name) for name in ("recordings", "states", "event_groups", "faults", "gaps")
    )
    events = counted(found.n_events_found, "odd event") if len(groups) else "no odd event"
    in_groups = f" in {counted(len(groups), 'group')}" * (len(groups) > 1)
    trouble = " A sensor failed for part of the time." * bool(len(faults))
    page = Page(
        "What is in these recordings",
        f"The machine was heard in {counted(len(states), 'state')}, with {events}{in_groups}.{trouble}",
        tone="warn" if len(faults) or found.failures else "plain",
        subtitle=f"{counted(len(recordings), 'recording')} in {name_of(inputs) or 'memory'}",
        simulated=are_simulated({Path(path).parent for path in recordings["path"]}),
        tiles=[
            Tile("Signal", duration(recordings["duration_s"].sum()), f"at {found.rate_hz:,g} Hz"),
            Tile("States", str(len(states)), counted(len(found.periods), "period")),
            Tile(
                "Sensor faults", f"{len(faults):,}", duration(faults["duration_s"].sum()) * bool(len(faults))
            ),
            Tile("Gaps", f"{len(gaps):,}", duration(gaps["duration_s"].sum()) * bool(len(gaps))),
        ],
    )
    page.points.append(("Next", _NEXT))
    if found.failures:
        page.points.append((f"Left out: {len(found.failures):,}", found.failures[:_MOST_ROWS]))
    if found.has_clock and found.periods["duration_s"].sum() > 2 * recordings["duration_s"].sum():
        page.points.append(("Durations", _EXCERPTS))
    if not found.has_clock:
        page.points.append(
            ("No clock", "Not every recording states its time, so they are shown one after another.")
        )

    n_shown = min(len(found.channel_names), _MOST_CHANNELS)
    heights = [0.3 + 0.19 * (len(states) + len(groups) + bool(len(faults))), 1.5, *[1.5] * n_shown]
    axes = page.section("Against time").axes(
        "A bar is a period of a state, and a tick is an odd event. Loudness is that of the first sensor, with the "
        "quietest and the loudest window in grey. In the spectrograms, darker is louder, and a gap is white.",
        height=sum(heights) + 0.6,
        nrows=len(heights),
        height_ratios=heights,
        sharex=True,
    )
    plot_exploration(found, list(axes))

    listen = {"State": states["label"], "Share": states["share"], "Periods": states["n_periods"]}
    listen |= {"Sounds": states["description"], "Listen to": _places(states)}
    page.section("States").table(pd.DataFrame(listen), formats={"Share": share})
    if len(groups):
        listen = {"Group": groups["label"], "Events": groups["n_events"]}
        listen |= {"Compared with the state around it": groups["description"], "The oddest": _places(groups)}
        is_cut = found.n_events_found > len(found.events)
        page.section("Odd events, grouped by similarity").table(
            pd.DataFrame(listen), f"Only the {len(found.events):,} oddest are grouped." * is_cut
        )
    for title, table, columns in (
        ("Sensor faults", faults, {"sensor": "Sensor", "fault": "Fault"}),
        ("Gaps", gaps, {"after_file": "After"}),
        ("Periods", found.periods, {"label": "State"}),
    ):
        if len(table):
            start = table["time"].str[:19].str.replace("T", " ") if found.has_clock else _places(table)
            spells = {name: table[column] for column, name in columns.items()}
            spells |= {"From": start, "For": table["duration_s"]}
            page.section(title).table(pd.DataFrame(spells), formats={"For": duration}, max_rows=_MOST_ROWS)
    return page


_EXCERPTS = (
    "The recordings are short excerpts, and each one stands for the time until the next. So periods, faults and gaps "
    "last far longer than the signal that was recorded."
)
_NEXT = (
    "Listen to each example. In the manifest, replace each state's name with your label, and train on it. Several "
    "states may get one label. Delete the rows that you cannot name."
)


def plot_exploration(found: Exploration, axes: Sequence[Axes] | None = None) -> Sequence[Axes]:
    """Draw the result of `millwatch.explore` against time, on three or more axes, and return them.

    The first axes get the states and the events, the second the loudness, and each further one a sensor's spectrogram.
    """
    if axes is None:
        from matplotlib import pyplot

        axes = list(pyplot.subplots(3, figsize=(9, 6.5), sharex=True, layout="constrained")[1])
    lanes, loudness, *spectra = axes
    overview = found.overview
    unit, unit_s = ("", _DAY_S) if found.has_clock else time_unit(overview.span_s[1])
    _plot_lanes(found, prepared(lanes, grid="x"), unit_s)
    picture = overview.picture(0, _COLUMNS)
    edges, (low, usual, high) = picture.edges_s / unit_s, picture.loudness_db.T
    middles = (edges[1:] + edges[:-1]) / 2
    prepared(loudness).fill_between(middles, low, high, color=GREY, alpha=0.4, linewidth=0)
    loudness.plot(middles, usual, color=BLUE, linewidth=1)
    loudness.set_ylabel("Loudness (dB)")
    for channel, ax in enumerate(spectra):
        lightest, darkest = overview.range_db(channel)
        bands_db, hertz = overview.picture(channel, _COLUMNS).bands_db.T, overview.frequencies_hz
        prepared(ax, grid=None).pcolormesh(
            middles, hertz, bands_db, cmap="magma_r", vmin=lightest, vmax=darkest, rasterized=True
        )
        ax.set(yscale="log", ylim=hertz[[0, -1]], ylabel=f"{plain(found.channel_names[channel], 16)} (Hz)")
        ax.yaxis.set_major_formatter("{x:,g}")
    axes[-1].set_xlim(edges[0], edges[-1])
    if found.has_clock:
        axes[-1].xaxis.set_major_locator(locator := dates.AutoDateLocator(tz="UTC"))
        axes[-1].xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz="UTC"))
    else:
        axes[-1].set_xlabel(f"Time ({unit}), one recording after another")
    return axes


def _plot_lanes(found: Exploration, ax: Axes, unit_s: float) -> None:
    periods, events, faults = found.periods, found.events, found.faults
    bars = [
        (name, periods[periods["label"] == name], colour(i)) for i, name in enumerate(found.states["label"])
    ]
    bars += [("sensor fault", faults, PURPLE)] * bool(len(faults))
    for lane, (_, rows, shade) in enumerate(bars):
        spans = rows[["at_s", "duration_s"]].to_numpy() / unit_s
        ax.broken_barh(
            spans, (lane - 0.38, 0.76), color=shade, linewidth=0.4, rasterized=len(spans) > _COLUMNS
        )
    groups = list(found.event_groups["label"])
    for lane, name in enumerate(groups, len(bars)):
        ax.vlines(
            events["at_s"][events["label"] == name] / unit_s, lane - 0.35, lane + 0.35, INK, linewidth=1
        )
    names = [name for name, _, _ in bars] + groups
    ax.set_yticks(np.arange(len(names)), names, fontsize="small")
    ax.set_ylim(len(names) - 0.5, -0.5)


def _places(table: pd.DataFrame) -> list[str]:
    return [
        f"{file} at {clock(start_s)[:-3]}"
        for file, start_s in zip(table["file"], table["start_s"], strict=True)
    ]
