"""Options that several commands share."""

import functools
import inspect
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from millwatch.cores import MAX_JOBS, use_cores
from millwatch.errors import MillwatchError


def decimal(given: str | float) -> float:
    """Read an option's number, which may have a decimal comma unless that could also separate thousands."""
    text = str(given).strip()
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        fraction, whole = text.replace(",", "."), text.replace(",", "")
        raise typer.BadParameter(f"{text} may mean {fraction} or {whole}. Write the one that you mean.")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number. Write it as in 1250.5, with no unit.") from None


Rate = Annotated[
    float | None,
    typer.Option("--rate", parser=decimal, metavar="HZ", help="The sample rate of files that state none."),
]
Tacho = Annotated[
    str | None,
    typer.Option(
        metavar="CHANNEL",
        help="The channel with one pulse for each turn of the mill, by name or by number from 1.",
    ),
]
Channels = Annotated[
    str | None,
    typer.Option(
        "--channels",
        metavar="LIST",
        help="The channels to use, by name or by number from 1, separated by commas.  [default: all]",
    ),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        "--timezone",
        metavar="ZONE",
        help="The time zone of times that state none, such as Europe/Berlin or UTC.",
    ),
]
DateOrder = Annotated[
    str | None,
    typer.Option(
        "--date-order",
        metavar="ORDER",
        help="The order of day, month and year in dates such as 05/06/26: dmy, mdy or ymd.",
    ),
]
Historian = Annotated[
    list[Path] | None,
    typer.Option(
        "--historian",
        metavar="FILE",
        help="An export from the plant's historian. Repeat the option for several files.",
    ),
]
TagName = Annotated[
    str | None,
    typer.Option("--tag", metavar="NAME", help="The tag in that export which gives the level or the state."),
]
HistorianTimezone = Annotated[
    str | None,
    typer.Option(
        "--historian-timezone", metavar="ZONE", help="The export's time zone, if it differs from --timezone."
    ),
]
Lag = Annotated[
    str | None,
    typer.Option(
        "--lag",
        metavar="SPAN",
        help="How far the historian's clock is ahead of the recorder's, such as 1h or -90s.",
    ),
]
MaxGap = Annotated[
    str | None,
    typer.Option(
        "--max-gap",
        metavar="SPAN",
        help="If the tag has no sample for longer than this, such as 30min, that time counts as an outage and is "
        "not used.",
    ),
]
Running = Annotated[
    str | None,
    typer.Option(
        "--running",
        metavar="TAG",
        help='A tag that says when the mill runs, or a condition such as "power>500".',
    ),
]
CrashStops = Annotated[
    Path | None,
    typer.Option(
        "--crash-stops",
        metavar="FILE",
        help="A table with the times of crash stops and the levels measured in them. They correct the tag, or "
        "serve in its place.",
    ),
]
LevelName = Annotated[
    str | None,
    typer.Option("--level-name", metavar="NAME", help="The name that outputs give the level, such as fill."),
]
LevelUnit = Annotated[
    str | None, typer.Option("--level-unit", metavar="UNIT", help="The level's unit, such as % or t.")
]
Seed = Annotated[
    int,
    typer.Option(
        "--seed",
        min=0,
        max=2**32 - 1,
        help="The seed for random numbers. The same seed gives the same result.",
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        metavar="N",
        min=1,
        max=MAX_JOBS,
        help="How many processor cores to use.  [default: all]",
    ),
]
SeveralData = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...",
        help="The recordings to learn from: folders with a subfolder for each label, manifests, or "
        "LABEL=PATH, as in normal=recordings. With --historian, they need no labels.",
        show_default=False,
    ),
]
DataArgument = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="The labelled recordings: a folder with a subfolder for each label, or a manifest.",
        show_default=False,
    ),
]
ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file that `millwatch train` wrote.")
]
TableOutput = Annotated[
    Path | None,
    typer.Option(
        "-o",
        "--output",
        metavar="FILE",
        help="Write the table to this .csv, .xlsx or .parquet file, and do not print it.",
    ),
]
Window = Annotated[
    float,
    typer.Option(
        "--window",
        parser=decimal,
        metavar="SECONDS",
        help="The length of signal that gets one answer. On a mill, it should span a whole turn.",
    ),
]
ModelWindow = Annotated[
    float | None,
    typer.Option(
        "--window",
        parser=decimal,
        metavar="SECONDS",
        help="The length of signal that gets one answer.  [default: 1, or a mill's turn if its sound shows that]",
    ),
]
Bounds = Annotated[
    str | None,
    typer.Option(
        "--bounds",
        metavar="LIST",
        help="The levels that divide the load states. With 20,40 they are underload, normal and overload.",
    ),
]
States = Annotated[
    str | None,
    typer.Option(
        "--states",
        metavar="LIST",
        help="Your own names for the load states between the bounds, separated by commas.",
    ),
]
Labels = Annotated[
    str | None, typer.Option("--labels", metavar="LIST", help="Use only these labels, separated by commas.")
]
Idle = Annotated[
    Path | None,
    typer.Option(
        "--idle",
        metavar="FILE",
        help="For the method cwt-resnet: a recording of the machine running empty.  [default: the labels with "
        "the role idle]",
    ),
]
RolePairs = Annotated[
    list[str] | None,
    typer.Option(
        "--role",
        metavar="LABEL=ROLE",
        help="Say what a label means: normal, underload, overload, foreign, nuisance, idle, stopped or other. "
        "Repeat the option for several labels.",
    ),
]
SettingPairs = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Change a setting of the method. `millwatch methods` lists them."
    ),
]


