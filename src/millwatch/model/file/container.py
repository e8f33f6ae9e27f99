"""The model file as a container: a zip archive of JSON, plain arrays and ONNX graphs."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from millwatch.errors import InvalidValue, MillwatchError
from millwatch.features.sets import KNOWN, FeatureSet
from millwatch.stored import Stored

FORMAT_VERSION = 3
MAX_BYTES = 2 << 30
"""What a model may unpack to. ResNet-50 takes under 100 MB."""

_HEAD = "model.json"


@dataclass(frozen=True)
class Container:
    description: dict[str, Any]
    parts: dict[str, Stored]
    format_version: int = FORMAT_VERSION

    @property
    def feature_sets(self) -> set[FeatureSet]:
        return {features for part in self.parts.values() for features in part.features}


class _Index(BaseModel):
    """What the head says of one part."""

    model_config = ConfigDict(defer_build=True)

    values: dict[str, Any]
    arrays: list[str]
    graph: bool
    features: tuple[FeatureSet, ...] = ()


class _Head(BaseModel):
    """All its other keys are the description."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    format: str
    format_version: Annotated[int, Field(ge=1)]
    parts: dict[str, _Index]


def write_container(container: Container) -> bytes:
    """Pack a model into the bytes of its file. The archive holds no dates, so the same model always gives the same
    bytes.
    """
    index = {
        name: {
            "features": list(map(asdict, part.features)),
            "values": part.values,
            "arrays": list(part.arrays),
            "graph": part.graph is not None,
        }
        for name, part in container.parts.items()
    }
    head = {"format": "millwatch-model", "format_version": container.format_version}
    head |= {**container.description, "parts": index}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEAD), json.dumps(head, ensure_ascii=False, indent=1))
        for name, part in container.parts.items():
            for key, array in part.arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}/{key}.npy"), "w") as member:
                    np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
            if part.graph is not None:
                archive.writestr(zipfile.ZipInfo(f"{name}/graph.onnx"), part.graph)
    return content.getvalue()


def read_container(file: Path | BinaryIO) -> Container:
    """Read a model file of the present or an earlier format, without upgrading it."""
    try:
        with zipfile.ZipFile(file) as archive:
            container = _unzip(archive)
    except (MillwatchError, MemoryError):
        raise
    except PermissionError as error:
        raise MillwatchError(f"it cannot be read ({error.strerror}).") from error
    except Exception as error:  # Zip, JSON and NumPy each have their own ways to fail.
        raise _damaged(error) from error
    for features in container.feature_sets - KNOWN:
        raise MillwatchError(
            f"it uses the feature set {features}, which this version of millwatch does not have. Upgrade millwatch."
        )
    return container


@contextmanager
def blaming_the_file() -> Iterator[None]:
    """Report a missing key, or a wrong type, value or shape, in this block as damage to the model file."""
    try:
        yield
    except MillwatchError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise _damaged(error) from error


def _unzip(archive: zipfile.ZipFile) -> Container:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise MillwatchError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GiB.")
    raw = json.loads(archive.read(_HEAD))
    if raw["format_version"] > FORMAT_VERSION:
        raise MillwatchError(
            f"it has format {raw['format_version']}, and this millwatch reads up to format {FORMAT_VERSION}. "
            "Upgrade millwatch."
        )
    head = _Head.model_validate(raw)
    parts = {
        name: Stored(
            part.values,
            {key: _array(archive.read(f"{name}/{key}.npy")) for key in part.arrays},
            archive.read(f"{name}/graph.onnx") if part.graph else None,
            part.features,
        )
        for name, part in head.parts.items()
    }
    return Container(head.model_extra or {}, parts, head.format_version)


def _array(content: bytes) -> NDArray[Any]:
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.dtype.kind not in "if" or np.isnan(array).any():
        raise ValueError("an array in it holds something other than numbers")
    return array


def _damaged(error: Exception) -> MillwatchError:
    cause = str(error).partition("\n")[0].strip("\"'") or type(error).__name__
    if isinstance(error, ValidationError):
        invalid = InvalidValue.first_in(error)
        cause = invalid.describe(".".join(map(str, invalid.place)), show_value=False)
    return MillwatchError(
        f"it is damaged, or is not a millwatch model ({cause}). Copy it again, or train it again."
    )
