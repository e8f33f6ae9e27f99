"""One channel wrapped over the lines of a text, and the channels that must not be taken for it."""

import numpy as np
import pytest
from scipy.signal import lfilter

from millwatch import MillwatchError
from millwatch.recordings import read


@pytest.fixture
def save(tmp_path):
    def save(content):
        (tmp_path / "run.txt").write_text(content)
        return tmp_path / "run.txt"

    return save


def vibration(seed, pole=0.7):
    return lfilter([1], [1, -pole, 0.3], np.random.default_rng(seed).normal(size=6001)).round(4)


def wrapped(values, width, separator=" "):
    return "".join(
        separator.join(map(str, values[i : i + width])) + "\n" for i in range(0, len(values), width)
    )


@pytest.mark.parametrize(("width", "separator"), [(3, ","), (5, "\t"), (8, "  "), (16, ";")])
@pytest.mark.parametrize("n_times", [5760, 6001])
def test_one_channel_may_be_wrapped_over_the_lines(save, caplog, width, separator, n_times):
    signal = vibration(0)[:n_times]
    recording = read(
        save("Sample rate: 2000 Hz\nAcceleration\n" + wrapped(signal, width, separator).rstrip())
    )
    np.testing.assert_array_equal(recording.samples, [signal])
    assert recording.rate_hz == 2000 and "read as one channel" in caplog.text


PHASES = np.sin(np.arange(6001) / 30 - np.arange(3)[:, None] * 2 * np.pi / 3).round(4)


@pytest.mark.parametrize(
    "channels",
    [
        [vibration(seed) for seed in range(4)],
        [vibration(seed, -0.7) for seed in range(3)],
        [vibration(0)] * 4,
        [vibration(0) + 0.3 * vibration(seed) for seed in range(1, 5)],
        PHASES,
    ],
)
def test_alike_channels_without_names_are_not_taken_for_one(save, channels):
    table = wrapped(np.ravel(channels, order="F"), len(channels))
    np.testing.assert_array_equal(read(save(table), 1).samples, channels)


def test_a_table_that_may_be_wrapped_is_refused_where_its_values_do_not_settle_it(save):
    with pytest.raises(MillwatchError, match="cut off, or one channel continues from line to line"):
        read(save(wrapped(np.random.default_rng(0).normal(size=118).round(4), 5)), 1)
    numbered = "".join(
        f"{6 * i} {line}\n" for i, line in enumerate(wrapped(vibration(0)[:6000], 6).splitlines())
    )
    with pytest.raises(MillwatchError, match="after its first column, one channel seems"):
        read(save(numbered), 1)
    assert read(save("a b c d e f\n" + wrapped(vibration(0)[:6000], 6)), 1).n_channels == 6