@dataclass(frozen=True)
class ReadingOptions:
    """The options of every command that reads recordings. Each field has the name of the library's keyword."""

    rate_hz: Rate = None
    channels: Channels = None
    jobs: Jobs = None

    def keywords(self) -> dict[str, Any]:
        """The arguments for the library function that the command calls."""
        return {name: value for name, value in vars(self).items() if name != "jobs"}


@dataclass(frozen=True)
class ClockOptions(ReadingOptions):
    """The options of a command that also needs to know when recordings were made."""

    timezone: Timezone = None
    date_order: DateOrder = None


@dataclass(frozen=True)
class HistorianOptions(ClockOptions):
    """The options of a command that can compare recordings with a historian's tag."""

    historian: Historian = None
    tag: TagName = None
    historian_timezone: HistorianTimezone = None
    lag: Lag = None
    max_gap: MaxGap = None

    @property
    def inputs(self) -> list[Path | None]:
        """The files that these options name, which no output may replace."""
        return [*(self.historian or ())]


@dataclass(frozen=True)
class TruthOptions(HistorianOptions):
    """The options of a command that can take its levels from the plant's records."""

    running: Running = None
    crash_stops: CrashStops = None
    level_name: LevelName = None
    level_unit: LevelUnit = None

    @property
    def inputs(self) -> list[Path | None]:
        return [*super().inputs, self.crash_stops]


@dataclass(frozen=True)
class TrainingOptions(TruthOptions):
    """The options that `train` and `evaluate` share. A new field becomes an option of both."""

    labels: Labels = None
    roles: RolePairs = None
    bounds: Bounds = None
    states: States = None
    idle: Idle = None
    tacho: Tacho = None
    settings: SettingPairs = None
    seed: Seed = 0

    def keywords(self) -> dict[str, Any]:
        return super().keywords() | {
            "settings": parse_settings(self.settings),
            "roles": parse_roles(self.roles),
        }


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of its `options` parameter, and run it on `--jobs` cores."""
    own = dict(inspect.signature(command).parameters)
    group = own.pop("options").annotation
    shared = inspect.signature(group).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        options = group(**{name: given.pop(name) for name in shared})
        with cores(options.jobs):
            command(**given, options=options)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own.values(), *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def cores(jobs: int | None) -> AbstractContextManager[None]:
    """Limit the work to `jobs` cores. Polars reads its limit from the environment when it is first needed."""
    if jobs:
        os.environ["POLARS_MAX_THREADS"] = str(jobs)
    return use_cores(jobs)


def paths_in(data: list[str]) -> list[Path]:
    from millwatch.recordings.datasets.folders import label_and_path

    return [label_and_path(each)[1] for each in data]


def parse_roles(pairs: list[str] | None) -> dict[str, str]:
    """Split each LABEL=ROLE at its last equals sign, since a label may hold one and a role cannot."""
    for pair in pairs or []:
        if "=" not in pair:
            raise MillwatchError(f"--role takes LABEL=ROLE, such as Zahn=foreign, not {pair!r}.")
    return dict(pair.rpartition("=")[::2] for pair in pairs or [])


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    settings = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise MillwatchError(f"--set takes NAME=VALUE, not {pair!r}.")
        settings[name.strip()] = value.strip()
    return settings
