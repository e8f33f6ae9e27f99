import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import millwatch
from millwatch import MillwatchError


@pytest.fixture
def saved(mill_model, tmp_path):
    mill_model.save(tmp_path / "mill.mw")
    return tmp_path / "mill.mw"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_a_loaded_model_is_the_saved_one(mill_model, mill_data, saved):
    loaded = millwatch.load_model(saved)
    pd.testing.assert_frame_equal(loaded.predict(mill_data), mill_model.predict(mill_data), rtol=1e-12)
    assert loaded.trained_on == mill_model.trained_on
    assert {name.rpartition(".")[2] for name in zipfile.ZipFile(saved).namelist()} == {"json", "npy"}


def test_a_newer_format_is_refused(saved):
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | {"format_version": 99}))
    with pytest.raises(MillwatchError, match=r"mill.mw: it has format 99.*Upgrade"):
        millwatch.load_model(saved)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"file,label\n",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"<f8", b"<f4", 1),
    ],
)
def test_damaged_bytes_are_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(MillwatchError, match=r"mill.mw: is damaged"):
        millwatch.load_model(saved)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("model.json", b"[]"),
        ("model.json", b'{"format_version": 1}'),
        ("health/limits.npy", npy(np.array([{"a pickle": 1}]))),
        ("health/limits.npy", npy(np.zeros((2, 2)))),
        ("health/limits.npy", npy(np.full((2, 3), np.nan))),
        ("health/limits.npy", npy(np.zeros((2, 3))).replace(b"}", b"(")),
        ("familiarity/signature_rooms.npy", npy(np.ones((3, 1)))),
        ("classifier/weights.npy", npy(np.zeros(2))),
        ("familiarity/0_means.npy", npy(np.zeros((1, 1, 7)))),
    ],
)
def test_damaged_contents_are_refused(saved, name, content):
    rewrite(saved, name, lambda _: content)
    with pytest.raises(MillwatchError, match=r"mill.mw: is damaged"):
        millwatch.load_model(saved)


@pytest.mark.parametrize(
    "change",
    [
        {"labels": [True, "normal", "overload"]},
        {"labels": ["normal"] * 3},
        {"channels": {"count": 2, "names": ["one"]}},
        {"window": {"rate_hz": float("nan"), "n_channels": 2, "n_times": 10_240}},
        {"event_rules": [{"target": "unfamiliar", "hop_s": 0.25, "on": 1, "n_smoothed": 0}]},
        {"trained_on": [{}]},
    ],
)
def test_a_description_that_would_fail_in_service_is_refused(saved, change):
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | change))
    with pytest.raises(MillwatchError, match=r"mill.mw: is damaged[^\n]*$"):
        millwatch.load_model(saved)


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_an_interrupted_save_leaves_the_old_file_and_no_litter(mill_model, saved, monkeypatch, error):
    before = saved.read_bytes()

    def fail(*_, **__):
        raise error

    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises((KeyboardInterrupt, MillwatchError)):
        mill_model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
