"""Which of a recording's channels answer to a model's."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from millwatch.errors import MillwatchError


@dataclass(frozen=True)
class Channels:
    """How many channels there are, and their names where the source gives any."""

    count: int
    names: tuple[str, ...] | None = None

    def __str__(self) -> str:
        names = f" ({', '.join(self.names)})" if self.names else ""
        return f"{self.count} channel{'s' * (self.count != 1)}{names}"

    def name(self, index: int) -> str:
        return self.names[index] if self.names else f"channel {index + 1}"

    def find_in(self, offered: "Channels", *, owner: str, chosen: bool = False) -> list[int]:
        """The index in `offered` of each of these channels: by name where both have names, else by position.

        Names that differ are refused, unless there is nothing to confuse or the user has `chosen` the channels.
        """
        by_position = True
        if self.names and offered.names:
            for keys in (_keys, _keys_without_serial):
                wanted, present = keys(self.names), keys(offered.names)
                if len(set(wanted)) == self.count and all(present.count(key) == 1 for key in wanted):
                    return [present.index(key) for key in wanted]
            by_position = chosen or self.count == 1 or wanted == present
        if by_position and offered.count == self.count:
            return list(range(self.count))
        remedy = (
            "Record with the same sensors."
            if offered.count < self.count
            else "Say which to use, in that order, with --channels."
        )
        raise MillwatchError(f"it has {offered}, but {owner} has {self}. {remedy}")


def _keys(names: Sequence[str]) -> list[str]:
    return ["".join(name.casefold().split()) for name in names]


def _keys_without_serial(names: Sequence[str]) -> list[str]:
    """Some programs open every name with the number of the run or the device: `X097_DE`, `Dev2/ai0`."""
    keys = _keys(names)
    shared = re.match(r"(.*[_/.:-])?", os.path.commonprefix(keys) if len(keys) > 1 else "")[0]  # type: ignore[index]  # noqa: RUF071
    return [re.sub(r"\d", "", shared) + key[len(shared) :] for key in keys]
