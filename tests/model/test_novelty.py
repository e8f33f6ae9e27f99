import numpy as np
import pandas as pd
import pytest
from scipy.signal import iirpeak, lfilter
from tones import write

import millwatch
from millwatch import Recording, simulate
from millwatch.learn.folds import held_out_scores

RATE_HZ = 10_240
FILLS = {"underload": (13, 15, 17, 18), "normal": (25, 28, 32, 36), "overload": (44, 48, 52, 56)}
PLANTS = [{"noise_db": 10}, {"hum_db": 10}, {"neighbour_db": 0, "neighbour_size": 1}]


def share_ok(model, sounds):
    return pd.concat(model.predict(Recording(x.samples, RATE_HZ)) for x in sounds)["status"].eq("ok").mean()


def campaign(folder, plant):
    rows = [(label, fill) for label, fills in FILLS.items() for fill in fills]
    files = [
        write(folder / f"{fill}.wav", simulate.Mill(fill, **plant).run(8, fill).samples, RATE_HZ)
        for _, fill in rows
    ]
    return pd.DataFrame(rows, columns=["label", "level"]).assign(file=files)


@pytest.mark.parametrize("column", ["label", "level"])
@pytest.mark.parametrize("plant", PLANTS, ids=str)
def test_a_stopped_mill_in_a_loud_plant_is_no_load_state_and_an_overloaded_one_is(tmp_path, plant, column):
    millwatch.train(campaign(tmp_path, plant)[["file", column]]).save(tmp_path / "m.mw")
    model = millwatch.load_model(tmp_path / "m.mw")
    mills = [simulate.Mill(seed, **plant) for seed in range(100, 110)]
    # A twin has the same peaks, so only the impacts tell.
    assert share_ok(model, (mill.stand(5) for mill in mills)) <= (0.1 if "neighbour_db" in plant else 0)
    assert share_ok(model, (mill.run(5, 50) for mill in mills)) >= 0.95


def test_a_loud_neighbours_peaks_do_not_pass_for_those_of_an_overload():
    def mills(first):
        return [simulate.Mill(seed, neighbour_db=10) for seed in range(first, first + 8)]

    runs = {
        label: [
            Recording(mill.run(4, fill).samples, RATE_HZ)
            for mill, fill in zip(mills(10 * fills[0]), 2 * fills, strict=True)
        ]
        for label, fills in FILLS.items()
    }
    model = millwatch.train(runs, "loudness")
    assert share_ok(model, (mill.stand(5) for mill in mills(0))) <= 0.05
    assert share_ok(model, (mill.run(5, 50) for mill in mills(0))) >= 0.95


def test_a_stopped_mill_is_marked_whatever_the_method(tmp_path):
    model = millwatch.train(
        campaign(tmp_path, PLANTS[0])[["file", "label"]], "ewt-mfe-pnn", settings={"scales": 3}
    )
    assert share_ok(model, [simulate.Mill(100, **PLANTS[0]).stand(10)]) == 0


def test_a_level_that_was_seldom_recorded_keeps_its_weaker_evidence(tmp_path):
    sounds = [
        (fill, simulate.Mill(fill, noise_db=10).run(30 if fill < 50 else 6, fill))
        for fill in (12, 15, 18, 55)
    ]
    rows = [(write(tmp_path / f"{fill}.wav", x.samples, RATE_HZ), fill) for fill, x in sounds]
    model = millwatch.train(pd.DataFrame(rows, columns=["file", "level"]))
    assert share_ok(model, [sounds[-1][1]]) == 1


def test_a_low_tone_shows_a_speed_that_moves_it_by_under_a_bin_and_a_resonance_as_narrow_does_not():
    def sound(seed, duration_s, speed=1, wear=1):
        rng, time_s = np.random.default_rng(seed), np.arange(2000 * duration_s) / 2000
        ringing = lfilter(*iirpeak(120 * wear, 60, 2000), rng.normal(0, 15, len(time_s)))
        return Recording(
            ringing + rng.normal(size=len(time_s)) + 2 * np.sin(2 * np.pi * 61 * speed * time_s), 2000
        )

    rows = [(sound(day, 16), 30 + day, day) for day in range(3)]
    model = millwatch.train(pd.DataFrame(rows, columns=["file", "level", "group"]), "loudness")

    def share(words, **change):
        return model.predict(sound(9, 20, **change))["reason"].str.contains(words).mean()

    assert share("speed is higher", speed=1.05) >= 0.9 and share("speed is lower", speed=0.95) >= 0.9
    assert share("speed", speed=1.025) == share("speed", wear=0.92) == 0


def crushing(seed, duration_s, iron_at_s=()):
    edges = [0, *(edge for start_s in iron_at_s for edge in (start_s, start_s + 3)), duration_s]
    plan = [(("coal", "iron")[i % 2], edges[i], edges[i + 1]) for i in range(len(edges) - 1)]
    return np.hstack(
        [block.samples for block in simulate.crushing(simulate.Crusher(seed, noise_db=-6, iron_kg=0.3), plan)]
    )


@pytest.mark.parametrize("with_idle", [False, True])
def test_iron_in_normal_running_does_not_make_iron_familiar(tmp_path, caplog, with_idle):
    rows = [
        (write(tmp_path / f"{s}.wav", crushing(s, 60, [30] * (s > 1)), RATE_HZ), "normal") for s in range(5)
    ]
    if with_idle:
        rows.append((write(tmp_path / "idle.wav", simulate.Crusher(0).run(10).samples, RATE_HZ), "idle"))
    model = millwatch.train(pd.DataFrame(rows, columns=["file", "label"]))
    assert with_idle or "impacts unlike the rest" in caplog.text
    for seed in (10, 11):
        raised_s = model.events(Recording(crushing(seed, 60, [10, 40]), RATE_HZ), "unfamiliar")["raised_s"]
        np.testing.assert_allclose(raised_s, [11, 41], atol=1)


def test_held_out_scores_keep_their_order_and_never_see_their_own_group():
    groups = np.array([3, 0, 3, 1, 0, 7, 1])
    rows = np.column_stack([groups, np.arange(7)])

    def score(seen, new):
        assert not set(seen[:, 0]) & set(new[:, 0])
        return new[:, 1]

    assert held_out_scores(score, rows, groups).tolist() == list(range(7))
