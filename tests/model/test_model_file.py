import io
import json
import shutil
import sys
import zipfile
from pathlib import Path
from unittest import mock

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
    with pytest.raises(MillwatchError, match=r"mill.mw: it is damaged"):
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
        ("novelty/running_evidence/threshold.npy", npy(np.ones((3, 1)))),
        ("classifier/weights.npy", npy(np.zeros(2))),
        ("levels/0_span.npy", npy(np.array([0.0, 8.0]))),
        ("novelty/distances/0_means.npy", npy(np.zeros((1, 1, 7)))),
    ],
)
def test_damaged_contents_are_refused(saved, name, content):
    rewrite(saved, name, lambda _: content)
    with pytest.raises(MillwatchError, match=r"mill.mw: it is damaged"):
        millwatch.load_model(saved)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("tones", lambda tones: np.minimum(tones, 10)),
        ("taken", lambda taken: taken[:, :3]),
        ("heights", lambda heights: heights[:, :1]),
    ],
)
def test_tones_that_would_be_sought_outside_the_spectrum_are_refused(tmp_path, name, change):
    saved = shutil.copy(Path(__file__).parents[1] / "stored/format_3/auto.mw", tmp_path / "mill.mw")
    rewrite(saved, f"novelty/speed/{name}.npy", lambda content: npy(change(np.load(io.BytesIO(content)))))
    with pytest.raises(MillwatchError, match=r"mill.mw: it is damaged.*its tones do not fit"):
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
    with pytest.raises(MillwatchError, match=r"mill.mw: it is damaged[^\n]*$"):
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


def test_a_newer_feature_set_is_named(saved):
    rewrite(saved, "model.json", lambda text: text.replace(b'"version": 1', b'"version": 99', 1))
    with pytest.raises(MillwatchError, match=r"feature set \w+ 99.*Upgrade"):
        millwatch.load_model(saved)


@pytest.mark.parametrize(
    ("place", "error"),
    [
        ("millwatch.features.kernels.welch", EOFError),
        ("millwatch.features.kernels.welch", ValueError),
        ("millwatch.learn.committee.ClassCommittee.restore", AttributeError),
    ],
)
def test_a_fault_of_ours_is_not_called_damage(saved, monkeypatch, place, error):
    monkeypatch.setattr(place, mock.Mock(side_effect=error("ours")))
    with pytest.raises(error, match=r"^ours$"):
        millwatch.load_model(saved)


def test_models_are_equal_where_their_files_are(mill_model, saved):
    loaded = millwatch.load_model(saved)
    assert loaded == mill_model != mill_model.with_states((20, 40)) and loaded != "mill"
    assert len({loaded, mill_model}) == 1


def test_new_defaults_change_no_stored_model(saved, mill_data, monkeypatch):
    recording = millwatch.read(next(mill_data.parent.glob("*.wav")))
    changed = millwatch.Recording(np.hstack([recording.samples * gain for gain in (1, 9, 0.1, 1e-3)]), 10_240)
    before = millwatch.load_model(saved)
    expected = before.predict(changed), before.events(changed, "unfamiliar")
    modules = (
        "novelty.",
        "model.health",
        "model.stops",
        "model.events.rule",
        "methods.levels",
        "methods.auto",
    )
    for name in [name for name in sys.modules if name.startswith(tuple(f"millwatch.{x}" for x in modules))]:
        for key, value in vars(sys.modules[name]).items():
            if key.isupper() and "_PER_" not in key and isinstance(value, float | np.ndarray):
                monkeypatch.setattr(sys.modules[name], key, value * 1.7)
    after = millwatch.load_model(saved)
    assert after.predict(changed).equals(expected[0]) and after.events(changed, "unfamiliar").equals(
        expected[1]
    )
