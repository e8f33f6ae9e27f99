"""`auto` beside aeon's MiniRocket.

    python benchmarks/auto.py [N_FILES]

Our fit includes reading the files and making the changed copies of the windows. Our prediction includes the checks of
the sensors and of novelty, and the table of rows. A model that guards a crusher also judges every impact, so it is
timed too, on signals with about 40 impacts a second. MiniRocket's time does not depend on the signal.
"""

import logging
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import recordings
from aeon.classification.convolution_based import MiniRocketClassifier
from timing import Table, best_seconds

import millwatch

RATE_HZ, N_CHANNELS, FILE_S = 12_940, 4, 10
MODELS = {
    "auto": ("noise", None),
    "auto, guarding": ("impacts", {"low": "normal", "middle": "normal", "high": "foreign"}),
}


def beside_peers(table: Table, n_files: int = 15) -> None:
    logging.getLogger("millwatch").setLevel(logging.ERROR)
    ours = {}
    # Ours first: the peer's threads spin for a while after they finish.
    for name, (signal, roles) in MODELS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = recordings.write(Path(scratch), n_files, FILE_S * RATE_HZ, N_CHANNELS, RATE_HZ, signal)
            files = sorted(folder.rglob("*.wav"))
            x = np.concatenate(
                [np.split(np.float32(millwatch.read(f).samples), FILE_S, axis=1) for f in files]
            )
            labels = np.repeat([file.parent.name for file in files], FILE_S)
            model = millwatch.train(folder, roles=roles)
            fit_s = best_seconds(partial(millwatch.train, folder, roles=roles), budget_s=4, warm=False)
        assert (model.impacts is not None) == bool(roles)
        many, one = (millwatch.Recording(np.hstack(x[:n]), RATE_HZ) for n in (len(x), 1))
        ours[name] = fit_s, *(best_seconds(partial(model.predict, each)) for each in (many, one))

    peer = MiniRocketClassifier(random_state=0, n_jobs=-1).fit(x[::FILE_S], labels[::FILE_S])
    peer_fit_s = best_seconds(lambda: peer.fit(x, labels), warm=False)
    peer_one_s = best_seconds(lambda: peer.predict(x[:1]))
    peer_many_s = best_seconds(lambda: peer.predict(x), warm=False)
    n = len(x)
    for name, (fit_s, many_s, one_s) in ours.items():
        table.ratio(f"{name}, fitting, a window of 4 x 12,940", fit_s / n, "MiniRocket", peer_fit_s / n, 5)
        table.ratio(f"{name}, predicting, a window of {n}", many_s / n, "MiniRocket", peer_many_s / n, 75)
        table.note("  one window alone", f"{one_s * 1e3:.3f} ms; {peer_one_s / one_s:.1f}x")


if __name__ == "__main__":
    beside_peers(Table("auto beside MiniRocket"), *map(int, sys.argv[1:]))
