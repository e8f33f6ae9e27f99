"""A user's choice of channels, and how a recording's channels are matched to those of a model."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from millwatch.errors import MillwatchError
from millwatch.recordings.units import unit_of
from millwatch.wording import counted

ChannelChoice = str | int | Sequence[str | int] | None
"""Channels by name or by number from 1, as a sequence or as text with commas."""


def parse_channels(choice: ChannelChoice) -> list[str | int]:
    """Split a choice into its names and numbers. Digits in a text stay text, since a column may be named with
    digits.

    Numbers may also be separated by semicolons or spaces, so that a cell of a CSV manifest needs no quotes.

    >>> parse_channels("shell, 2,"), parse_channels("1; 3"), parse_channels(2), parse_channels(None)
    (['shell', '2'], ['1', '3'], [2], [])
    """
    if choice is None:
        return []
    if isinstance(choice, str):
        if re.fullmatch(r"[\d; ]+", choice):
            return re.findall(r"\d+", choice)
        return [part.strip() for part in choice.split(",") if part.strip()]
    items = [choice] if isinstance(choice, Integral | int) else choice
    try:
        return [int(item) if isinstance(item, Integral) else str(item) for item in items]
    except TypeError:
        raise MillwatchError(f"channels must be names or numbers from 1, not {choice!r}.") from None


def channel_numbers(choice: ChannelChoice) -> tuple[int, ...] | None:
    """Return the numbers of the chosen channels, or None if any of them is chosen by name or is not a valid number.

    >>> channel_numbers("3, 1"), channel_numbers("3, shell"), channel_numbers([0]), channel_numbers(None)
    ((3, 1), None, None, ())
    """
    items = [str(item).strip() for item in parse_channels(choice)]
    return tuple(map(int, items)) if all(item.isdecimal() and int(item) for item in items) else None


@dataclass(frozen=True)
class Tacho:
    """The channel that carries one pulse for each turn. It does not count as a sensor."""

    place: int
    """How many sensors come before it."""
    name: str | None = None
    number: int | None = None


@dataclass(frozen=True)
class Channels:
    """How many channels there are, and their names where the source gives any."""

    count: int
    names: tuple[str, ...] | None = None
    units: tuple[str, ...] | None = None
    numbers: tuple[int, ...] | None = None
    """Their places in the file, from 1, where the user picked them by number."""
    tacho: Tacho | None = None
    """The tacho is not included in the count, the names, the units or the numbers."""

    def __str__(self) -> str:
        names = f" ({', '.join(self.names)})" if self.names else ""
        return f"{counted(self.count, 'channel')}{names}" + " and a tacho" * bool(self.tacho)

    def name(self, index: int) -> str:
        is_after_tacho = bool(self.tacho and index >= self.tacho.place)
        return self.names[index] if self.names else f"channel {index + 1 + is_after_tacho}"

    def with_tacho(self, channel: str | int) -> "Channels":
        """Return these channels with one of them set apart as the tacho."""
        place = self.index_of(channel)
        if self.count == 1:
            raise MillwatchError("it has one channel, and a model needs a sensor beside the tacho.")
        lists = self.names, self.units, self.numbers
        rest: list[Any] = [each and each[:place] + each[place + 1 :] for each in lists]
        tacho = Tacho(
            place, self.names[place] if self.names else None, self.numbers[place] if self.numbers else None
        )
        return Channels(self.count - 1, rest[0], rest[1], rest[2], tacho)

    @property
    def inputs(self) -> "Channels":
        """The channels that a recording must have: the sensors, with the tacho in its place among them."""
        if not (tacho := self.tacho):
            return self
        pairs = (self.names, tacho.name), (self.units, ""), (self.numbers, tacho.number)
        lists: list[Any] = [each and (*each[: tacho.place], own, *each[tacho.place :]) for each, own in pairs]
        return Channels(self.count + 1, *lists)

    @property
    def tacho_name(self) -> str | None:
        return self.inputs.name(self.tacho.place) if self.tacho else None

    def tacho_last(self, of_inputs: Sequence[Any]) -> list[Any]:
        """Reorder a list that has one value for each of `inputs`, so that the tacho's value comes last."""
        values = list(of_inputs)
        if self.tacho:
            values.append(values.pop(self.tacho.place))
        return values

    def index_of(self, channel: str | int) -> int:
        """Return the index of a channel, given its name in any letter case or its number from 1."""
        keys, [key] = _keys(self.names or ()), _keys([str(channel)])
        if isinstance(channel, str) and key in keys:
            return keys.index(key)
        if key.isdecimal() and 1 <= int(key) <= self.count:
            return int(key) - 1
        raise MillwatchError(f"there is no channel {channel!r}: it has {self}.")

    def find_in(self, offered: "Channels", *, owner: str, chosen: bool = False) -> list[int]:
        """Return the index in `offered` of each of these channels. They match by name if both have names, else by
        position.

        Different names are refused, unless there is only one channel or the user has `chosen` the channels. `owner`
        names the model or recording that these channels belong to, for the message.
        """
        by_position = True
        if self.names and offered.names:
            for keys in (_keys, _keys_without_serial):
                wanted, present = keys(self.names), keys(offered.names)
                if len(set(wanted)) == self.count and all(present.count(key) == 1 for key in wanted):
                    return [present.index(key) for key in wanted]
            by_position = chosen or self.count == 1 or wanted == present
        elif self.numbers and not chosen and offered.count >= max(self.numbers):
            return [number - 1 for number in self.numbers]
        if by_position and offered.count == self.count:
            return list(range(self.count))
        remedy = (
            "Record with the same sensors."
            if offered.count < self.count
            else "Say which channels to use, in that order, with --channels."
        )
        raise MillwatchError(f"it has {offered}, but {owner} has {self}. {remedy}")

    def scales_from(self, offered: "Channels", picks: Sequence[int], *, owner: str) -> list[float]:
        """Return the factors that convert the picked channels to these units. A channel without a unit is not
        scaled.
        """
        if not (self.units and offered.units):
            return [1.0] * self.count
        pairs = zip(self.units, picks, strict=True)
        return [_factor(offered.name(pick), offered.units[pick], own, owner) for own, pick in pairs]


def _factor(channel: str, unit: str, wanted: str, owner: str) -> float:
    if not (unit and wanted) or unit == wanted:
        return 1.0
    given, own = unit_of(unit), unit_of(wanted)
    if given and own and given.quantity != own.quantity:
        raise MillwatchError(
            f"{channel} is {given.quantity} in {unit}, but {owner} has {own.quantity} in {wanted} there. "
            f"Choose the channel of the same sensor with --channels, or export it in {wanted}."
        )
    if given and own:
        return given.size / own.size
    if _keys([unit]) != _keys([wanted]):
        logging.getLogger("millwatch").warning(
            f"{channel} is in '{unit}', but {owner} has '{wanted}'. millwatch cannot convert between these units, "
            f"so it uses the numbers unchanged. If the units really differ, export the recording in '{wanted}'."
        )
    return 1.0


def _keys(names: Sequence[str]) -> list[str]:
    return ["".join(name.casefold().split()) for name in names]


def _keys_without_serial(names: Sequence[str]) -> list[str]:
    """Ignore the digits in a prefix that all names share. It numbers the run or the device, as in `X097_DE` or
    `Dev2/ai0`.
    """
    keys = _keys(names)
    shared = re.match(r"(.*[_/.:-])?", os.path.commonprefix(keys) if len(keys) > 1 else "")[0]  # type: ignore[index]  # noqa: RUF071
    return [re.sub(r"\d", "", shared) + key[len(shared) :] for key in keys]
