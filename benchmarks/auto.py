"""`auto` beside aeon's MiniRocket."""

import tempfile
from pathlib import Path

import numpy as np
import recordings
from aeon.classification.convolution_based import MiniRocketClassifier
from timing import Table, best_seconds

import millwatch

RATE_HZ, N_CHANNELS = 12_940, 4


def beside_peers(table: Table) -> None:
    """Ours includes the checks of health and familiarity, the table of rows and, to fit, reading the files."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = recordings.write(Path(scratch), 15, 10 * RATE_HZ, N_CHANNELS, RATE_HZ)
        files = sorted(folder.rglob("*.wav"))
        x = np.concatenate([np.split(np.float32(millwatch.read(f).samples), 10, axis=1) for f in files])
        labels = np.repeat([file.parent.name for file in files], 10)
        # Ours first: the peer's threads spin for a while after they finish.
        fit_s, model = best_seconds(lambda: millwatch.train(folder), budget_s=4), millwatch.train(folder)
    many, one = (millwatch.Recording(np.hstack(x[:n]), RATE_HZ) for n in (len(x), 1))
    many_s, one_s = best_seconds(lambda: model.predict(many)), best_seconds(lambda: model.predict(one))
    peer = MiniRocketClassifier(random_state=0, n_jobs=-1).fit(x[::10], labels[::10])
    peer_s = best_seconds(lambda: peer.fit(x, labels), warm=False)
    table.ratio("auto, fitting, a window of 4 x 12,940", fit_s / len(x), "MiniRocket", peer_s / len(x), 5, 20)
    peer_one_s = best_seconds(lambda: peer.predict(x[:1]))
    peer_s = best_seconds(lambda: peer.predict(x), warm=False)
    table.ratio(
        f"auto, predicting, a window of {len(x)}", many_s / len(x), "MiniRocket", peer_s / len(x), 20, 50
    )
    table.note("  one window alone", f"{one_s * 1e3:.3f} ms; {peer_one_s / one_s:.1f}x")


if __name__ == "__main__":
    beside_peers(Table("auto beside MiniRocket"))
