"""Bringing a model file of an earlier format to the present one as it loads, so that no other code knows of them."""

from collections.abc import Callable
from dataclasses import replace

from millwatch.model.file.container import FORMAT_VERSION, Container
from millwatch.model.file.from_format_2 import from_format_2

# Each step converts the format of its key to the next one. A step has no side effects, and never changes once its
# result is released.
_STEPS: dict[int, Callable[[Container], Container]] = {
    1: lambda container: container,  # Format 2 only added arrays, which its files may lack as well.
    2: from_format_2,
}


def upgraded(container: Container) -> Container:
    for version in range(container.format_version, FORMAT_VERSION):
        container = replace(_STEPS[version](container), format_version=version + 1)
    return container
