"""Finding the mill's stops from the signal. The tag does not show them, since a load cell keeps its reading."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

# The level changes the loudness gradually, and a stop changes it at once. So in the sorted loudness of all windows, the
# stops lie below a gap at least this wide.
_GAP_DB = 2.0
_OUTLIER_SHARE = 0.002
_LEAST_RUNNING = 0.1
_LEVEL_STEPS = 12
# A new sensor or a lower speed is quieter too, but keeps the machine's tones and resonances. Real rigs that ran 6 and
# 10 dB quieter kept 0.66 and 0.96 of their height. Simulated stops keep under 0.2, or 0.5 beside a twin mill.
_QUIETER_DB, _MOST_PEAKS = 6.0, 0.55
# A plant's background is usually this much quieter than a mill. No change of fill, speed or gain explains so much.
_SURELY_QUIETER_DB = 15.0


def find_standstill(
    loudness_db: Array, peaks: NDArray[np.floating], values: Array, *, are_states: bool
) -> Mask:
    """The windows that are far quieter than the mill is at the same value of the tag, and have lost its peaks.

    `loudness_db` has a number a window, and `peaks` a spectrum less its running mean. `values` is NaN where the tag
    has none. A full mill is quiet too, so quiet windows count as stopped only if the tag does not explain them.
    """
    for threshold_db in _gaps(loudness_db):
        is_quiet = loudness_db < threshold_db
        usual_db, is_compared = _usual_db(loudness_db, values, ~is_quiet, are_states)
        under_db = usual_db - loudness_db
        # The median follows broad resonances, and the mean a few tones.
        quiet, loud = (np.abs(peaks[rows].mean(axis=0)) for rows in (is_quiet, ~is_quiet))
        lacks_peaks = any(of(quiet) <= _MOST_PEAKS * of(loud) for of in (np.median, np.mean))
        is_stop = is_quiet & (
            (under_db >= _SURELY_QUIETER_DB) | (is_compared & (under_db >= _QUIETER_DB) & lacks_peaks)
        )
        if 2 * is_stop.sum() > is_quiet.sum():
            # Stops sound alike, whatever the tag read meanwhile.
            return is_quiet & (loudness_db <= loudness_db[is_stop].max() + _GAP_DB)
    return np.zeros(len(loudness_db), bool)


def _gaps(loudness_db: Array) -> list[float]:
    """The middle of each range of loudness that holds hardly any window, from the loudest down."""
    ordered, n_outliers = np.sort(loudness_db), 1 + int(_OUTLIER_SHARE * len(loudness_db))
    ordered = ordered[: int((1 - _LEAST_RUNNING) * len(ordered)) + 1]
    widths = ordered[n_outliers:] - ordered[:-n_outliers]
    wide = np.flatnonzero(widths >= _GAP_DB)
    runs = np.split(wide, np.flatnonzero(np.diff(wide) > 1) + 1) if len(wide) else []
    widest = [run[widths[run].argmax()] for run in reversed(runs)]
    return [float(ordered[at] + widths[at] / 2) for at in widest]


def _usual_db(loudness_db: Array, values: Array, is_loud: Mask, are_states: bool) -> tuple[Array, Mask]:
    """For each window, the loudness of loud windows with a like value, and whether enough of those were recorded."""
    is_known = ~np.isnan(values)
    if not (is_known & is_loud).any():
        return np.full(len(values), np.median(loudness_db[is_loud])), np.zeros(len(values), bool)
    known = values[is_known]
    steps = np.full(len(values), -1)
    steps[is_known] = (
        known if are_states else (_LEVEL_STEPS - 1e-9) * (known - known.min()) / (np.ptp(known) or 1)
    )
    n_all, n_loud = (
        np.bincount(steps[rows], minlength=steps.max() + 1) for rows in (is_known, is_known & is_loud)
    )
    heard = np.flatnonzero((n_loud > 0) & (n_loud >= _LEAST_RUNNING * n_all))
    heard = heard if len(heard) else np.flatnonzero(n_loud)
    medians_db = np.array([np.median(loudness_db[is_loud & (steps == step)]) for step in heard])
    usual_db, is_compared = np.interp(steps, heard, medians_db), np.isin(steps, heard)
    # A state that is always quiet, such as idling, is not a stop.
    usual_db[is_known & ~is_compared & are_states] = -np.inf
    usual_db[~is_known] = medians_db.min()
    return usual_db, is_compared | ~is_known
