"""What a label means is decided once, in training, and everything else goes by that."""

import logging
import shutil

import numpy as np
import pandas as pd
import pytest
from tones import RATE, campaign, tone, write

import millwatch
from millwatch import MillwatchError, Recording
from millwatch.model.default_alarms import default_alarms
from millwatch.model.labels import spelt_role
from millwatch.model.training.segments import select


@pytest.mark.parametrize(
    ("role", "labels"),
    [
        ("foreign", ["iron", "Tramp Iron", "iron bolt", "steel_plate_2", "Eisen", "pieces of metal", "铁块"]),
        ("idle", ["idle", "Idling", "no load", "No-Load", "empty"]),
        ("stopped", ["stop", "OFF", "standstill"]),
        ("overload", ["over", "Overloaded"]),
        (
            None,
            [
                "iron ore",
                "no iron",
                "non-metal",
                "ferrous ore",
                "steel balls",
                "铁矿",
                "offset",
                "coal",
                "12",
            ],
        ),
    ],
)
def test_spelling_supplies_a_default(role, labels):
    assert [spelt_role(label) for label in labels] == [role] * len(labels)


@pytest.mark.parametrize(
    ("labels", "roles", "alarms"),
    [
        (["empty", "full"], None, {}),
        (["empty", "half full", "full"], None, {}),
        (["coal", "empty"], None, {"unfamiliar": ("unfamiliar",)}),
        (["coal", "False alarm"], None, {"unfamiliar": ("unfamiliar",)}),
        (["coal", "wood"], None, {}),
        (["coal", "wood"], {"COAL": "normal", "wood": "Normal"}, {"unfamiliar": ("unfamiliar",)}),
        (["coal", "Zahn", "iron bolt"], {"Zahn": "foreign"}, {"iron": ("Zahn", "iron bolt")}),
        (["coal", "iron"], {"iron": "other"}, {}),
        (["fine", "choked"], {"choked": "overload"}, {"overload": ("choked",)}),
    ],
)
def test_the_roles_decide_the_alarms_and_are_stored(tmp_path, labels, roles, alarms):
    millwatch.train(campaign(tmp_path, labels), roles=roles).save(tmp_path / "m.mw")
    assert default_alarms(millwatch.load_model(tmp_path / "m.mw")) == alarms


def test_a_load_state_takes_a_role_too_and_keeps_it_under_other_bounds(tmp_path):
    table = pd.read_csv(campaign(tmp_path))
    data = pd.DataFrame({"file": [tmp_path / file for file in table["file"]], "level": [20, 22, 40, 42]})
    model = millwatch.train(data, bounds=[30], states="fine,choked", roles={"choked": "overload"})
    assert default_alarms(model.with_states([35], "fine,choked")) == {"overload": ("choked",)}


@pytest.mark.parametrize("label", ["idle", "idling", "No load"])
def test_every_spelling_of_idle_is_the_noise_to_subtract(tmp_path, label):
    segments = select(campaign(tmp_path, ["coal", label], seconds=0.1), labels="coal").segments
    assert [segment.entry.label for segment in segments if segment.idle] == [label] * 2


def test_training_says_the_roles_and_alarms_and_asks_about_a_rare_label(tmp_path, caplog):
    caplog.set_level(logging.INFO, "millwatch")
    data = {"coal": [Recording(tone(100, 20), RATE)], "Zahn": [Recording(tone(300, 4), RATE)]}
    millwatch.train(data)
    assert "Zahn=other and coal=normal" in caplog.text and '--role "Zahn=foreign"' in caplog.text
    caplog.clear()
    millwatch.train(data, roles={"Zahn": "foreign"})
    assert "in the monitor: iron (on Zahn)" in caplog.text and "has no role" not in caplog.text


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({"Zahn": "foreign"}, "labels are: high, low"),
        ({"low": "iron"}, "not a role.*foreign"),
        ("low", "form"),
    ],
)
def test_a_wrong_role_is_refused(tmp_path, roles, cause):
    with pytest.raises(MillwatchError, match=cause):
        millwatch.train(campaign(tmp_path, seconds=0.1), roles=roles)


def test_the_level_of_a_stopped_mill_is_not_learnt(tmp_path):
    table = pd.read_csv(campaign(tmp_path, ["low", "high", "stopped"]))
    data = table.assign(file=[tmp_path / file for file in table["file"]], level=[20, 22, 40, 42, 31, 31])
    rows = millwatch.train(data).predict(tmp_path / "2_0.wav")
    assert rows["label"].eq("stopped").all() and rows["level"].isna().all()


@pytest.mark.parametrize("column", ["label", "level"])
def test_one_recording_under_two_answers_is_refused(tmp_path, column):
    one = write(tmp_path / "one.wav", np.hstack([np.zeros((1, RATE)), tone(100)]))
    data = pd.DataFrame({"file": [one, shutil.copy(one, tmp_path / "copy.wav")], column: ["20", "40"]})
    with pytest.raises(
        MillwatchError, match=rf"one.wav and .*copy.wav hold the same recording, with the {column}"
    ):
        millwatch.train(data)


def test_recordings_that_only_open_alike_are_no_copies():
    opening = tone(50, 1)
    data = {
        label: [Recording(np.hstack([opening, tone(hz)]), RATE)] for label, hz in [("a", 100), ("b", 200)]
    }
    assert millwatch.train(data).labels == ("a", "b")


def test_training_files_that_begin_with_silence_cannot_calibrate(tmp_path):
    for seed in range(3):
        write(
            tmp_path / "days" / f"{seed}.wav", np.hstack([np.zeros((1, 5 * RATE // 2)), tone(100, seed=seed)])
        )
    model = millwatch.train(f"normal={tmp_path / 'days'}")
    with pytest.raises(MillwatchError, match="new to the model"):
        millwatch.calibrate(model, shutil.copy(tmp_path / "days" / "0.wav", tmp_path / "x.wav"), "unfamiliar")
    new = Recording(np.hstack([np.zeros((1, 5 * RATE // 2)), tone(100, seed=9)]), RATE)
    assert millwatch.calibrate(model, new, "unfamiliar").hours > 0


def test_an_alarms_name_stands_for_its_only_label(tmp_path):
    manifest = campaign(tmp_path, ["coal", "tramp iron", "Zahn"])
    assert millwatch.train(manifest).event_rule("Iron").target == "tramp iron"
    with pytest.raises(MillwatchError, match="Choose from"):
        millwatch.train(manifest, roles={"Zahn": "foreign"}).event_rule("iron")
