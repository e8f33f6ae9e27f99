"""A trained model: windows in, readings out."""

import io
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.atomic import replacing
from millwatch.cores import parallel_map
from millwatch.display import facts_as_html
from millwatch.errors import MillwatchError, about
from millwatch.features.sets import EXTRACTED, FeatureSet
from millwatch.features.windows import Windows
from millwatch.model.averages import Averages, every_s
from millwatch.model.default_alarms import default_alarms
from millwatch.model.estimator import Estimator, need_samples
from millwatch.model.events.listing import list_events
from millwatch.model.events.rule import EventRule
from millwatch.model.file.container import blaming_the_file, read_container, write_container
from millwatch.model.file.description import Contents
from millwatch.model.file.upgrades import upgraded
from millwatch.model.hearing import Hearing
from millwatch.model.intake import Intake
from millwatch.model.labels import Role, find_label, main_normal, spelt_role, with_role
from millwatch.model.overview import overview_lines
from millwatch.model.reader import Reader
from millwatch.model.readings import UNFAMILIAR, Readings, frame_of, join_named
from millwatch.model.series import Place, open_source, places_of
from millwatch.model.states import Bounds, LoadStates, Names
from millwatch.model.stops import Stop
from millwatch.model.stream import Stream
from millwatch.model.trial_reading import read_a_trial_window
from millwatch.model.upkeep import Recalibration
from millwatch.recordings import Entry
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.spans import Span
from millwatch.recordings.clock.start import Clock
from millwatch.recordings.clock.zones import Zone
from millwatch.recordings.source import Inputs, Source, entries_in

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Model(Contents):
    """A trained model, as `millwatch.train` returns it and `millwatch.load_model` reads it.

    It gives each window of a recording a label, a level or both, with a status that says whether to trust them. A
    model never changes: the methods named `with_...` return a new one. Two models are equal if their files are.

    Examples
    --------
    >>> from millwatch import Recording, simulate, train
    >>> def run(fill_pct):
    ...     return Recording(simulate.Mill(0).run(2, fill_pct).samples, 10_240)
    >>> model = train({"under": run(15), "over": run(50)}, window_s=0.25)
    >>> model.predict(run(48))[["start_s", "status", "label"]].head(2)
       start_s status label
    0     0.00     ok  over
    1     0.25     ok  over
    """

    @property
    def method(self) -> str:
        """The name of the method that gives the label, such as `"auto"`."""
        return self.estimator.method

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that a window can get."""
        return self._reader.answerer.labels

    @cached_property
    def roles(self) -> dict[str, Role]:
        """The role of each label and each load state, such as `normal` or `foreign`."""
        return self.trained_roles | (self.states.roles_by_name if self.states else {})

    @cached_property
    def normal_label(self) -> str | None:
        """The label of normal running. A model with levels has none, since its running has a level instead."""
        n_windows: Counter[str] = Counter()
        for row in self.trained_on:
            n_windows[row["label"]] += row["n_windows"]
        return None if self.has_levels else main_normal(self.roles, n_windows)

    @property
    def unfamiliar_labels(self) -> tuple[str, ...]:
        """Foreign bodies that the model can name, but has heard so seldom that they still count as unfamiliar."""
        return () if self.has_levels else tuple(x for x in self.labels if x not in self.novelty.labels)

    @property
    def has_levels(self) -> bool:
        """Whether the model gives a level."""
        return self.estimator.levels is not None

    @property
    def spares_a_sensor(self) -> bool:
        """Whether the model answers from the other sensors, with the status `degraded`, when one fails."""
        return self._reader.answerer_without((0,)) is not None

    @property
    def recalibrations(self) -> tuple[Recalibration, ...]:
        """The history of the model's corrections by `millwatch.recalibrate`, the latest last."""
        return self.upkeep.history if self.upkeep else ()

    @property
    def rate_hz(self) -> float:
        """The sample rate of training. A recording at a higher rate is resampled to it."""
        return self.window.rate_hz

    @property
    def window_s(self) -> float:
        """The length of the signal that each row is computed from."""
        return self.window.window_s

    @property
    def channel_names(self) -> tuple[str, ...] | None:
        """The names of the channels in training, or None if the files gave none."""
        return self.channels.names

    def predict(
        self,
        recording: Inputs,
        *,
        hop_s: float | None = None,
        rate_hz: float | None = None,
        channels: ChannelChoice = None,
        timezone: Zone = None,
        date_order: str | None = None,
        every: Span | None = None,
    ) -> "pd.DataFrame":
        """Read recordings, and return a row for each window. Files are read in blocks, so they may be of any length.

        Parameters
        ----------
        recording
            A `Recording`, the path of a recording, a folder or a manifest, or a list of these.
        hop_s
            The time from the start of one window to the start of the next. By default the windows do not overlap.
        rate_hz, channels, timezone, date_order
            As in `millwatch.read`.
        every
            A span of clock time, such as `"1min"`. Each row then has the means of the trusted windows in one span.

        Returns
        -------
        pandas.DataFrame
            The columns are `file`, `start_s`, `end_s`, `status`, `label`, `confidence`, a probability `p_LABEL` for
            each label, `novelty`, `reason` and `time`. A model with levels adds `level`, and `level_low` and
            `level_high` for its 90 % interval. Trust a row only if its status is `ok` or `degraded`.

        See Also
        --------
        Model.events : Lists short events, such as tramp iron.
        """
        clock, span_s = Clock.of(timezone, date_order), None if every is None else every_s(every)
        entries = entries_in(recording, rate_hz, channels, clock)
        named = self.read_entries(entries, hop_s, rate_hz, channels)[0]
        if span_s:
            return frame_of(
                Averages(span_s, hop_s or self.window_s, self.states, clock.zone).add_all(named).columns()
            )
        readings, files = join_named(named)
        return readings.to_frame(files)

    def events(
        self,
        recording: Inputs,
        target: str,
        *,
        rate_hz: float | None = None,
        channels: ChannelChoice = None,
        timezone: Zone = None,
        date_order: str | None = None,
    ) -> "pd.DataFrame":
        """Read recordings, and return a row for each event, such as a piece of iron in a crusher.

        `target` is a label, or `"unfamiliar"` for any sound that training did not hear. The other arguments are as
        in `predict`. The monitor raises its alarms on the same events.

        See Also
        --------
        millwatch.calibrate : Sets the threshold for a chosen rate of false alarms.
        """
        rule, clock = self.event_rule(target), Clock.of(timezone, date_order)
        entries = entries_in(recording, rate_hz, channels, clock)
        return list_events(rule, *self.read_entries(entries, rule.hop_s, rate_hz, channels, rule))

    def read_entries(
        self,
        entries: list[Entry],
        hop_s: float | None,
        rate_hz: float | None,
        channels: ChannelChoice,
        only_for: EventRule | None = None,
    ) -> tuple[list[tuple[str, Readings]], dict[str, Place]]:
        """Each recording's readings by name, and the places of the files that continue each other."""

        def read(entry: Entry) -> tuple[str, Readings]:
            readings = self.read(
                open_source(entry, places.get(entry.file), rate_hz, channels), hop_s, only_for
            )
            advance(1)
            return entry.file, readings

        places = places_of(entries, self.window, rate_hz, channels)
        with progress.task("Predicting", len(entries)) as advance:
            return parallel_map(read, entries), places

    def event_rule(self, target: str) -> EventRule:
        """Return the rule that opens and closes the events of a label, or of `"unfamiliar"`.

        The name of an alarm, such as `iron`, stands for the label that raises it, if there is only one.
        """
        if name := find_label(target, self.event_rules):
            return self.event_rules[name]
        alarms = default_alarms(self)
        if (alarm := find_label(target, alarms)) and len(alarms[alarm]) == 1:
            return self.event_rules[alarms[alarm][0]]
        raise MillwatchError(
            f"The model has no events named {target!r}. Choose from: {', '.join(self.event_rules)}."
        )

    def is_event(self, label: str | None, target: str) -> bool:
        """Whether a segment with this label should raise an event of `target`.

        A label that the model lacks goes by its spelling: `steel` counts as `iron`, and `false alarm` is no event.
        """
        if label is None:
            return False
        if known := find_label(label, self.labels):
            return known in self.unfamiliar_labels if target == UNFAMILIAR else known == target
        role = spelt_role(label)
        if target == UNFAMILIAR:
            return role != Role.NUISANCE and not (role == Role.NORMAL and self.normal_label)
        return role == Role.FOREIGN == self.roles.get(target)

    def with_states(self, bounds: Bounds, names: Names = None) -> Self:
        """Return a copy whose label is the load state in which the level lies.

        The bounds `(20, 40)`, for example, give `underload`, `normal` and `overload`, unless `names` gives others.
        """
        if self.estimator.levels is None:
            raise MillwatchError("Bounds divide a level, and this model was trained without a level column.")
        states = LoadStates.of(bounds, names, self.roles).within(self.estimator.levels.calibrated)
        return replace(self, states=states).with_default_rules()

    def with_estimator(self, estimator: Estimator) -> Self:
        """Return a copy that answers by another method, which was trained on the same windows."""
        return replace(self, estimator=estimator).with_default_rules()

    def with_rule(self, rule: EventRule) -> Self:
        return replace(self, event_rules=self.event_rules | {rule.target: rule})

    def with_default_rules(self) -> Self:
        """Return a copy with a rule for the events of each label, and of `unfamiliar`. A calibrated rule stays."""
        classifier, rules = None if self.states else self.estimator.classifier, {}
        for index, label in enumerate(self.labels if len(self.labels) > 1 else ()):
            false_peak, old = classifier.false_peak(index) if classifier else 0.0, self.event_rules.get(label)
            default = EventRule.of_label(label, self.roles[label], self.window_s, false_peak)
            if self.impacts and label in self.impacts.labels and self.method == "auto":
                default = default.by_impacts(self.roles)
            rules[label] = old if old and old.is_calibrated else default
        default = EventRule.of_novelty(self.window_s, by_impacts=self.impacts is not None)
        rules[UNFAMILIAR] = self.event_rules.get(UNFAMILIAR) or default
        return replace(self, event_rules=rules)

    def hop(self, hop_s: float | None) -> int:
        """The samples from one window's start to the next: a whole window by default."""
        if hop_s is not None and not self.window_s / 100 <= hop_s <= 1e9:
            raise MillwatchError(f"The hop must be at least {self.window_s / 100:.3g} s, not {hop_s!r}.")
        return self.window.n_times if hop_s is None else max(1, round(hop_s * self.rate_hz))

    def stream(self, source: Source, hop_s: float | None = None, only_for: EventRule | None = None) -> Stream:
        """Readings of blocks that the caller pushes. Only the description of `source` is used, not its blocks.

        With `only_for`, they may lack whatever does not bear on the events of that rule.
        """
        intake = Intake(source, self.window, self.channels, self.hop(hop_s), owner="the model")
        read = self.read_for_events if only_for and only_for.impacts else self.read_windows
        return Stream(read, self.window, intake, source.start_s, source.start_time, self.removes_spikes)

    def read(self, source: Source, hop_s: float | None = None, only_for: EventRule | None = None) -> Readings:
        """The readings of one whole source."""
        return self.stream(source, hop_s, only_for).read_all(source.name)

    def read_windows(
        self,
        windows: Windows,
        vitals: NDArray[np.float64],
        start_s: NDArray[np.float64],
        end_s: NDArray[np.float64],
    ) -> Readings:
        """The one path from windows to readings, for files, streams and evaluation alike."""
        readings = self._reader(windows, vitals, start_s, end_s)
        if self._hearing:
            self._hearing.amend(readings, windows)
        return readings

    def read_for_events(
        self,
        windows: Windows,
        vitals: NDArray[np.float64],
        start_s: NDArray[np.float64],
        end_s: NDArray[np.float64],
        in_full: NDArray[np.bool_] | bool = False,
    ) -> Readings:
        """Readings that give the same events of impacts as `read_windows`, with its work done only where it counts.

        The windows that `in_full` marks get that reading in any case.
        """
        assert self._hearing is not None
        if self.turning:  # Only the full reading asks the tacho whether the machine has stopped.
            return self.read_windows(windows, vitals, start_s, end_s)
        readings = Readings.blank(start_s, end_s, self.labels, self.has_levels, self.window.n_channels)
        rows = np.flatnonzero(self.health.healthy(vitals) & np.logical_not(in_full))
        if len(rows) and Role.STOPPED not in self.roles.values():
            running = rows[self.stop(windows.take(rows), np.zeros(len(rows), bool)) == Stop.NONE]
            self._hearing.pass_calm(readings, windows, running)
        if len(rest := np.flatnonzero(np.isnan(readings.novelty))):
            readings.put(
                rest, self.read_windows(windows.take(rest), vitals[rest], start_s[rest], end_s[rest])
            )
        return readings

    @cached_property
    def feature_sets(self) -> frozenset[FeatureSet]:
        """Those that a full reading computes from the samples, whatever the method."""
        return EXTRACTED.intersection(
            features for check in self.novelty.checks for features in check.features
        )

    @cached_property
    def needs_samples(self) -> bool:
        """Whether the method reads more than `feature_sets`."""
        return need_samples({self.method: self.estimator.settings})

    @cached_property
    def _hearing(self) -> Hearing | None:
        if not (self.impacts and self.normal_label):
            return None
        heard = tuple(
            label for label in self.labels if label in self.event_rules and self.event_rules[label].impacts
        )
        familiar = tuple(x for x in with_role(self.roles, Role.FOREIGN) if x not in self.unfamiliar_labels)
        return Hearing(self.impacts, self.channels, self.normal_label, heard, familiar)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self, self.roles)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        with replacing(path) as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        """The content of the model file."""
        return write_container(self.pack())

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        """A model travels to another process as its file would."""
        return model_from_bytes, (self.to_bytes(),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and (self is other or self.to_bytes() == other.to_bytes())

    def __hash__(self) -> int:
        return hash((self.method, self.window, self.labels))

    def __repr__(self) -> str:
        answers = ", ".join([*self.labels, *["a level"] * self.has_levels])
        return f"<Model {self.method} for {answers}; {self.channels} at {self.rate_hz:g} Hz>"

    def _repr_html_(self) -> str:
        """What a notebook shows: the facts of `millwatch inspect MODEL`."""
        return facts_as_html(overview_lines(self))


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file, which this release or any earlier one may have written. Nothing in it is run as code.

    Raises
    ------
    MillwatchError
        If the file is missing or damaged, or a later release wrote it.

    See Also
    --------
    millwatch.train : Trains a model.
    Model.save : Writes the file.
    """
    with about(path):
        if not Path(path).is_file():
            raise MillwatchError("there is no such model file. `millwatch train` writes one.")
        return _load(Path(path))


def model_from_bytes(content: bytes) -> Model:
    return _load(io.BytesIO(content))


def _load(file: Path | BinaryIO) -> Model:
    container = read_container(file)
    with blaming_the_file():
        model = Model.unpack(container := upgraded(container))
        reader, has_hearing = model._reader, model._hearing is not None
    read_a_trial_window(reader, container.feature_sets, has_hearing=has_hearing)
    return model
