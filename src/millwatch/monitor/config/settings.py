"""The settings of a plant file. Any that would expose the plant are refused before a server starts to listen."""

import ipaddress
import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StrictInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from millwatch.model.check_due import CHECK_EVERY_DAYS
from millwatch.recordings.clock.zones import find_zone

MAX_MACHINES = 1000
_SHORTEST_SECRET = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.casefold() == "localhost"


def located(folder: Path, path: str | Path) -> Path:
    return folder / os.path.expanduser(path)  # noqa: PTH111  Path's own fails on a name such as "~old".


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return located((info.context or {}).get("folder", Path()), path)


def _legible(path: Any) -> Any:
    """Between double quotes, TOML reads the backslash in C:\\temp as the start of a tab."""
    if re.search(r"[\0-\x1f]", str(path)):
        raise ValueError(f"{str(path)!r} holds a control character. Put single quotes around a Windows path")
    return path


def _host(host: str) -> str:
    with suppress(UnicodeError):
        if re.fullmatch(rb"[\w.:%-]+", host.encode("idna")):
            return host
    raise ValueError(f"{host!r} must be a computer's name or address, such as 127.0.0.1")


def _speed(speed: float) -> float:
    if 0 < speed < 0.001:
        raise ValueError(f"it must be at least 0.001, or 0 for as fast as possible, not {speed:g}")
    return speed


def _zone(name: str) -> str:
    find_zone(name)
    return name


def _name(name: str) -> str:
    """Names are restricted because they become MQTT topics, OPC UA node ids, web addresses and file names."""
    if not re.fullmatch(r"\w(?:[\w -]{0,62}\w)?", name):
        raise ValueError(f"{name!r} must be up to 64 letters and digits, with - _ or spaces between them")
    return name


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _secret(variable: str) -> Any:
    return Field(default_factory=lambda: SecretStr(os.environ.get(variable, "")))


Place = Annotated[Path, AfterValidator(_legible), AfterValidator(_beside_the_file)]
Name = Annotated[str, AfterValidator(_name)]
Word = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Several = BeforeValidator(lambda value: [value] if isinstance(value, int | float) else value)
Amount = Annotated[float, Field(ge=0), BeforeValidator(_no_boolean)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_no_boolean)]
Speed = Annotated[
    float, Field(ge=0, allow_inf_nan=True), BeforeValidator(_no_boolean), AfterValidator(_speed)
]
Port = Annotated[int, Field(ge=0, le=65535), BeforeValidator(_no_boolean)]
Priority = Literal["high", "medium", "low"]
PcmFormat = Literal["s16le", "s24le", "s32le", "f32le", "f64le"]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class AlarmSettings(_Table):
    """The table `[machine.alarms.NAME]`. A setting that is left out keeps the default of that alarm."""

    enabled: bool = True
    label: str | None = None
    kind: Annotated[Literal["event", "state"] | None, Word] = None
    priority: Annotated[Priority | None, Word] = None
    latch: bool | None = None
    on_delay_s: Amount | None = None
    off_delay_s: Amount | None = None
    limit: Positive | None = None
    """For `liner_impacts` only: the number of impacts in a turn that raises the alarm."""


class RotationSettings(_Table):
    """The table `[machine.rotation]`. A channel is a name or a number from 1, and by default is the model's."""

    shell: StrictInt | str | None = None
    tacho: StrictInt | str | None = None
    diameter_m: Positive | None = None
    offset_deg: float = 0


class MachineSettings(_Table):
    """One `[[machine]]` of a plant file. docs/monitor.md explains each setting."""

    name: Name
    model: Place
    source: Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_legible)]
    rate_hz: Annotated[Positive, Field(le=10_000_000)] | None = None
    channels: Annotated[str | list[StrictInt | str] | None, Several] = None
    speed: Speed = 1
    input_channels: Annotated[int, Field(ge=1, le=1024), BeforeValidator(_no_boolean)] | None = None
    pcm_format: Annotated[PcmFormat, Word] = "s16le"
    settle_s: Amount = 2
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, Word] = None
    clock_behind_s: Annotated[Amount, Field(le=1e9)] = 0
    only_within: Place | None = None
    stale_after_s: Positive | None = None
    bounds: Annotated[str | list[float] | None, Several] = None
    states: str | list[str] | None = None
    level_unit: Annotated[str, Field(max_length=32)] | None = None
    smoothing_s: Amount = 5
    deadband: Amount | None = None
    stopped_below_db: Positive | None = None
    drift_span_s: Positive = 600
    drift_share: Annotated[float, Field(gt=0, lt=1)] = 0.3
    check_every_days: Amount = CHECK_EVERY_DAYS
    clip_before_s: Annotated[Amount, Field(le=60)] = 5
    rotation: RotationSettings | None = None
    alarms: dict[Name, AlarmSettings] = {}

    @field_validator("alarms", mode="before")
    @classmethod
    def _any_case(cls, alarms: Any) -> Any:
        if not isinstance(alarms, dict):
            return alarms
        lowered = {name.lower(): settings for name, settings in alarms.items()}
        if len(lowered) < len(alarms):
            raise ValueError("two alarms have names that differ only in case. Rename one")
        return lowered

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.states and not self.bounds:
            raise ValueError(
                "states names the load states between the bounds. Add those, as in bounds = [20, 40]"
            )
        return self


