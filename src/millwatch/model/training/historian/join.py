"""Giving each window its level or label from the plant's records."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.features.sets import LOUDNESS, STANDARD
from millwatch.model.labels import Role, Roles, with_role
from millwatch.model.training.dataset import Dataset
from millwatch.model.training.historian.account import describe_wild, report_missing, report_stops
from millwatch.model.training.historian.archive import no_overlap
from millwatch.model.training.historian.clocks import Alignment, Search, alignments, finding
from millwatch.model.training.historian.crash_stops import anchored, levels_before, nearest_stop
from millwatch.model.training.historian.lag import Array, Moments
from millwatch.model.training.historian.notes import JoinNotes
from millwatch.model.training.historian.records import Records
from millwatch.model.training.historian.standstill import Mask, find_standstill
from millwatch.model.training.historian.wild import wild_periods, without, without_far
from millwatch.model.training.historian.window_times import WindowTimes
from millwatch.recordings import Entry
from millwatch.recordings.clock.zones import DAY_S, offsets_at
from millwatch.recordings.historian.export import Series
from millwatch.recordings.historian.tag import Tag
from millwatch.wording import counted

log = logging.getLogger("millwatch")

STOPPED = "stopped"

_DB_PER_NEPER = 20 / np.log(10)
# A mill takes about this long to run up or down.
_SETTLING_S = 30.0
# One stop cannot show what stops sound like, and no day could be held out to check it.
_STOP_DAYS, _STOP_WINDOWS = 2, 5


def join(
    data: Dataset, entries: Mapping[str, Entry], records: Records, roles: Roles, *, is_test: bool
) -> Dataset:
    """Return the windows that have a value, each with that value, its time and its day. `entries` maps file names to
    entries.

    With `is_test`, the windows will score a trained model. A lag that they show themselves is then never applied.
    """
    return _Join(data, entries, records, roles, is_test).dataset()


@dataclass(eq=False)
class _Join:
    data: Dataset
    entries: Mapping[str, Entry]
    records: Records
    roles: Roles
    is_test: bool

    def __post_init__(self) -> None:
        table, windows = self.data.table, self.data.windows
        self._times = WindowTimes.of(table, self.entries, self.records)
        self._half_s = windows.format.window_s / 2
        self._loudness_db = _DB_PER_NEPER * LOUDNESS.of(windows).mean(axis=1)
        features, layout = STANDARD.of(windows), STANDARD.layout(windows.format)
        self._bands, self._peaks = (
            features[:, layout[name].columns].copy() for name in ("bands", "broad_lines")
        )
        # A level or a label in DATA has priority over the tag. A label such as `stopped` or `idle` gets no level.
        has_no_level = table["label"].isin(with_role(self.roles, Role.STOPPED, Role.IDLE))
        is_labelled = table["label"].notna() if self.records.states else has_no_level
        self._is_given = (table["level"].notna() | ~table["wanted"] | is_labelled).to_numpy()
        self._placed = cache(self._place)
        self._notes = JoinNotes(self.records.clock_options)

    def _place(self, series: Series, zone: tzinfo | None) -> Tag:
        walls_s = self._times.walls_s
        return series.tag(series.date_order(walls_s[~np.isnan(walls_s)]), zone, self.records.longest_gap_s)

    def _values(self, series: Series, at: Alignment) -> Array:
        return self._over(self._placed(series, at.zone), at)

    def _over(self, tag: Tag, at: Alignment) -> Array:
        middles_s = at.times_s + at.lag_s
        return tag.over(middles_s - self._half_s, middles_s + self._half_s)

    def _warn(self, text: str) -> None:
        """Warn now, and again in the report."""
        log.warning(text)
        self._notes = replace(self._notes, warnings=(*self._notes.warnings, text))

    def _without_wild(self, tag: Tag, at: Alignment, is_running: Mask) -> Tag:
        if not (periods := wild_periods(tag, at.times_s + at.lag_s, self._bands, is_running)):
            return tag
        self._warn(describe_wild(tag, periods, at.zone))
        is_wild = np.zeros(len(tag.values), bool)
        for period in periods:
            is_wild[period.samples] = True
        return without(tag, is_wild)

    @cached_property
    def _given(self) -> Alignment:
        return Alignment(self._times.given_s, self.records.zone, self.records.lag_s or 0.0)

    def dataset(self) -> Dataset:
        records = self.records
        if records.series:
            at = self._aligned(records.series)
            tag, values = self._placed(records.series, at.zone), self._values(records.series, at)
            is_stop, is_unsettled = self._stops(values, at)
            lacks = np.isnan(values) & ~(self._is_given | is_stop | is_unsettled)
            report_missing(
                records.series, tag, (at.times_s + at.lag_s)[lacks], np.isnan(self._times.written_s[lacks])
            )
            tag = self._without_wild(tag, at, ~(self._is_given | is_stop | is_unsettled))
            if records.crash_stops:
                tag, correction = anchored(tag, self._placed(records.crash_stops, at.zone))
                self._notes = replace(self._notes, correction=correction)
            values = self._over(tag, at)
        else:
            assert records.crash_stops is not None
            at, tag = self._given, self._placed(records.crash_stops, records.zone)
            nearest = nearest_stop(at.times_s + at.lag_s, tag)
            if (nearest < 0).all():
                raise self._no_overlap(
                    records.crash_stops, "Give the recordings of the minute before each stop."
                )
            is_stop, is_unsettled = self._stops(np.where(nearest < 0, np.nan, nearest), at, are_states=True)
            values = levels_before(tag, at.times_s + at.lag_s + self._half_s, ~is_stop)
        return self._labelled(tag, values, at, is_stop, is_unsettled)

    def _no_overlap(self, series: Series, remedy: str = "") -> MillwatchError:
        walls_s = self._times.walls_s
        return no_overlap(
            walls_s, series.walls(series.date_order(walls_s[~np.isnan(walls_s)])), self.records, remedy
        )

    def _search(self, series: Series, left_out: Mask) -> Search | None:
        times, records = self._times, self.records
        moments = Moments.of(times.walls_s, self._bands, np.flatnonzero(~np.isnan(times.walls_s) & ~left_out))
        found = alignments(
            self._given, times.naive_s, records.clock.zone, export_states_zone=series.states_zone
        )
        if not moments:
            return None
        # A few far values would decide the fit, and may be wild. So they count only if the others show nothing.
        whole = partial(self._placed, series)
        search = Search.of(found, moments, lambda zone: without_far(whole(zone)))
        has_far = without_far(whole(found[0].zone)) is not whole(found[0].zone)
        return Search.of(found, moments, whole) if has_far and not search.follows else search

    def _aligned(self, series: Series) -> Alignment:
        """Find the lag. Stops disturb that search, and a wrong lag hides the stops, so a first search only serves to
        find them.
        """
        given, name = self._given, series.name
        search = self._search(series, self._is_given)
        if search:
            first = search.alignment(*search.best)
            is_stop = self._quiet(self._values(series, first))
            search = self._search(series, self._is_given | is_stop) if is_stop.any() else search
        overlaps = not np.isnan(self._values(series, given)).all()
        try:
            found = search.decide(self._times.walls_s) if search else None
        except MillwatchError:
            if overlaps and self.records.lag_s is None:
                raise
            found = None
        if found is None or found is given:
            if not overlaps:
                raise self._no_overlap(series)
            if found:
                self._notes = replace(self._notes, clocks_agree=not self._notes.clock_options)
                log.info(
                    f"The two clocks agree{' after the lag that you gave' * bool(self.records.lag_s)}: no other "
                    f"shift of up to 14 h makes the signal follow {name} better."
                )
            elif not search:
                log.info("There are too few recordings to check the two clocks against each other.")
            elif self.records.lag_s is None:
                self._warn(
                    f"The signal does not follow {name} closely at any shift of up to 14 h, so the clocks could not "
                    "be checked. Make sure that the tag, the zone and both clocks are right."
                )
            return given
        assert search is not None
        rows = search.moments.rows[~np.isnan(found.times_s[search.moments.rows])]
        are_naive = not np.isnan(self._times.naive_s).all()
        text, options = finding(found, name, self.records.clock.zone, rows, are_naive=are_naive)
        if not overlaps:
            raise self._no_overlap(series, f"{text} If that is plausible, give {options}.")
        if self.records.lag_s is not None:
            self._warn(
                f"{text} The lag that you gave is used all the same. To use the other, give {options}."
            )
            return given
        if self.is_test:
            raise MillwatchError(
                f"{text} Test data is never shifted automatically, so give {options}, or else --lag 0."
            )
        self._notes = JoinNotes(options)
        advice = " Give predict and the monitor that --timezone too." * options.startswith("--timezone")
        log.warning(
            f"{text} That is corrected, as if you had given {options}.{advice} To use the times uncorrected, give "
            "--lag 0."
        )
        return found

    def _quiet(self, values: Array, *, are_states: bool = False) -> Mask:
        rows, is_quiet = ~self._is_given, np.zeros(len(values), bool)
        if rows.any():
            are_states = are_states or bool(self.records.states)
            is_quiet[rows] = find_standstill(
                self._loudness_db[rows], self._peaks[rows], values[rows], are_states=are_states
            )
        return is_quiet

    def _stops(self, values: Array, at: Alignment, *, are_states: bool = False) -> tuple[Mask, Mask]:
        """The windows in which the mill stood still, and those in which it is not sure to have run steadily."""
        is_stop = self._quiet(values, are_states=are_states)
        is_said = np.zeros_like(is_stop)
        if running := self.records.running:
            said = self._values(running.series, at)
            is_said = running.says_stopped(said) & ~self._is_given
            others = ~is_said & ~self._is_given
            never_runs = is_said.any() and np.isnan(said[others]).all()
            said_db, other_db = (
                np.median(self._loudness_db[x]) if x.any() else np.nan for x in (is_said, others)
            )
            if never_runs or said_db > other_db + 3:
                name, when = running.series.name, "throughout" if never_runs else "just when it is loudest"
                raise MillwatchError(
                    f"{name} says that the mill stood still {when}. It holds {running.series.values}. Say which "
                    f'values mean running, such as --running "{name}=0" or "{name}>500".'
                )
            if not is_stop.any() and is_said.any():
                is_stop = is_said & (self._loudness_db < (said_db + other_db) / 2 + 1)
        return is_stop, ~self._is_given & (
            is_said & ~is_stop | _near_a_change(is_stop, self._times.written_s)
        )

    def _labelled(self, tag: Tag, values: Array, at: Alignment, is_stop: Mask, is_unsettled: Mask) -> Dataset:
        table, zone = self.data.table.copy(), self.records.zone or self.records.clock.zone
        walls_s = self._times.walls_s
        if zone:
            # The recordings' clock is put right only where the fault is known to be its own.
            instants_s = at.times_s + at.lag_s * (at.fixed == "recordings")
            offsets_s = np.where(np.isnan(instants_s), np.nan, offsets_at(np.nan_to_num(instants_s), zone))
            table["time_s"], table["offset_s"], walls_s = (
                instants_s - self._half_s,
                offsets_s,
                instants_s + offsets_s,
            )
        has_own_group = table["file"].map(
            {file: entry.group != entry.file for file, entry in self.entries.items()}
        )
        table["group"] = table["group"].where(has_own_group | np.isnan(walls_s), _days(walls_s))

        is_open = ~self._is_given & ~is_unsettled
        has_value = is_open & ~is_stop & ~np.isnan(values)
        if tag.states:
            table.loc[has_value, "label"] = np.array(tag.states, object)[values[has_value].astype(int)]
        else:
            table.loc[has_value, "level"] = _rounded(values[has_value])
        stop_label = next(iter(with_role(self.roles, Role.STOPPED)), STOPPED)
        n_stopped = table["group"][is_open & is_stop].value_counts(sort=False)
        learns_stops = not self.is_test and bool((n_stopped >= _STOP_WINDOWS).sum() >= _STOP_DAYS)
        fate = "learnt as a stop, with no level" if learns_stops else "left out"
        if not (learns_stops or self.is_test):
            fate += f", since learning a stop takes {_STOP_WINDOWS} windows on each of {_STOP_DAYS} days"
        report_stops(int(is_stop.sum()), int((is_unsettled & ~is_stop).sum()), n_stopped.index, fate)
        kind = "label" if tag.states else "level"
        gives = f"{tag.name} gives its {kind}" if self.records.series else "The crash stops give a level"
        log.info(f"{gives} to {has_value.sum():,} of {counted(len(table), 'window')}.")
        is_learnt = is_open & is_stop & learns_stops
        table.loc[is_learnt, "label"] = stop_label
        if not has_value.any() and not self._is_given.any():
            raise MillwatchError(f"{tag.name} has no value at any time when the mill was recorded running.")
        roles = {**self.roles, **({stop_label: Role.STOPPED} if is_learnt.any() else {})}
        data = replace(self.data, table=table, stated_roles=roles, join_notes=self._notes)
        data = data if tag.states else replace(data, level_name=tag.name, level_unit=tag.unit)
        return data.take(self._is_given | has_value | is_learnt)


def _near_a_change(is_stop: Mask, times_s: Array) -> Mask:
    """The windows that have both a stop and running within the time that a mill takes to settle."""

    def is_near(others_s: Array) -> Mask:
        others_s = np.sort(others_s[~np.isnan(others_s)])
        return np.searchsorted(others_s, times_s - _SETTLING_S) < np.searchsorted(
            others_s, times_s + _SETTLING_S
        )

    return is_near(times_s[is_stop]) & is_near(times_s[~is_stop])


def _days(walls_s: Array) -> NDArray[np.object_]:
    return (np.nan_to_num(walls_s) // DAY_S).astype("datetime64[D]").astype(str).astype(object)


def _rounded(levels: Array) -> Array:
    """Round levels to a thousandth of their range or finer, since a model stores every distinct level that it was
    trained on.
    """
    spread = np.ptp(levels) if len(levels) else 0
    return np.round(levels, -int(np.floor(np.log10(spread / 1000)))) if spread else levels
