import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.signal import resample_poly

from millwatch import simulate
from millwatch.batch import backlog, pieces
from millwatch.batch.ledger import Ledger

RATE_HZ = 10_240


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """Simulated: two long recordings, one of them at twice the rate, a text table, and twenty short ones."""
    folder = tmp_path_factory.mktemp("archive")
    samples = simulate.Crusher(3).run(40, coal=True).samples.T
    soundfile.write(folder / "long.wav", np.tile(samples, (3, 1)), RATE_HZ, "PCM_24")
    soundfile.write(folder / "fast.wav", resample_poly(samples, 2, 1), 2 * RATE_HZ, "FLOAT")
    table = pd.DataFrame(samples[: 9 * RATE_HZ], columns=["1", "2", "3"]).add_prefix("ch")
    table.set_axis(table.index / RATE_HZ).to_csv(folder / "text.csv", index_label="time_s")
    for index, part in enumerate(np.split(samples, 20)):
        soundfile.write(folder / f"short{index:02}.wav", part, RATE_HZ, "PCM_16")
    return folder


@pytest.fixture(autouse=True)
def short_pieces(monkeypatch):
    """Four windows each, and three to a bundle."""
    monkeypatch.setattr(backlog, "_BUNDLE_PIECES", 3)
    monkeypatch.setattr(pieces, "PIECE_SAMPLES", 1 << 17)


@pytest.fixture
def finished(monkeypatch):
    """The (key, number) of each piece that ends. `finished.then` is called after each round of them."""

    class Finished(list):
        def then(self):
            pass

    seen, add = Finished(), Ledger.add

    def spy(self, rows):
        add(self, rows)
        seen.extend(row[:2] for row in rows)
        seen.then()

    monkeypatch.setattr(Ledger, "add", spy)
    return seen
