"""Reading a plant file, and explaining its mistakes in plain words."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from millwatch.errors import InvalidValue, MillwatchError, about
from millwatch.monitor.config import settings
from millwatch.monitor.config.settings import Plant
from millwatch.recordings.characters import open_text

MAX_BYTES = 2 << 20
MAX_LINE = 2000
"""The TOML parser's time grows with the square of a key's length, and it fails on thousands of digits."""
_TABLES: dict[Any, Any] = {
    "machine": settings.MachineSettings,
    "journal": settings.JournalSettings,
    "http": settings.HttpSettings,
    "opcua": settings.OpcuaSettings,
    "modbus": settings.ModbusSettings,
    "mqtt": settings.MqttSettings,
}
_SECRETS = {"token", "password", "url"}


def read_plant(path: str | os.PathLike[str], **overrides: Any) -> Plant:
    """Read and check a plant file, and return its settings. Relative paths start from the file's folder.

    `overrides` replace the file's top-level values, or single values in its tables, as in `http={"port": 8081}`. A
    mistake raises a `MillwatchError` that names the machine and the setting. See also `check_plant`.
    """
    path = Path(path)
    with about(path):
        try:
            if path.stat().st_size > MAX_BYTES:
                raise MillwatchError(
                    f"it is larger than the {MAX_BYTES >> 20} MB that a plant file may have. Check that it is "
                    "the right file."
                )
            with open_text(path) as file:
                text = file.read()
            for number, line in enumerate(text.split("\n"), 1):
                if len(line) > MAX_LINE:
                    raise MillwatchError(f"line {number} has over {MAX_LINE} characters. Split it.")
            values = tomllib.loads(text)
        except OSError as error:
            raise MillwatchError(
                f"it cannot be read ({error.strerror}). Check the file's name and its permissions."
            ) from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise MillwatchError(
                f"it is not valid TOML: {error}. Use plain spaces, straight quotes, single quotes around a "
                "Windows path, and a decimal point in numbers."
            ) from None
        for key, value in overrides.items():
            is_table = isinstance(value, dict) and isinstance(values.get(key), dict)
            values[key] = values[key] | value if is_table else value
        return check_plant({"state": "millwatch-state"} | values, path.parent)


def check_plant(values: dict[str, Any], folder: Path = Path()) -> Plant:
    """Check settings that are laid out like a plant file, and return them. Relative paths start from `folder`.

    >>> plant = check_plant({"machine": [{"name": "Mill 1", "model": "mill.mw", "source": "incoming"}]})
    >>> plant.machine[0].smoothing_s
    5
    """
    try:
        return Plant.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        raise MillwatchError(_describe(InvalidValue.first_in(error), values)) from None


def check_http(values: dict[str, Any]) -> settings.HttpSettings:
    """Check the table `[http]` alone, for a page that is served without a monitor."""
    try:
        return settings.HttpSettings.model_validate(values, context={"folder": Path()})
    except ValidationError as error:
        raise MillwatchError(
            f"{InvalidValue.first_in(error).describe('--http', show_value=False)}."
        ) from None


def _describe(invalid: InvalidValue, values: dict[str, Any]) -> str:
    """Say what is wrong, in terms of the plant file's machines and tables."""
    place = list(invalid.place)
    if place == ["machine"]:
        return f"it needs 1 to {settings.MAX_MACHINES} machines, each under a line [[machine]]."
    table, where = _TABLES.get(place[0]) if len(place) > 1 else Plant, ""
    if place[:1] == ["machine"]:
        machine = values["machine"][place[1]]
        name = machine.get("name") if isinstance(machine, dict) else None
        is_named = isinstance(name, str) and name and name.isprintable()
        where, place = f"machine {name if is_named else int(place[1]) + 1}: ", place[2:]
        if place[:1] == ["alarms"]:
            table, place = settings.AlarmSettings, [part for part in place if part != "[key]"]
        else:
            place = place[:1]
    key = ".".join(map(str, place))
    if invalid.code == "extra_forbidden" and table:
        known = list(table.model_fields)
        near = difflib.get_close_matches(str(place[-1]).lower(), known, 1)
        remedy = f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(known)}."
        return f"{where}there is no setting {key}. {remedy}"
    if invalid.code in ("model_type", "dict_type"):
        return f"{where}{key or 'it'} must be a table of settings, under a heading in square brackets."
    return f"{where}{invalid.describe(key, show_value=_SECRETS.isdisjoint(place))}."