class _Server(_Table):
    host: Annotated[str, AfterValidator(_host)] = "127.0.0.1"
    port: Port


class _Certified(_Server):
    certificate: Place | None = None
    private_key: Place | None = None
    names: Annotated[list[Annotated[str, AfterValidator(_host)]], BeforeValidator(_listed)] = []
    """Further names by which clients reach this computer, to be put into the self-signed certificate."""

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("certificate and private_key go together. Give both")
        if self.certificate and self.names:
            raise ValueError(
                "names is only for the self-signed certificate. Leave it out, since you give your own "
                "certificate"
            )
        return self


class HttpSettings(_Certified):
    port: Port = 8080
    token: SecretStr = _secret("MILLWATCH_TOKEN")
    allow_unencrypted: bool = False

    @property
    def is_encrypted(self) -> bool:
        return bool(self.certificate) or not (is_loopback(self.host) or self.allow_unencrypted)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.allow_unencrypted and self.certificate:
            raise ValueError(
                "with a certificate the page is encrypted. Leave out allow_unencrypted, or the certificate"
            )
        token = self.token.get_secret_value()
        if not token and not is_loopback(self.host):
            raise ValueError(f"listening on {self.host} needs a token. Set MILLWATCH_TOKEN, or token")
        if token and not re.fullmatch(rf"[!-~]{{{_SHORTEST_SECRET},}}", token):
            raise ValueError(f"the token needs {_SHORTEST_SECRET} ASCII characters or more, without spaces")
        return self


class OpcuaSettings(_Certified):
    port: Port = 4840
    username: str | None = None
    password: SecretStr = _secret("MILLWATCH_OPCUA_PASSWORD")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.username and not is_loopback(self.host):
            raise ValueError(f"listening on {self.host} needs a username and a password. Set both")
        if not self.username and (self.certificate or "password" in self.model_fields_set):
            raise ValueError("a password or a certificate needs a username too")
        if self.username and len(self.password) < 8:
            raise ValueError(
                "the username needs a password of 8 characters or more. "
                "Set MILLWATCH_OPCUA_PASSWORD, or password"
            )
        return self


class ModbusSettings(_Server):
    port: Port = 5020
    allow_unauthenticated: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (is_loopback(self.host) or self.allow_unauthenticated):
            raise ValueError(
                f"Modbus has no passwords, so whoever reaches {self.host} could read it. "
                "To accept that, set allow_unauthenticated = true"
            )
        return self


class MqttSettings(_Table):
    url: SecretStr
    password: SecretStr = _secret("MILLWATCH_MQTT_PASSWORD")
    ca_certificate: Place | None = None

    @property
    def address(self) -> SplitResult:
        return urlsplit(self.url.get_secret_value())

    @property
    def port(self) -> int:
        return self.address.port or (8883 if self.address.scheme == "mqtts" else 1883)

    @property
    def prefix(self) -> str:
        return unquote(self.address.path).strip("/") or "millwatch"

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            url = self.address
            whole = url.scheme in ("mqtt", "mqtts") and _host(url.hostname or "") and url.port != 0
            whole = whole and not (url.query or url.fragment or "@" in url.path)
        except ValueError:  # Its message may quote part of a password.
            whole = False
        if not whole:
            raise ValueError(
                "the address must be like mqtt://user@host:1883/prefix, or begin with mqtts:// for TLS. It "
                "is best to give the password in the environment variable MILLWATCH_MQTT_PASSWORD"
            )
        if not re.fullmatch(r"[^$+#][^+#]{0,255}", self.prefix) or not self.prefix.isprintable():
            raise ValueError("the topics' prefix must be up to 256 characters, without + or # or a leading $")
        if self.ca_certificate and url.scheme != "mqtts":
            raise ValueError("ca_certificate needs an address that begins with mqtts://")
        return self


class JournalSettings(_Table):
    keep_days: Positive = 90
    readings_mb: Positive = 2000
    clips_mb: Positive = 2000


class Plant(_Table):
    """The checked settings of a whole plant file, as `read_plant` and `check_plant` return them."""

    name: str = "millwatch"
    state: Place | None = None
    json_lines: bool = True
    machine: Annotated[list[MachineSettings], Field(min_length=1, max_length=MAX_MACHINES)]
    journal: JournalSettings = JournalSettings()
    http: HttpSettings | None = None
    opcua: OpcuaSettings | None = None
    modbus: ModbusSettings | None = None
    mqtt: MqttSettings | None = None
    folder: Place = Field(Path(), validate_default=True)
    """Where the sources' relative paths start."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        name, count = Counter(machine.name.casefold() for machine in self.machine).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} machines are named {name!r}. Give each a name of its own")
        if sum(machine.source in ("-", "stdin") for machine in self.machine) > 1:
            raise ValueError("only one machine can read standard input. Give the others pcm:PIPE")
        return self
