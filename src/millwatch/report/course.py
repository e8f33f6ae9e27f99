"""Prediction rows in order of time: across all recordings by the clock, where they have one."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from millwatch.model.readings import OK, TRUSTED
from millwatch.recordings.clock.zones import seconds_of, time_of
from millwatch.report.tally import STOPPED
from millwatch.wording import clock

# A recorder may keep a few seconds of each minute or hour. A pause of over this many of its steps is a gap.
_GAP_STEPS = 2.5
_LONGEST_BRIDGE = 1 / 20
_PERIOD_S = 5.0, 60.0
# A load state that lapses for a moment, or for a small part of its length, is still the same one.
_LAPSE_S, _LAPSE_SHARE = (10.0, 60.0), 0.25


@dataclass(frozen=True)
class Course:
    """Prediction rows on one axis of time."""

    rows: pd.DataFrame
    """A tally's rows, with `at_s` and `to_s`, by the clock or else from each recording's start. A row stands for the
    time up to `until_s`. `block` counts the unbroken segments, and `heard_s` the seconds recorded before the row."""
    is_timed: bool

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        """Order `Tally.rows`. They go by the clock if all have a time, and either all or none of them have a zone."""
        starts_run = ((rows["file"] != rows["file"].shift()) | (rows["start_s"].diff() <= 0)).to_numpy()
        firsts, runs = rows[starts_run], np.cumsum(starts_run) - 1
        is_timed = "time" in rows and bool(firsts["time"].notna().all())
        origins_s, offsets_s = np.zeros(len(firsts)), np.full(len(firsts), np.nan)
        if is_timed:
            times_s, zones_s = np.array([seconds_of(datetime.fromisoformat(x)) for x in firsts["time"]]).T
            if is_timed := len(set(np.isnan(zones_s))) == 1:
                origins_s, offsets_s = times_s - firsts["start_s"].to_numpy(), zones_s
        rows = rows.assign(
            at_s=rows["start_s"] + origins_s[runs],
            to_s=rows["end_s"] + origins_s[runs],
            offset_s=offsets_s[runs],
        )
        bridge_s = 0.0
        if is_timed:
            rows = rows.sort_values("at_s", kind="stable").reset_index(drop=True)
            steps_s = np.diff(np.unique(origins_s))
            span_s = rows["to_s"].max() - rows["at_s"].min()
            bridge_s = min(_GAP_STEPS * np.median(steps_s), _LONGEST_BRIDGE * span_s) if len(steps_s) else 0.0
        next_s, last_s = rows["at_s"].shift(-1), rows["to_s"].cummax() if is_timed else rows["to_s"]
        is_same_file = rows["file"] == rows["file"].shift(-1)
        goes_on = (next_s - last_s <= max(bridge_s, 1e-3)) & (
            is_timed | is_same_file & (next_s > rows["at_s"])
        )
        rows = rows.assign(
            until_s=np.fmax(rows["to_s"], next_s.where(goes_on)),
            block=(~goes_on).shift(fill_value=False).cumsum(),
            heard_s=rows["seconds"].cumsum() - rows["seconds"],
        )
        return cls(rows, is_timed)

    def offsets_at(self, times_s: ArrayLike) -> NDArray[np.float64]:
        before = np.searchsorted(self.rows["at_s"].to_numpy(), np.asarray(times_s) + 1e-3, "right") - 1
        return self.rows["offset_s"].to_numpy()[np.maximum(before, 0)]

    def said(self, time_s: float, *, exactly: bool = True) -> str:
        """Write a time as the page's tables give it: to a hundredth of a second, or else to the second."""
        if not self.is_timed:
            return clock(time_s)
        time = time_of(round(time_s, 2 if exactly else 0), self.offsets_at(time_s).item())
        text = f"{time:%Y-%m-%d %H:%M:%S.%f}"[: 22 if exactly else 19]
        is_repeated = np.ptp(self.offsets_at([time_s - 3600, time_s + 3600])) > 0
        return f"{text} ({time.tzname()})" if is_repeated else text

    def said_after(self, time_s: float, earlier_s: float) -> str:
        """Write a time, but leave out its date if that is the same as the earlier time's."""
        text = self.said(time_s)
        return text[11:] if self.is_timed and text[:10] == self.said(earlier_s)[:10] else text

    @property
    def zone(self) -> str:
        """The clock that times are given by, such as `UTC+02:00, then UTC+01:00`."""
        offsets_s = self.rows["offset_s"].dropna().unique()[:3]
        return ", then ".join(time_of(0, x).tzname() or "" for x in offsets_s) or "the recorder’s clock"

    def doubtful_segments(self) -> pd.DataFrame:
        """Unbroken runs of one status other than `ok` and `stopped`, in order."""
        rows = self.rows
        runs = (rows["status"] != rows["status"].shift()) | (rows["block"].diff() != 0)
        table = rows[~rows["status"].isin([OK, STOPPED])].groupby(runs.cumsum())
        return table.agg(
            {"file": "first", "status": "first", "at_s": "min", "to_s": "max", "reason": "first"}
        ).reset_index(drop=True)

    @property
    def period_s(self) -> float:
        """The resolution of the periods: a minute, or less if the rows cover only a short time."""
        return float(np.clip(round((self.rows["to_s"].max() - self.rows["at_s"].min()) / 50), *_PERIOD_S))

    def periods(self) -> pd.DataFrame:
        """Find the periods in which one label, or one untrusted status, prevailed, with the mean `level` of each."""
        rows = self.rows
        is_trusted = rows["status"].isin(TRUSTED)
        states = rows["label"].fillna("running").where(is_trusted, rows["status"].str.replace("_", " "))
        steps = ((rows["at_s"] // self.period_s).diff().ne(0) | rows["block"].diff().ne(0)).cumsum() - 1
        codes, names = pd.factorize(states)
        votes = np.zeros((steps.iloc[-1] + 1, len(names)))
        np.add.at(votes, (steps.to_numpy(), codes), 1)
        winners = pd.Series(names.to_numpy()[votes.argmax(axis=1)[steps]], rows.index)
        runs = ((winners != winners.shift()) | rows["block"].diff().ne(0)).cumsum()
        levels = rows["level"].where(is_trusted & (states == winners)) if "level" in rows else np.nan
        table = rows[["at_s", "until_s"]].assign(state=winners, level=levels).groupby(runs)
        return table.agg({"state": "first", "at_s": "min", "until_s": "max", "level": "mean"}).reset_index(
            drop=True
        )

    def placed(self, events: pd.DataFrame, *, are_states: bool) -> pd.DataFrame:
        """Put the events in order, with their times on this axis and the column `n_alarms`.

        A level that hovers at a bound raises several alarms. If the events `are_states`, those count as one.
        """
        if events.empty:
            return events
        times = ["start_s", "raised_s", "end_s", "peak_s"]
        own = self.rows[["name", "start_s", "at_s", "block", "heard_s"]].rename(columns={"name": "file"})
        own["number"] = (self.rows["file"] != self.rows["file"].shift()).cumsum()
        own = own.astype({"file": "str", "start_s": float}).sort_values("start_s", kind="stable")
        events = events.astype({"file": "str", "start_s": float}).sort_values("start_s", kind="stable")
        table = pd.merge_asof(
            events, own.assign(row_s=own["start_s"]), on="start_s", by="file", direction="nearest"
        )
        table[times] = table[times].add((table["at_s"] - table["row_s"]).fillna(0), axis=0)
        table = (
            table.sort_values(["heard_s", "start_s"], kind="stable").assign(n_alarms=1).reset_index(drop=True)
        )
        if not are_states:
            return table
        lengths_s = table["end_s"] - table["start_s"]
        lapses_s = table["heard_s"] - (table["heard_s"] + lengths_s).shift()
        allowed_s = (_LAPSE_SHARE * np.fmax(lengths_s, lengths_s.shift())).clip(*_LAPSE_S)
        # Where recordings lie minutes apart, a whole recording in another state does end the event.
        is_interrupted = (table["number"].diff() > 1) & (
            table["start_s"] - table["end_s"].shift() > _LAPSE_S[1]
        )
        goes_on = (lapses_s <= allowed_s) & ~is_interrupted & (table["block"].diff() == 0)
        episodes = table.groupby((~goes_on | (table["label"] != table["label"].shift())).cumsum())
        firsts = dict.fromkeys(["file", "label", "start_s", "raised_s"], "first")
        joined = episodes.agg(firsts | {"end_s": "max", "peak": "max", "n_alarms": "sum"})
        return joined.assign(peak_s=table["peak_s"][episodes["peak"].idxmax()].to_numpy()).reset_index(
            drop=True
        )
