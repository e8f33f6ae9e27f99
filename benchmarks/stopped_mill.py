"""How often a stopped mill is `ok` in a loud plant, and how often a running one is not. All is simulated."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from timing import Table

import millwatch
from millwatch.simulate import LOAD_STATES, Mill

PLANTS = {
    "The usual noise": {},
    "Noise +5 dB": {"noise_db": 5},
    "Noise +10 dB": {"noise_db": 10},
    "Noise +15 dB": {"noise_db": 15},
    "Hum +10 dB": {"hum_db": 10},
    "A larger mill, 0 dB": {"neighbour_db": 0},
    "A larger mill, +10 dB": {"neighbour_db": 10},
    "A twin mill, 0 dB": {"neighbour_db": 0, "neighbour_size": 1},
    "A twin mill, +10 dB": {"neighbour_db": 10, "neighbour_size": 1},
}


def record(folder: Path, plant: dict, seeds: np.random.SeedSequence, stopped: bool = False) -> pd.DataFrame:
    """Thirty runs of 10 s, with fills spread over the middle three fifths of each state."""
    folder.mkdir()
    rows = []
    for run, seed in enumerate(seeds.spawn(30)):
        label, (low, high) = list(LOAD_STATES.items())[run % 3]
        level = low + (high - low) * np.random.default_rng(seed.spawn(1)[0]).uniform(0.2, 0.8)
        mill, file = Mill(seed, **plant), folder / f"{run}.wav"
        sound = mill.stand(10) if stopped else mill.run(10, level)
        soundfile.write(file, sound.samples.T, sound.rate_hz, "FLOAT")
        rows.append({"file": file, "label": label, "level": level})
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seeds = np.random.SeedSequence(parser.parse_args().seed)
    table = Table("Windows that are ok. The status does not depend on the method")
    with tempfile.TemporaryDirectory() as scratch:

        def recorded(name: str, plant: str, stopped: bool = False) -> pd.DataFrame:
            return record(Path(scratch, f"{name} {plant}"), PLANTS[plant], seeds.spawn(1)[0], stopped)

        def ok(model: millwatch.Model, name: str, plant: str) -> float:
            return 100 * model.predict(Path(scratch, f"{name} {plant}"))["status"].eq("ok").mean()

        for plant in PLANTS:
            recorded("stopped", plant, stopped=True)
        for plant in PLANTS:
            training = recorded("training", plant)
            recorded("running", plant)
            for kind, columns in {"states": ["file", "label"], "levels": ["file", "level"]}.items():
                model = millwatch.train(training[columns])
                shares = {other: ok(model, "stopped", other) for other in PLANTS}
                worst = max(shares, key=shares.__getitem__)
                table.note(
                    f"{plant}, {kind}",
                    f"running {ok(model, 'running', plant):.1f} %, stopped {shares[plant]:.1f} %; "
                    f"stopped in any plant at most {shares[worst]:.1f} % ({worst})",
                )


if __name__ == "__main__":
    main()
