"""Against a real Dask scheduler and two worker processes, all on loopback."""

import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from millwatch import MillwatchError, predict_files

distributed = pytest.importorskip("distributed")
from millwatch.batch import cluster as cluster_module  # noqa: E402


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    card = str(folder / "scheduler.json")
    common = [
        "--scheduler-file",
        card,
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *common]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
        return processes[-1]

    try:
        scheduler = start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with distributed.Client(scheduler_file=card, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def local_rows(crusher_model, archive, tmp_path):
    predict_files(crusher_model, archive, tmp_path / "local.csv")
    return (tmp_path / "local.csv").read_bytes()


def test_the_command_gives_a_local_runs_rows_and_names_a_bad_file(cluster, crusher_model, archive, tmp_path):
    crusher_model.save(tmp_path / "m.mw")
    (tmp_path / "cut.wav").write_bytes((archive / "long.wav").read_bytes()[:5000])
    (tmp_path / "near.wav").write_bytes((archive / "short03.wav").read_bytes())
    command = [sys.executable, "-m", "millwatch", "predict", "m.mw", "near.wav", "cut.wav", archive]
    here, there = (
        subprocess.run([*command, *option], cwd=tmp_path, capture_output=True, text=True)
        for option in ([], ["--cluster", cluster.address])
    )
    assert (there.returncode, there.stdout) == (1, here.stdout)
    assert len(there.stdout.splitlines()) == 1 + 2 + 120 + 40 + 9 + 40
    assert "cut.wav: the file is cut off" in there.stderr


def test_workers_with_another_release_are_refused(cluster, crusher_model, archive, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_VERSION", "99.0")
    with pytest.raises(MillwatchError, match=r"has millwatch .* Install millwatch 99\.0"):
        predict_files(crusher_model, archive, tmp_path / "rows.csv", cluster=cluster.address)


def test_a_worker_killed_midway_changes_no_row(
    cluster, crusher_model, archive, tmp_path, local_rows, finished
):
    finished.clear()
    finished.then = lambda: len(finished) >= 10 and cluster.workers[0].kill()
    assert predict_files(crusher_model, archive, tmp_path / "rows.csv", cluster=cluster.address) == []
    assert cluster.workers[0].poll() is not None
    assert len(finished) > 50
    assert (tmp_path / "rows.csv").read_bytes() == local_rows


def test_after_the_scheduler_is_lost_the_run_resumes_here(
    cluster, crusher_model, archive, tmp_path, local_rows, finished, monkeypatch
):
    monkeypatch.setattr(cluster_module, "_CONNECT_S", 2)
    finished.clear()
    finished.then = lambda: len(finished) >= 10 and cluster.scheduler.kill()
    with pytest.raises(MillwatchError, match="scheduler was lost"):
        predict_files(crusher_model, archive, tmp_path / "rows.csv", cluster=cluster.address)
    assert len(finished) >= 10
    predict_files(crusher_model, archive, tmp_path / "rows.csv")
    assert len(set(finished)) == len(finished)
    assert (tmp_path / "rows.csv").read_bytes() == local_rows


def test_an_address_where_nothing_answers_is_named(crusher_model, archive, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_S", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(MillwatchError, match="no Dask scheduler answers"):
            predict_files(
                crusher_model, archive, tmp_path / "rows.csv", cluster=f"127.0.0.1:{ours.getsockname()[1]}"
            )
    assert not list(tmp_path.iterdir())


DEADLY = """
import os
from millwatch.batch.pieces import Job


Job.read = lambda self, piece, read=Job.read: os._exit(1) if "short01" in piece.entry.file else read(self, piece)
"""


def test_a_file_that_kills_its_workers_is_named_and_the_others_get_their_rows(
    crusher_model, archive, tmp_path
):
    files = sorted(archive.glob("short0[0-7].wav"))
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"allowed_failures": 0, "dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, preload=[DEADLY], **options) as local:
        (failure,) = predict_files(
            crusher_model, files, tmp_path / "rows.csv", cluster=local.scheduler_address
        )
    assert "short01.wav: every worker that read this file died" in failure
    assert len((tmp_path / "rows.csv").read_text().splitlines()) == 1 + 7 * 2
