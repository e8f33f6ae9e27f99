from dataclasses import replace

import pytest
from live import Live, Rig, crusher_signal, write_wav

import millwatch
from millwatch import simulate
from millwatch.model.events import EventRule


@pytest.fixture(scope="session")
def mill_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mill")
    millwatch.train(simulate.write_mill(folder / "data", runs=8, duration_s=5)).save(folder / "mill.mw")
    return folder / "mill.mw"


@pytest.fixture(scope="session")
def crusher_path(tmp_path_factory):
    """Trained on the very crusher that the tests run, so that they do not hang on its accuracy."""
    folder = tmp_path_factory.mktemp("crusher")
    for label in ("coal", "iron"):
        signal = crusher_signal((label, 60))
        for index in range(6):
            write_wav(folder / "data" / label / f"{index}.wav", signal[:, index * 102_400 :][:, :102_400])
    model = millwatch.train(folder / "data")
    replace(model, event_rules={"iron": EventRule("iron", 0.25, 2.0, 4)}).save(folder / "crusher.mw")
    return folder / "crusher.mw"


@pytest.fixture
def rig(tmp_path):
    """Makes monitors that run in this process, on signals that the test hands in."""
    rigs = []

    def make(*machines, **plant):
        rigs.append(Rig(tmp_path, *machines, **plant))
        return rigs[-1]

    yield make
    for each in rigs:
        each.close()


@pytest.fixture
def launch(tmp_path):
    """Starts `millwatch monitor` as a process of its own."""
    started = []

    def start(*arguments, **options):
        started.append(Live(arguments, tmp_path, **options))
        return started[-1]

    yield start
    for each in started:
        each.close()
