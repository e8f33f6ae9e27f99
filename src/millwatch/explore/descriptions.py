"""Describing a state or a group of events in a few words, to help a listener to label it."""

import numpy as np

from millwatch.explore.scan import Array, Layout

_NOTICED_DB = 2.0


def of_state(layout: Layout, usual: Array, commonest: Array, name_of_commonest: str) -> str:
    """Describe a state against the commonest, as in "12 dB quieter than state A, with weaker impacts"."""
    levels = layout.loudness(np.array([usual, commonest]))
    louder = levels[0] - levels[1]
    excess = (usual - commonest)[None]
    impacts = float(np.quantile(layout.impacts(excess), 0.75) + np.quantile(layout.impacts(excess), 0.25)) / 2
    if abs(louder.mean()) >= _NOTICED_DB:
        text = f"{_by(louder.mean())} than {name_of_commonest}"
    else:
        text = f"As loud as {name_of_commonest}, but {_largest(layout, layout.bands(excess)[0])}"
    return text + (f", with {'stronger' if impacts > 0 else 'weaker'} impacts" if abs(impacts) >= 1 else "")


def of_events(layout: Layout, excess_db: Array) -> str:
    """Describe a group of events, as in "Impacts, 9 dB louder near 2.4 kHz on microphone"."""
    bands = layout.bands(excess_db[None])[0]
    has_impacts = layout.impacts(excess_db[None]).max() > max(2 * _NOTICED_DB, np.abs(bands).max())
    return f"Impacts, {_largest(layout, bands)}" if has_impacts else _largest(layout, bands)


def _largest(layout: Layout, bands_db: Array) -> str:
    channel, band = np.unravel_index(np.abs(bands_db).argmax(), bands_db.shape)
    hertz = float(f"{layout.frequencies_hz[band]:.2g}")
    where = f"{hertz / 1000:g} kHz" if hertz >= 1000 else f"{hertz:g} Hz"
    sizes = np.abs(bands_db[:, band])
    is_one_sensor = len(sizes) > 1 and np.sort(sizes)[-2] < sizes.max() / 2
    sensor = f" on {layout.channels.name(int(channel))}" if is_one_sensor else ""
    return f"{_by(bands_db[channel, band])} near {where}{sensor}"


def _by(decibels: float) -> str:
    return f"{abs(decibels):.0f} dB {'louder' if decibels > 0 else 'quieter'}"
