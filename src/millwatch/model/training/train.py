"""`millwatch.train`, and what it tells the user of the model."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from millwatch.methods.levels import LevelEstimator
from millwatch.model.default_alarms import describe_alarms
from millwatch.model.estimator import resolve_settings
from millwatch.model.labels import GivenRoles, Role
from millwatch.model.model import Model
from millwatch.model.states import Bounds, Names
from millwatch.model.training.dataset import Dataset, cut_dataset, load_dataset
from millwatch.model.training.fitting import fit_models
from millwatch.model.training.historian.records import RecordOptions, Records
from millwatch.model.training.labelled_windows import LabelledWindows, WindowSources
from millwatch.model.training.segments import Data, select
from millwatch.model.training.truth import with_truth
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.zones import Zone
from millwatch.wording import amount, difference, listed, number

log = logging.getLogger("millwatch")

_ROLES_SHOWN = 12


def train(
    data: Data | LabelledWindows,
    method: str = "auto",
    window_s: float | None = None,
    seed: int = 0,
    *,
    settings: Mapping[str, Any] | None = None,
    labels: str | Sequence[str] | None = None,
    roles: GivenRoles = None,
    bounds: Bounds | None = None,
    states: Names = None,
    idle: str | os.PathLike[str] | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    tacho: str | int | None = None,
    historian: Any = None,
    tag: str | None = None,
    timezone: Zone = None,
    **options: Unpack[RecordOptions],
) -> Model:
    """Train a model that gives the label or the level of each window of a recording.

    Parameters
    ----------
    data
        The labelled recordings: a folder with one subfolder for each label, a manifest (a file or a data frame), a
        recording with a label track, the text `"LABEL=PATH"`, a mapping from labels to `Recording`s, or a list of
        these. With `historian`, it is any folder of recordings that have start times. It can also be what
        `millwatch.load_windows` returns.
    method
        `"auto"`, which is the one to use in a plant, or a paper's method: `"ewt-mfe-pnn"` or `"cwt-resnet"`.
    window_s
        The length in seconds of the windows that the model judges one at a time. The default is 1 s or, for a
        mill's level or load states, its turn in whole seconds, if the sound shows that.
    seed
        The seed of all random choices. The same data and seed give the same model.
    settings
        The method's own settings, by name.
    labels
        Train only on these labels. The default is all.
    roles
        What labels and load states mean, such as `{"Zahn": "foreign"}`, if their spelling does not say. A role is
        `normal`, `underload`, `overload`, `foreign`, `nuisance`, `idle`, `stopped` or `other`.
    bounds, states
        The levels that divide the load states, such as `[20, 40]`, and the names of those states. The model's label
        is then the state that its level lies in.
    idle
        A recording of the machine running empty, for methods that subtract its noise. The default is the recordings
        whose label has the role `idle`.
    rate_hz, channels
        As in `millwatch.read`. A manifest's own columns have priority.
    tacho
        The channel with one pulse for each turn, by name or number. A window is then three or more whole turns.
    historian, tag
        A historian's export and the name of a tag in it. Each window takes its level or label from that tag, by clock
        time, and each day is a group. The export is a file, a pandas data frame or a list of those.
    timezone, historian_timezone
        The zone of times that state none, such as `"Europe/Berlin"`, and the historian's zone if it is different.
    running
        A tag that says when the mill runs, or a condition such as `"power>500"`.
    crash_stops
        A table of the times and measured levels of crash stops. It corrects the tag or, without one, gives the levels.
    lag
        How far the historian's clock is ahead of the recorder's, such as `"1h"`. By default it is found from the data.
    max_gap
        The longest time without a sample that is not an outage, such as `"10min"`. The default follows from the usual
        spacing of the tag's samples.
    date_order
        `"dmy"`, `"mdy"` or `"ymd"`, for dates whose day and month could be swapped.
    level_name, level_unit
        The name and the unit of the level in all outputs. The defaults are those of the tag or the manifest's column.

    Returns
    -------
    Model
        Use its `predict`, `events` and `save`. What was left out of the data is logged to the logger `millwatch`.

    See Also
    --------
    millwatch.evaluate : Scores a method on recordings that it was not trained on.
    millwatch.recalibrate : Corrects a model's level after the installation has changed.
    millwatch.load_model : Loads a saved model.

    Examples
    --------
    >>> from millwatch import Recording, simulate
    >>> mill, fills = simulate.Mill(0), {"under": 15, "over": 50}
    >>> runs = {label: Recording(mill.run(2, fill).samples, 10_240) for label, fill in fills.items()}
    >>> train(runs, window_s=0.25).labels
    ('over', 'under')
    """
    methods = resolve_settings([method], settings)
    records = Records.read(historian, tag, timezone, **options)
    sources = WindowSources(data) if isinstance(data, LabelledWindows) else None
    if sources:
        for_files = {"idle": idle, "rate_hz": rate_hz, "channels": channels, "tacho": tacho}
        sources.refuse(window_s, for_files | {"historian": records.main})
    given = sources.entries if sources else cast(Data, data)
    chosen = select(
        given, labels=labels, roles=roles, bounds=bounds, states=states, idle=idle, records=records
    )
    segments = chosen.segments
    if sources:
        dataset = cut_dataset(segments, sources.open, sources.window, sources.channels, "", methods=methods)
    else:
        dataset = load_dataset(
            segments,
            window_s=window_s,
            is_mill=chosen.is_mill,
            rate_hz=rate_hz,
            channels=channels,
            tacho=tacho,
            methods=methods,
        )
    dataset = with_truth(dataset, chosen)
    model = fit_models(dataset, methods, seed, chosen.states, report=True)[method]
    _report_roles(model, dataset)
    _warn_of_a_useless_level(model)
    return replace(model, join_notes=dataset.join_notes)


def _warn_of_a_useless_level(model: Model) -> None:
    """Warn if the 90 % interval is no narrower than the one that a constant guess would need.

    From two or three crash stops the interval is wide by design, so it says nothing of how well the model follows.
    """
    if not isinstance(levels := model.estimator.levels, LevelEstimator) or len(levels.calibrated) <= 3:
        return
    known, unit = levels.calibrated, model.level_unit
    low, high = np.quantile(known, [0.05, 0.95], method="inverted_cdf")
    if 2 * levels.half_width >= high - low:
        log.warning(
            f"The model hardly follows the level: its 90 % interval is ±{difference(levels.half_width, unit)}, while "
            f"the recorded levels only run from {number(known[0])} to {amount(known[-1], unit)}. Check that the levels "
            "are right, record a wider range of them, and score the model with `millwatch evaluate`."
        )


def _report_roles(model: Model, data: Dataset) -> None:
    if len(model.labels) == 1 and not model.has_levels:
        log.warning(
            f"There is only one class, {model.labels[0]}: the model can only say whether a window is unfamiliar."
        )
    elif model.roles:
        roles = listed((f"{label}={role}" for label, role in model.roles.items()), _ROLES_SHOWN)
        log.info(f"The labels' roles are {roles}. To change one, add --role LABEL=ROLE.")
    log.info(f"Alarms that the model arms in the monitor: {describe_alarms(model)}.")
    for label in data.rare_labels:
        if model.roles.get(label) == Role.OTHER and label not in data.stated_roles:
            log.warning(
                f"{label} is rare, like an event, but it has no role, so it raises no alarm of its own. If it is a "
                f'foreign body, add --role "{label}=foreign". If it is harmless, add --role "{label}=nuisance".'
            )
