"""Groups for files that have none of their own. Neighbouring files of one signal sound alike, so they are one group."""

import math
from collections.abc import Sequence
from dataclasses import replace

from millwatch.model.events.replay import whole_files
from millwatch.model.series import places_of
from millwatch.model.training.dataset import Dataset
from millwatch.model.training.segments import Segment
from millwatch.recordings.channels import ChannelChoice

_BLOCK_S = 600


def grouped_by_signal(
    data: Dataset, segments: Sequence[Segment], rate_hz: float | None, channels: ChannelChoice
) -> Dataset:
    """Put the files that continue each other in one group, which has the name of the first.

    If that leaves a label in one group alone, ten minutes of a signal make a group, and failing that a file does.
    """
    table, wanted = data.table, data.wanted
    alone = set(table["file"][table["group"] == table["file"]])
    files = whole_files(each.entry for each in segments if each.entry.file in alone)
    places = places_of([whole for whole, _ in files], data.windows.format, rate_hz, channels)
    for span_s in (math.inf, _BLOCK_S) if places else ():
        firsts: dict[tuple[str, float], str] = {}
        names = {
            file: firsts.setdefault((place.signal, place.origin_s // span_s), file)
            for file, place in places.items()
        }
        groups = table["group"].map(names).fillna(table["group"])
        if (groups[wanted].groupby(table["label"], dropna=False).nunique() > 1).all():
            return replace(data, table=table.assign(group=groups))
    return data
