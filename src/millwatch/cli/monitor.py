"""`millwatch monitor`."""

import logging
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from millwatch.cli.options import Bounds, Channels, DateOrder, Rate, States, Timezone, decimal
from millwatch.errors import MillwatchError

_ADDRESS = "[HOST:]PORT"


def monitor(
    target: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL|PLANT.toml|STATE",
            help="A model file to monitor one machine, a plant file to monitor many, or a state folder to "
            "review on the page.",
        ),
    ],
    source: Annotated[
        str | None,
        typer.Option(
            "--source",
            metavar="SOURCE",
            help="Where the signal comes from: a recording to replay, a folder to watch, - for raw samples on "
            "standard input, pcm:PIPE, sound:DEVICE, simulate:mill or simulate:crusher.",
        ),
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(
            parser=decimal,
            metavar="X",
            help="Replay or simulate this many times faster than real time. 0 is as fast as possible.  [default: "
            "1]",
        ),
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder for the journal and the clips.  [default: millwatch-state, or none for a replay]",
        ),
    ] = None,
    http: Annotated[
        str | None,
        typer.Option(
            metavar=_ADDRESS,
            help="Serve the operator's page, the JSON API and Prometheus metrics on this port.",
        ),
    ] = None,
    opcua: Annotated[str | None, typer.Option(metavar=_ADDRESS, help="Serve OPC UA on this port.")] = None,
    modbus: Annotated[
        str | None, typer.Option(metavar=_ADDRESS, help="Serve Modbus TCP on this port.")
    ] = None,
    mqtt: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Publish to this MQTT broker, as in mqtt://host:1883/prefix."),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name",
            metavar="NAME",
            help="The machine's name on every output.  [default: the model file's name]",
        ),
    ] = None,
    event: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL",
            help="Also raise a latching alarm on events of this label, or of unfamiliar. Repeat the option for "
            "several.",
        ),
    ] = None,
    bounds: Bounds = None,
    states: States = None,
    rate: Rate = None,
    channels: Channels = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    shell: Annotated[
        str | None,
        typer.Option(
            metavar="CHANNEL",
            help="Also measure the mill's speed and the charge's angles, from this sensor on the shell.",
        ),
    ] = None,
    tacho: Annotated[
        str | None,
        typer.Option(
            metavar="CHANNEL",
            help="The channel with one pulse for each turn, from which the angles are measured.",
        ),
    ] = None,
    input_channels: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="How many channels the raw samples or the sound card have.  [default: as many as the model]",
        ),
    ] = None,
    pcm_format: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT",
            help="The format of raw samples: s16le, s24le, s32le, f32le or f64le.  [default: s16le]",
        ),
    ] = None,
    stale_after: Annotated[
        float | None,
        typer.Option(
            parser=decimal,
            metavar="SECONDS",
            help="A value's quality turns bad after this long without a new reading.  [default: 2.5 windows]",
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only check the settings, the models and the sources' paths.")
    ] = False,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Only export the journal as CSV files, with the labelled clips, into this folder. Give the "
            "plant file or the state folder in place of a model.",
        ),
    ] = None,
) -> None:
    """Monitor machines live, and raise alarms.

    The monitor prints readings and alarms as JSON lines, keeps a journal, and can serve a page for operators and the
    control system. It runs until Ctrl-C.

    \b
    Examples:
      millwatch monitor mill.mw --source incoming/ --http 8080
      millwatch monitor plant.toml
      millwatch monitor millwatch-state --export export
    """
    from millwatch.monitor import check_plant, read_plant

    servers = {"http": http, "opcua": opcua, "modbus": modbus}
    shared: dict[str, Any] = {key: _address(key, text) for key, text in servers.items() if text is not None}
    shared |= _given(state=state and state.absolute(), mqtt=None if mqtt is None else {"url": mqtt})
    machine = _given(
        source=source,
        name=name,
        speed=speed,
        bounds=bounds,
        states=states,
        rate_hz=rate,
        channels=channels,
        rotation=_given(shell=shell, tacho=tacho) or None,
        input_channels=input_channels,
        pcm_format=pcm_format,
        timezone=timezone,
        date_order=date_order,
        stale_after_s=stale_after,
        alarms={_as_name(label).lower(): {"label": label, "kind": "event"} for label in event}
        if event
        else None,
    )
    is_plant_file = target.suffix.lower() == ".toml"
    if export:
        _export(read_plant(target, **shared).state if is_plant_file else state or target, export)
        return
    if target.is_dir():
        if others := [key for key in (*shared, *machine) if key != "http"] + ["check"] * check:
            raise MillwatchError(
                f"{target} is a folder, so it would be reviewed as a state folder, which takes only --http. "
                f"Leave out {others[0]}, or name a model file first, and give a folder to watch with --source."
            )
        from millwatch.service import review

        _log_with_times()
        review(target, shared.get("http", {}))
        return
    if is_plant_file and machine:
        raise MillwatchError(
            f"{target} holds each machine's settings. Set {next(iter(machine))} there, and not by an option."
        )
    if not is_plant_file and source is None:
        raise MillwatchError(
            "Say where the signal comes from, such as --source recording.wav, or give a .toml plant file."
        )
    machine = {"name": _as_name(target.stem), "model": target} | machine
    plant = read_plant(target, **shared) if is_plant_file else check_plant({"machine": [machine], **shared})
    if check:
        from millwatch.service import prepare

        prepare(plant)
        print(f"{target}: no mistakes found.")
        return
    run_logged(plant)


def run_logged(plant: Any) -> None:
    """Run the monitor, with the time in front of each message."""
    from millwatch.service import run

    _log_with_times()
    run(plant)


def _log_with_times() -> None:
    """Use logging's own handler, which survives a full disk where `print` would fail."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.getLogger("millwatch").handlers = [handler]


def _export(state: Path | None, out: Path) -> None:
    from millwatch.monitor import export

    print(*export(state or Path(), out), sep="\n")


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _as_name(text: str) -> str:
    return re.sub(r"\W+", "-", text)[:64].strip("-") or "machine"


def _address(option: str, text: str) -> dict[str, Any]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal():
        raise MillwatchError(
            f"--{option} takes a port, or a host and a port as 127.0.0.1:8080, not {text!r}."
        )
    return _given(host=host.strip("[]") or None, port=int(port))
