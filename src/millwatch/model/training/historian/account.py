"""Telling the user what became of the windows in a join."""

import logging
from collections.abc import Collection, Sequence
from datetime import tzinfo

import numpy as np

from millwatch.model.training.historian.standstill import Mask
from millwatch.model.training.historian.wild import WildPeriod
from millwatch.recordings.clock.spans import span_text
from millwatch.recordings.clock.zones import Seconds, offsets_at, time_of
from millwatch.recordings.historian.export import Series
from millwatch.recordings.historian.tag import Tag
from millwatch.wording import amount, counted, listed

log = logging.getLogger("millwatch")


def report_missing(series: Series, tag: Tag, times_s: Seconds, is_untimed: Mask) -> None:
    """Warn of the windows that got no value, counted by cause. `times_s` has their times on the tag's axis."""
    first_s, last_s = tag.range_s
    is_inside = (first_s <= times_s) & (times_s <= last_s)
    is_bad = is_inside & tag.is_beside_missing(times_s)
    commonest = [word[:30] for word, _ in series.values.words.most_common(3)]
    words = f" (such as {listed(commonest)})" if commonest else ""
    gaps = "where the state changes"
    if np.isfinite(tag.longest_gap_s):
        gaps = f"in an outage, which is over {span_text(tag.longest_gap_s)} without a sample (--max-gap)"
    causes = {
        "in recordings with no start time": is_untimed,
        "in an hour that the clocks repeat or skip": np.isnan(times_s) & ~is_untimed,
        "before or after the export": ~np.isnan(times_s) & ~is_inside,
        f"beside a missing value{words}": is_bad,
        gaps: is_inside & ~is_bad,
    }
    if counts := [f"{rows.sum():,} {cause}" for cause, rows in causes.items() if rows.any()]:
        log.warning(f"No value was found for {counted(len(times_s), 'window')}: {'; '.join(counts)}.")


def describe_wild(tag: Tag, periods: Sequence[WildPeriod], zone: tzinfo | None) -> str:
    """Say which values were left out as wild, and when they were by the historian's clock."""

    def said(period: WildPeriod) -> str:
        ends_s = tag.times_s[period.samples][[0, -1]]
        walls_s = ends_s + offsets_at(ends_s, zone) if zone else ends_s
        first, last = (f"{time_of(wall_s):%Y-%m-%d %H:%M}" for wall_s in walls_s)
        when = f"at {first}" if first == last else f"from {first} to {last.removeprefix(first[:11])}"
        return f"{amount(period.value, tag.unit)} {when} (it sounded like {amount(period.heard, tag.unit)})"

    n_windows = sum(len(period.rows) for period in periods)
    return (
        f"{tag.name} lay far from its other values while the mill sounded as usual: {listed(map(said, periods), 5)}. "
        f"Those values are left out, with {counted(n_windows, 'window')}. Check whether the instrument was faulty or "
        "being calibrated. If the level was real, the sensors do not hear it, and the model will not either."
    )


def report_stops(n_stopped: int, n_unsure: int, days: Collection[str], fate: str) -> None:
    if n_stopped:
        when = f", on {listed(days)}" if len(days) else ""
        log.info(f"The mill was stopped in {counted(n_stopped, 'window')}{when}. They are {fate}.")
    if n_unsure:
        log.info(f"The mill may not have run steadily in {counted(n_unsure, 'window')}. They are left out.")
