"""`explore` on a simulated crusher's day, whose truth is known, and on awkward input."""

import itertools
import shutil
import sys
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import soundfile
from browser import open_page

import millwatch
from millwatch import MillwatchError, Recording, cli, simulate
from millwatch.explore.grouping import separation
from millwatch.explore.states import States, cheapest_path
from millwatch.recordings import read_data

RATE_HZ, FILE_S, PERIOD = 10_240, 8, timedelta(minutes=10)
PLAN = ["coal"] * 16 + ["idle"] * 6 + ["stopped"] * 5 + ["coal"] * 13
ODD = {2: "hammer", 5: "spikes", 9: "hammer", 12: "spikes", 29: "hammer", 33: "spikes"}
FLAT, CLIPPED, MISSING = (35, 36), 38, (19, 20)
START = datetime(2026, 3, 2, 6)


def name_of(number):
    return f"{START + number * PERIOD:%Y-%m-%d_%H-%M-%S}.wav"


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    folder, crusher, rng = tmp_path_factory.mktemp("day"), simulate.Crusher(4), np.random.default_rng(0)
    for number, state in enumerate(PLAN):
        odd, coal = {ODD[number]: True} if number in ODD else {}, state == "coal"
        parts = [(0.5, {}), (3, {}), (1.5, odd), (FILE_S - 4.5, {})]
        x = np.hstack([crusher.run(s, coal=coal, **extra).samples for s, extra in parts][1:])
        x = rng.normal(0, 1e-4, x.shape) if state == "stopped" else x
        x[1] *= number not in FLAT
        x[2] = np.clip(x[2], -0.003, 0.003) * 4 if number == CLIPPED else x[2]
        if number not in MISSING:
            soundfile.write(folder / name_of(number), x.T, RATE_HZ, "PCM_16")
    return folder


@pytest.fixture(scope="module")
def found(day):
    return millwatch.explore(day, timezone="Europe/Berlin")


def run(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["millwatch", "explore", *map(str, words)])
    with pytest.raises(SystemExit) as stop:
        cli.main()
    return stop.value.code


def test_no_state_mixes_two_true_ones(found):
    rows = found.manifest().query("label.str.startswith('state')")
    truth = {name_of(number): state for number, state in enumerate(PLAN)}
    table = pd.crosstab(rows["label"], rows["file"].str[-len(name_of(0)) :].map(truth))
    assert ((table > 0).sum(axis=1) == 1).all() and list(table) == ["coal", "idle", "stopped"]
    assert len(table) <= 5 and found.states["share"].sum() == pytest.approx(1)


def test_a_period_runs_across_files_on_the_clock(found):
    [stop] = found.periods[found.periods["file"] == name_of(22)].itertuples()
    assert (stop.time, stop.duration_s) == ("2026-03-02T09:40:00+01:00", 5 * 600)
    assert "quieter than state A" in found.states.set_index("label")["description"][stop.label]


def test_like_events_share_a_group(found):
    events = found.events.query("start_s < 4.5 and end_s > 3").set_index("file")["label"]
    groups = {kind: {events[name_of(n)] for n in ODD if ODD[n] == kind} for kind in ("hammer", "spikes")}
    assert len(groups["hammer"]) == len(groups["spikes"]) == 1 and groups["hammer"] != groups["spikes"]
    assert "on channel 3" in found.event_groups.set_index("label")["description"][groups["hammer"].pop()]


def test_faults_and_gaps_are_listed_and_never_labelled(found):
    assert found.faults[["sensor", "fault", "file", "duration_s"]].values.tolist() == [
        ["channel 2", "flat", name_of(35), 1200],
        ["channel 3", "clipped", name_of(38), 600],
    ]
    assert found.gaps[["after_file", "duration_s"]].values.tolist() == [[name_of(18), 1800 - FILE_S]]
    assert not found.manifest()["file"].str.endswith(tuple(map(name_of, (*FLAT, CLIPPED)))).any()
    picture = found.overview.picture(0, len(PLAN))
    assert np.flatnonzero(np.isnan(picture.loudness_db[:, 1])).tolist() == [*MISSING, *FLAT]


def test_a_sensor_that_fades_under_a_lighter_feed_is_one_fault():
    x = np.random.default_rng(0).normal(size=(2, 90 * RATE_HZ))
    x[:, 45 * RATE_HZ :] *= 0.4
    x[1, 60 * RATE_HZ : 80 * RATE_HZ] *= 0.003
    faults = millwatch.explore(Recording(x, RATE_HZ)).faults
    assert faults[["sensor", "fault", "start_s", "duration_s"]].values.tolist() == [
        ["channel 2", "too quiet", 60, 20]
    ]


def test_loudness_is_the_power_of_the_samples():
    x = np.random.default_rng(0).normal(0, 0.01, (1, 20 * RATE_HZ))
    found = millwatch.explore(Recording(x, RATE_HZ))
    assert found.overview.picture(0, 1).loudness_db[0, 1] == pytest.approx(-40, abs=1)
    assert (len(found.states), len(found.events), found.has_clock) == (1, 0, False)


