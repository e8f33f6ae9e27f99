"""How often known windows, unknown classes and broken sensors are marked `unfamiliar`."""

import tempfile
from pathlib import Path

import numpy as np
from real_sets import parser, tasks
from timing import Table

import millwatch
from millwatch import simulate
from millwatch.evaluation.splits import split
from millwatch.methods.method import Settings
from millwatch.model.labels import Role
from millwatch.model.training.dataset import Dataset, load_dataset
from millwatch.model.training.fitting import fit_models
from millwatch.model.training.segments import select


def fit(data: Dataset, rows: np.ndarray) -> millwatch.Model:
    """Only a guard's status depends on the method, which may name the foreign body. Otherwise the quickest serves."""
    method = "auto" if Role.FOREIGN in data.roles.values() else "loudness"
    return fit_models(data.take(rows), {method: Settings()}, 0)[method]


def not_ok(model: millwatch.Model, data: Dataset, rows: np.ndarray) -> np.ndarray:
    times = np.zeros(rows.sum())
    return model.read_windows(data.windows.take(rows), data.vitals[rows], times, times).status != "ok"


def broken_sensors_ok(model: millwatch.Model, data: Dataset) -> dict[str, int]:
    """How many windows are `ok` with noise or hum at the data's own loudness, or with one gain a hundred times."""
    rng = np.random.default_rng(0)
    samples = np.hstack(np.concatenate(list(data.windows.batches())))
    time_s = np.arange(samples.shape[1]) / model.rate_hz
    loudness = np.repeat(
        samples.reshape(len(samples), -1, model.window.n_times).std(axis=2), model.window.n_times, 1
    )
    noise = rng.standard_normal(samples.shape)
    hum = sum(np.sin(2 * np.pi * 50 * k * time_s) / k**2 for k in (1, 3, 5)) + 0.02 * noise
    gains = np.ones((len(samples), 1))
    gains[-1] = 100
    cases = {"white noise": loudness * noise, "hum": loudness * hum, "gain": gains * samples}
    return {
        name: int((model.predict(millwatch.Recording(x, model.rate_hz))["status"] == "ok").sum())
        for name, x in cases.items()
    }


def measure(table: Table, name: str, data: Dataset) -> float:
    labels = data.table["label"].to_numpy()
    known = np.concatenate(
        [not_ok(fit(data, train), data, test) for train, test in split(data.table).folds]
    ).mean()
    unknown = {
        label: not_ok(fit(data, labels != label), data, labels == label).mean() for label in data.labels
    }
    table.note(f"{name}: held-out groups of known classes", f"{100 * known:.1f} %")
    each = ", ".join(f"{label} {100 * share:.0f}" for label, share in unknown.items())
    table.note(f"{name}: a class kept out", f"{100 * np.mean(list(unknown.values())):.1f} % ({each})")
    sample = data.take(np.arange(len(labels)) % (1 + len(labels) // 300) == 0)
    for case, n_ok in broken_sensors_ok(fit(data, data.wanted), sample).items():
        table.at_most(f"{name}: ok windows of {case}", n_ok, 0)
    return 100 * known


def main() -> None:
    table = Table("Windows that are not ok")
    for name, data in tasks(parser(__doc__).parse_args()).items():
        if data.labels:
            measure(table, name, data)
    with tempfile.TemporaryDirectory() as folder:
        manifests = {
            "simulated mill": simulate.write_mill(Path(folder, "mill"), seed=11),
            "simulated crusher": simulate.write_crusher(Path(folder, "crusher"), seed=11, continuous_runs=0),
        }
        for name, manifest in manifests.items():
            known = measure(table, name, load_dataset(select(manifest).segments, window_s=1.0))
            table.at_most(f"{name}: known windows marked", known, 2, " %")


if __name__ == "__main__":
    main()
