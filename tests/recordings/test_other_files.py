"""A recording cannot make millwatch read samples from another file."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import millwatch

SAMPLES = np.random.default_rng(0).normal(size=2000)


@pytest.mark.parametrize("way", ["link", "soft link", "storage", "virtual"])
def test_hdf5_does_not_reach_into_another_file(tmp_path, way):
    SAMPLES.tofile(raw := str(tmp_path / "other.bin"))
    with h5py.File(other := str(tmp_path / "other.h5"), "w") as file:
        file["group/x"], file["alias"] = SAMPLES, h5py.SoftLink("/group/x")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if way == "storage":
            file.create_dataset("x", SAMPLES.shape, float, external=[(raw, 0, SAMPLES.nbytes)])
        elif way == "virtual":
            layout = h5py.VirtualLayout(SAMPLES.shape, float)
            layout[:] = h5py.VirtualSource(other, "group/x", SAMPLES.shape)
            file.create_virtual_dataset("x", layout)
        else:
            file["group"] = h5py.ExternalLink(other, "group")
            if way == "soft link":
                file["x"] = h5py.SoftLink("/group/x")
    with pytest.raises(millwatch.MillwatchError, match=r"no samples|in other files"):
        millwatch.read(tmp_path / "a.h5", rate_hz=1000)
    np.testing.assert_allclose(
        millwatch.read(other, rate_hz=1000, channels="alias").samples[0], SAMPLES, 1e-6
    )


def test_an_mdf_attachment_is_not_opened_since_it_may_name_another_file(tmp_path, monkeypatch):
    asammdf = pytest.importorskip("asammdf")
    signal = asammdf.Signal(
        SAMPLES, np.arange(len(SAMPLES)) / 1000, name="x", attachment=(b"note", Path("a.txt"), b"0" * 16)
    )
    with asammdf.MDF(version="4.10") as file:
        file.append([signal])
        file.save(tmp_path / "a.mf4")
    with asammdf.MDF(tmp_path / "a.mf4") as file:
        assert file.groups[0].channels[1].attachment == 0
    opened = []
    monkeypatch.setattr(
        asammdf.blocks.mdf_v4.MDF4, "_extract_attachment", lambda *given: opened.append(given)
    )
    np.testing.assert_allclose(millwatch.read(tmp_path / "a.mf4").samples[0], SAMPLES, 1e-6)
    assert not opened
