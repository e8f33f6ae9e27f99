"""A file that would crash or hang its format's library gives an error, and the next file is read."""

import multiprocessing
import os
import sys
import threading
import time

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from millwatch import MillwatchError, read
from millwatch.recordings.formats import isolation

X = np.random.default_rng(0).normal(size=200)


@pytest.fixture
def hdf5(tmp_path):
    with h5py.File(path := tmp_path / "run.h5", "w") as file:
        file["a"] = X
        file["a"].attrs["units"] = "g"
    return path


@pytest.mark.parametrize(("offset", "byte"), [(176, 14), (176, 200), (145, 8), (163, 127)])
def test_a_wrong_tag_in_a_matlab_file(tmp_path, offset, byte):
    """Numbers typed as a matrix or as nothing known, a complex flag without a second part, and a huge length."""
    savemat(path := tmp_path / "run.mat", {"a": X, "b": X})
    content = bytearray(path.read_bytes())
    content[offset] = byte
    path.write_bytes(content)
    with pytest.raises(MillwatchError, match=r"damaged.*header is impossible"):
        read(path, 1000)


def test_an_hdf5_file_whose_heap_of_texts_is_overwritten(hdf5, monkeypatch):
    whole = hdf5.read_bytes()
    read(hdf5, 1000)
    at = whole.index(b"GCOL") + 16
    hdf5.write_bytes(whole[:at] + bytes(64) + whole[at + 64 :])
    with monkeypatch.context() as patch, pytest.raises(MillwatchError, match=r"run\.h5: .*damaged"):
        patch.setattr(isolation, "LIMIT_S", 0.5)
        read(hdf5, 1000)
    hdf5.write_bytes(whole)
    np.testing.assert_array_equal(read(hdf5, 1000).samples[0], X)


def test_a_crash_costs_one_call(hdf5):
    with pytest.raises(MillwatchError, match="crashes"):
        isolation.isolated(lambda _: os.kill(os.getpid(), 9), hdf5)
    assert isolation.isolated(os.path.getsize, hdf5) == hdf5.stat().st_size


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the memory")
def test_a_runaway_allocation_fails(hdf5):
    with pytest.raises(MemoryError):
        isolation.isolated(lambda _: len(bytearray(3 << 30)), hdf5)


def test_a_process_that_ended_while_idle_is_started_again(hdf5):
    isolation.isolated(lambda _: threading.Timer(0.05, os._exit, [0]).start(), hdf5)
    time.sleep(0.2)
    assert read(hdf5, 1000).n_times == 200


def test_the_worker_of_a_pool_can_read_hdf5(hdf5):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(read, (hdf5, 1000)).n_times == 200