def test_a_named_manifest_trains(day, found, tmp_path, monkeypatch):
    idle = found.periods.set_index("file")["label"][name_of(16)]
    names = ["--name", "State a=coal", "--name", f"{idle}=idle"]
    assert not run(monkeypatch, day, "-o", tmp_path / "labels.csv", *names)
    assert millwatch.train(tmp_path / "labels.csv").labels == ("coal", "idle")
    with pytest.raises(MillwatchError, match="no 'state Z' to name"):
        found.manifest({"state Z": "coal"})


def test_the_command_keeps_a_manifest_that_exists(day, tmp_path, monkeypatch):
    report, manifest = tmp_path / "day.html", tmp_path / "day.csv"
    assert not run(monkeypatch, day, "--report", report, "--channels", "1,3")
    assert {entry.channels for entry in read_data(manifest)} == {"1,3"}
    manifest.write_text(mine := manifest.read_text().replace("state A", "coal"))
    assert "may hold your own labels" in run(monkeypatch, day, "-o", manifest)
    assert not run(monkeypatch, day / name_of(2), "--report", report)
    assert manifest.read_text() == mine


def test_no_manifest_points_into_an_archive(day, tmp_path, monkeypatch):
    packed = shutil.make_archive(tmp_path / "day", "zip", day)
    assert "Unpack it" in run(monkeypatch, packed, "-o", tmp_path / "day.csv")


def test_the_report_shows_it_all(found, day, tmp_path):
    with open_page(millwatch.report.exploration_report(found, [day]).write(tmp_path / "day.html")) as visit:
        text = visit.page.inner_text("body")
    assert not visit.errors and not visit.outside_requests
    assert all(part in text for part in ("A sensor failed", "event A", "clipped", "2026-03-02 09:40:00"))


def test_stray_and_damaged_files_are_named_and_left_out(day, tmp_path):
    (tmp_path / "broken.wav").write_bytes(b"RIFF")
    soundfile.write(tmp_path / "a mono.wav", np.random.default_rng(0).normal(0, 0.1, 3 * RATE_HZ), RATE_HZ)
    found = millwatch.explore([tmp_path, day / name_of(0), day / name_of(1)])
    assert len(found.recordings) == 2 and [each[:6] for each in found.failures][:1] == ["a mono"]
    assert "broken.wav" in found.failures[1]


@pytest.mark.parametrize(
    ("samples", "message"),
    [(np.zeros((1, 30_000)), "channel 1 is flat"), (np.arange(100.0)[None], "shorter than one window")],
)
def test_nothing_to_hear_is_an_error(samples, message):
    with pytest.raises(MillwatchError, match=message):
        millwatch.explore(Recording(samples, RATE_HZ))


def test_one_window_is_enough():
    found = millwatch.explore(Recording(np.random.default_rng(0).normal(size=(2, RATE_HZ)), RATE_HZ))
    assert found.manifest()[["start_s", "end_s", "label"]].values.tolist() == [[0, 1, "state A"]]
    assert "1 state" in millwatch.report.exploration_report(found).html()


@pytest.mark.parametrize("seed", range(5))
def test_the_path_is_the_cheapest_of_all(seed):
    costs, path = np.random.default_rng(seed).random((6, 3)), np.empty(6, np.intp)
    cheapest_path(costs.copy(), 0.3, path)
    paths = np.array(list(itertools.product(range(3), repeat=6)))
    totals = costs[np.arange(6), paths].sum(axis=1) + 0.3 * (np.diff(paths) != 0).sum(axis=1)
    assert path.tolist() == paths[totals.argmin()].tolist()


def test_a_few_rows_of_noise_do_not_stand_apart():
    a, b = np.random.default_rng(0).normal(size=(2, 8, 500))
    assert abs(separation(a, b)) < 2 and separation(a, b + 1) > 10


def test_a_few_short_recordings_of_two_states_give_two_states():
    crusher = simulate.Crusher(7, iron_kg=1)

    def clip(number):
        parts = [(0.6, False), (3, False), (2, number % 8 in (3, 6)), (3, False)]
        runs = [crusher.run(s, coal=number % 8 > 1, iron=iron).samples for s, iron in parts]
        return Recording(np.hstack(runs[1:]), RATE_HZ)

    assert millwatch.explore(list(map(clip, range(24)))).states["share"].tolist() == [0.75, 0.25]


def test_rare_idling_stands_out_from_the_state_of_its_day():
    rng = np.random.default_rng(0)
    slices = [day + rng.normal(size=(15, 40)) for day in rng.normal(0, 20, (8, 40)) for _ in range(9)]
    slices[0] = idle = slices[0] - 10
    states = States.fit([each.astype(np.float32) for each in slices])
    assert states.deviations(idle, states.of(idle)).mean() < -8
