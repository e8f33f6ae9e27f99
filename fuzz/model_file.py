"""Fuzzes the model file: `python fuzz/model_file.py -max_total_time=60`.

A zip's checksums stop nearly every change to its bytes. So most inputs are edits to the members of a whole model,
which is then packed again. A model that loads must also predict, list events and save.
"""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import atheris
import numpy as np
from harness import fuzz

import millwatch
from millwatch.model.model import model_from_bytes

STORED = Path(__file__).parents[1] / "tests" / "stored"
PATHS = sorted(STORED.glob("format_[23]/*.mw"))
FILES = [path.read_bytes() for path in PATHS]
MEMBERS = [
    {name: archive.read(name) for name in archive.namelist()}
    for archive in (zipfile.ZipFile(io.BytesIO(f)) for f in FILES)
]
PROBES = [
    millwatch.read(own if (own := path.with_suffix(".wav")).exists() else path.with_name("probe.wav"))
    for path in PATHS
]
ODD = [
    None,
    True,
    0,
    -1,
    1,
    2,
    63,
    10**7,
    10**30,
    0.5,
    1e-300,
    1e300,
    float("nan"),
    float("inf"),
    "",
    "x",
    [],
    {},
    [0],
    ["a", "a"],
    [[]],
]


def places(node: Any) -> list[tuple[Any, Any]]:
    """Every container in a JSON document, with each of its keys."""
    keys = (
        list(node) if isinstance(node, dict) else range(min(len(node), 3)) if isinstance(node, list) else []
    )
    return [place for key in keys for place in [(node, key), *places(node[key])]]


def edit_description(content: bytes, source: atheris.FuzzedDataProvider) -> bytes:
    document = json.loads(content)
    node, key = source.PickValueInList(places(document))
    if source.ConsumeIntInRange(0, 7):
        node[key] = source.PickValueInList(ODD)
    else:
        del node[key]
    return json.dumps(document).encode()


def edit_array(content: bytes, source: atheris.FuzzedDataProvider) -> bytes:
    array, number = (
        np.atleast_1d(np.load(io.BytesIO(content))),
        source.PickValueInList([0, -1, 1e9, 1e300, np.nan, np.inf]),
    )
    with np.errstate(all="ignore"):
        spoilt = array.copy()
        at = source.ConsumeIntInRange(0, max(array.size - 1, 0))
        spoilt.flat[at : at + 1] = np.array(number).astype(array.dtype)
        choices = [
            array[:-1],
            array[:0],
            array[..., :1],
            array[None],
            array.T,
            array.sum(),
            array * number,
            spoilt,
        ]
        choices += [array.astype(dtype) for dtype in ("?", "i1", ">f8", "c8", "U3")]
    np.save(edited := io.BytesIO(), source.PickValueInList(choices))
    return edited.getvalue()


def edit_bytes(content: bytes, source: atheris.FuzzedDataProvider) -> bytes:
    at = source.ConsumeIntInRange(0, len(content))
    new = source.ConsumeBytes(source.ConsumeIntInRange(0, 8))
    return content[:at] + new + content[at + len(new) :]


def damaged(index: int, source: atheris.FuzzedDataProvider) -> bytes:
    way = source.ConsumeIntInRange(0, 7)
    if way == 0:
        return edit_bytes(FILES[index], source)
    members = dict(MEMBERS[index])
    name = "model.json" if way > 4 else source.PickValueInList(list(members))
    edit = edit_description if name == "model.json" else edit_array if name.endswith(".npy") else edit_bytes
    members[name] = (edit_bytes if way == 1 else edit)(members[name], source)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def use(content: bytes) -> None:
    source = atheris.FuzzedDataProvider(content)
    index = source.ConsumeIntInRange(0, len(FILES) - 1)
    model, probe = model_from_bytes(damaged(index, source)), PROBES[index]
    rows = model.predict(probe)
    assert rows["confidence"][rows["label"].notna()].between(0, 1).all()
    model.events(probe, "unfamiliar")
    model_from_bytes(model.to_bytes())


if __name__ == "__main__":
    for file, probe in zip(FILES, PROBES, strict=True):
        model_from_bytes(file).events(probe, "unfamiliar")
    fuzz(use, [np.random.default_rng(seed).bytes(24) for seed in range(8)])
