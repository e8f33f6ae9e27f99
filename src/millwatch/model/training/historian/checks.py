"""The windows that a model is recalibrated from, where a historian or a table of crash stops gives their levels."""

from functools import partial

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.features.sets import LOUDNESS, STANDARD
from millwatch.learn.thinning import thinned
from millwatch.model.crash_stop import CheckedWindows
from millwatch.model.model import Model
from millwatch.model.training.dataset import cut_dataset
from millwatch.model.training.historian.notes import JoinNotes
from millwatch.model.training.historian.records import Records
from millwatch.model.training.segments import Data, select
from millwatch.model.training.truth import in_models_terms, with_truth
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.zones import time_of
from millwatch.recordings.source import Source
from millwatch.wording import counted

_WINDOWS = 3, 2000
# A model's history lists each level that it was checked at.
_MOST_LEVELS = 5


def recorded_checks(
    model: Model, data: Data, records: Records, rate_hz: float | None, channels: ChannelChoice
) -> tuple[CheckedWindows, JoinNotes]:
    """Return the healthy windows of the running mill with their levels, and the model's new notes of the join.

    A varying level is grouped into a few steps, each at its mean.
    """
    assert model.upkeep is not None
    if not records.has_levels:
        raise MillwatchError(
            "The tag holds states, but a model can only be corrected from a level. Name a tag of numbers."
        )
    records = model.join_notes.corrected(records)
    chosen, has_features = select(data, records=records), model.upkeep.features == (STANDARD, LOUDNESS)
    open_source = partial(Source.open, rate_hz=rate_hz, channels=channels)
    dataset = cut_dataset(
        chosen.segments,
        open_source,
        model.window,
        model.channels,
        "the model",
        every_class=False,
        methods=["auto"] if has_features else None,
    )
    dataset = in_models_terms(with_truth(dataset, chosen), model, records)
    has_level = dataset.table["level"].notna().to_numpy()
    rows = np.flatnonzero(has_level & model.health.healthy(dataset.vitals))
    if len(rows) < max(_WINDOWS[0], has_level.sum() / 2):
        raise MillwatchError(
            f"Only {counted(len(rows), 'window')} of running have a level and every sensor working. Recalibrate from "
            "more recordings, made with every sensor working."
        )
    dataset = dataset.take(thinned(rows, _WINDOWS[1]))
    table, levels = dataset.table, dataset.table["level"]
    if levels.nunique() > _MOST_LEVELS:
        steps = (_MOST_LEVELS - 1e-9) * (levels - levels.min()) // (levels.max() - levels.min())
        levels = levels.groupby(steps).transform("mean").round(6)
    latest = table.dropna(subset="time_s").nlargest(1, "time_s")
    time = time_of(round(latest["time_s"].item()), latest["offset_s"].item()) if len(latest) else None
    checked = CheckedWindows(dataset.windows, levels.to_numpy(), tuple(table["file"].unique()), time)
    return checked, dataset.join_notes
