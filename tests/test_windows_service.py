"""What the Windows service does once it is started. `.ci/wine` starts and stops it through a service manager."""

import logging
import threading

import pytest
from live import until

from millwatch import windows_service
from millwatch.errors import MillwatchError


@pytest.fixture
def plant_file(tmp_path, monkeypatch):
    """The service changes the working folder and the log's handlers, which are put back afterwards."""
    monkeypatch.chdir(tmp_path.parent)
    for logger in (logging.root, windows_service._log):
        monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(windows_service._log, "isEnabledFor", lambda level: level >= 20)
    return tmp_path / "plant.toml"


def test_the_service_logs_beside_its_plant_file_and_stops_when_asked(plant_file, mill_model):
    mill_model.save(plant_file.with_name("mill.mw"))
    plant_file.with_name("incoming").mkdir()
    plant_file.write_text('[[machine]]\nname = "磨 1"\nmodel = "mill.mw"\nsource = "incoming"', "utf-8")
    stopped = threading.Event()
    service = threading.Thread(target=windows_service.serve, args=(plant_file, stopped))
    service.start()
    try:
        until((plant_file.parent / "millwatch-state" / "journal.sqlite").exists)
    finally:
        stopped.set()
        service.join()
    lines = plant_file.with_name("plant.log").read_text("utf-8").splitlines()
    assert "磨 1: reading " in lines[0] and lines[-1].endswith("The service has stopped.")


def test_the_service_logs_why_it_cannot_start(plant_file):
    plant_file.write_text('[[machine]]\nname = "m"\nmodel = "absent.mw"\nsource = "."')
    with pytest.raises(MillwatchError):
        windows_service.serve(plant_file, threading.Event())
    (line,) = plant_file.with_name("plant.log").read_text("utf-8").splitlines()
    assert "Error: " in line and "absent.mw" in line
