import numpy as np
import pytest
from naive import impacts as naive

from millwatch import simulate
from millwatch.features.attacks_1 import N_ATTACK_FEATURES, attacks
from millwatch.features.impact_inputs_1 import network_inputs
from millwatch.features.impacts_1 import Impacts1
from millwatch.features.rings_1 import rings
from millwatch.recordings.spikes import count_spikes, remove_spikes


def struck(rate_hz, times_s, seed=0):
    """A second of noise, with a ring at each time that is weaker than the one before."""
    rng, t = np.random.default_rng(seed), np.arange(rate_hz) / rate_hz
    x = rng.standard_normal(rate_hz)
    for index, start_s in enumerate(times_s):
        x += (
            60
            * 0.6**index
            * (t >= start_s)
            * np.exp(-np.abs(t - start_s) / 0.01)
            * rng.standard_normal(rate_hz)
        )
    return (x - x.mean()).astype(np.float32)


@pytest.mark.parametrize("rate_hz", [10_240, 2_000, 48_000])
def test_impacts_are_those_of_the_naive_twin(rate_hz):
    find, x = Impacts1(rate_hz, rate_hz), struck(rate_hz, [0.5, 0.2, 0.75])
    usual = np.random.default_rng(0).standard_normal((1, len(find.bands_hz)), np.float32)
    found, (onsets, levels) = find(x[None], usual), naive.impacts(x, 2 * find.hop, find.most, usual[0])
    assert found.frames[:3].tolist() == onsets[:3]
    np.testing.assert_allclose((found.frames[:3] + 1) * find.hop / rate_hz, [0.5, 0.2, 0.75], atol=0.012)
    # The background is found by bisection, to within 3.5 %.
    np.testing.assert_allclose(found.levels.transpose(2, 0, 1)[:3], levels[:3], atol=0.04)


@pytest.mark.parametrize(("rate_hz", "gain"), [(10_240, 1), (1_000, 1e-9), (48_000, 2e9)])
def test_attacks_and_rings_are_those_of_the_naive_twin_at_any_gain(rate_hz, gain):
    find, x = Impacts1(rate_hz, rate_hz), struck(rate_hz, [0.5, 0.05, 0.75])
    rows = np.array([x[::-1], x]) * np.float32(gain)
    found = find(rows)
    wanted = [naive.attack(x, onset, find.hop) for onset in found.frames[found.rows == 1]]
    np.testing.assert_allclose(attacks(rows, found, find.hop).T[found.rows == 1], wanted, atol=1e-3)
    wanted = [naive.ring(x, onset, find.hop) for onset in found.frames[found.rows == 1]]
    peaks = rings(rows, found.rows, found.frames, find.hop)
    np.testing.assert_allclose(peaks.T[found.rows == 1], wanted, atol=1e-2)


def test_a_body_that_rings_throughout_a_window_is_not_taken_for_its_background():
    find, t = Impacts1(10_240, 10_240), np.arange(10_240) / 10_240
    noise = np.random.default_rng(0).standard_normal((41, 10_240), np.float32)
    usual = np.median(find(noise[1:]).details, axis=0, keepdims=True)
    x = noise[:1] + np.float32(8 * np.exp(-((t + 0.2) % 0.3) / 0.12) * np.sin(2 * np.pi * 2000 * t))
    band = np.abs(find.bands_hz - 2000).argmin()
    alone, helped = (find(x, known).levels[1, band, 0] for known in (None, usual))
    assert helped - alone == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("n_bands", "n_impacts"), [(43, 37), (13, 32), (48, 1), (43, 0)])
def test_the_networks_inputs_are_those_of_the_naive_twin(n_bands, n_impacts):
    rng = np.random.default_rng(0)
    levels, attacks = (
        rng.random((*shape, n_impacts), np.float32) * 5 for shape in ((5, n_bands), (N_ATTACK_FEATURES,))
    )
    inputs = network_inputs(levels, attacks, np.arange(n_impacts) % 2, 2)
    assert inputs.shape[1] == n_impacts
    for i, column in enumerate(inputs.T):
        own = levels[..., i]
        wanted = [*own.ravel(), *naive.summaries(own), *attacks[:, i], i % 2 == 0, i % 2 == 1]
        np.testing.assert_allclose(column, wanted, atol=1e-4)


def test_a_row_does_not_depend_on_its_gain_or_on_other_rows():
    find, x = Impacts1(10_240, 10_240), struck(10_240, [0.3, 0.6])
    alone, among = find(x[None]), find(np.array([np.full_like(x, np.nan), x * 2.0**40, 0 * x]))
    assert set(among.rows) == {1}
    np.testing.assert_allclose(among.levels, alone.levels, atol=1e-4)


def test_spikes_are_counted_and_leave_no_trace():
    clean = simulate.Crusher(0).run(2, coal=True).samples[None].astype(np.float32)
    spiky = clean.copy()
    spiky[0, 1, [100, 5000, 9000]] += [50, -0.5, 0.2]
    assert remove_spikes(spiky).tolist() == [[0, 3, 0]]
    np.testing.assert_allclose(spiky, clean, atol=0.01)


def test_a_spike_that_is_hardly_higher_than_the_signal_is_removed_even_beside_a_loud_impact():
    clean = simulate.Crusher(0).run(1, coal=True).samples[None].astype(np.float32)
    clean[..., 9000:9100] += np.random.default_rng(0).normal(0, 30 * clean.std(), 100)
    places = np.arange(100, 8900, 220)
    height = 9 * np.diff(clean[..., :8900], 4).std(axis=2, keepdims=True) / np.sqrt(70)
    spiky = clean.copy()
    spiky[..., places] += height
    assert remove_spikes(spiky).max() <= len(places)
    assert (np.abs(spiky - clean)[..., places] < height / 2).mean() >= 0.85


def test_neither_noise_nor_iron_is_a_spike():
    crusher = simulate.Crusher(1, noise_db=-30, iron_kg=0.1)
    signals = *crusher.run(10, iron=True).samples, np.random.default_rng(0).normal(size=100_000)
    assert [count_spikes(x) for x in signals] == [0] * 4
