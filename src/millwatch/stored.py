"""A trained part of a model, in the form in which the model file holds it."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from numpy.typing import NDArray
from pydantic import TypeAdapter

from millwatch.features.sets import FeatureSet


@dataclass(frozen=True)
class Stored:
    """Every constant that a part applies in prediction, so that a change of the defaults changes no stored model."""

    values: dict[str, Any] = field(default_factory=dict)
    """Anything that JSON holds."""
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Numeric arrays."""
    graph: bytes | None = None
    """An ONNX graph."""
    features: tuple[FeatureSet, ...] = ()
    """The feature sets that the part reads."""

    def value(self, name: str, kind: Any) -> Any:
        """Return the value called `name`, checked and converted to the type `kind`."""
        return _adapter(kind).validate_python(self.values[name])


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def nested(name: str, arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Prefix the keys of a component's arrays with `name`, to keep them apart from the part's own arrays."""
    return {f"{name}/{key}": array for key, array in arrays.items()}


def within(name: str, arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Return the arrays that `nested` prefixed with `name`. The result is empty if there are none."""
    return {
        key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")
    }
