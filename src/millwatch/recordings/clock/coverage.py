"""Which time a set of recordings covers, and where it has gaps."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from millwatch.recordings.clock.spans import span_text
from millwatch.recordings.clock.zones import seconds_of, time_of
from millwatch.wording import counted, share

# Names give whole seconds, so files that continue each other may seem this far apart, or to overlap as much.
_TOLERANCE_S = 1.5
_GAPS_SHOWN = 10


def coverage_lines(recordings: Sequence[tuple[datetime | None, float | None]]) -> Iterator[str]:
    """Describe the time that recordings cover, given the start and the length in seconds of each.

    A recorder's regular pauses do not count as gaps.

    >>> print(*coverage_lines([(datetime(2021, 10, 24, 3, minute), 30) for minute in (0, 1, 2, 9)]), sep="\\n")
    Covers   2021-10-24 03:00:00 to 2021-10-24 03:09:30, of which 2 min (21.1 %) is recorded, in a file every 1 min
    Gap      6 min 30 s, from 2021-10-24 03:02:30 to 2021-10-24 03:09:00
    """
    timed = sorted((*seconds_of(start), length_s or 0) for start, length_s in recordings if start)
    if len(timed) < 2:
        return
    starts_s, offsets_s, lengths_s = np.array(timed).T
    if len(set(np.isnan(offsets_s))) > 1:
        yield "Covers   unknown, since only some of the times state their zone. Give the others' with --timezone."
        return
    ends_s = np.maximum.accumulate(starts_s + lengths_s)
    pauses_s, step_s = starts_s[1:] - ends_s[:-1], float(np.median(np.diff(starts_s)))
    span_s = ends_s[-1] - starts_s[0]
    recorded_s = span_s - pauses_s[pauses_s > _TOLERANCE_S].sum()

    def text_of(times_s: np.ndarray, index: int) -> str:
        return str(time_of(round(times_s[index]), offsets_s[index]))

    yield (
        f"Covers   {text_of(starts_s, 0)} to {text_of(ends_s, -1)}, of which {span_text(recorded_s)} "
        f"({share(recorded_s / span_s if span_s else 1)}) is recorded, in a file every {span_text(step_s)}"
    )
    usual_s = max(float(np.quantile(pauses_s, 0.5, method="lower")), 0)
    gaps = np.flatnonzero(pauses_s > 1.5 * usual_s + _TOLERANCE_S)
    for at in np.sort(gaps[np.argsort(-pauses_s[gaps], kind="stable")[:_GAPS_SHOWN]]):
        yield f"Gap      {span_text(pauses_s[at])}, from {text_of(ends_s, at)} to {text_of(starts_s, at + 1)}"
    if len(gaps) > _GAPS_SHOWN:
        yield f"Gaps     {len(gaps) - _GAPS_SHOWN:,} more, which are shorter"
    elif not len(gaps):
        yield "Gaps     none"
    if n_overlaps := int((pauses_s < -_TOLERANCE_S).sum()):
        yield f"Overlap {counted(n_overlaps, 'recording')} began before the previous one had ended"
    if n_untimed := len(recordings) - len(timed):
        yield f"No time  {counted(n_untimed, 'recording')}"
