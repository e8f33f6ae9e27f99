"""A read-only OPC UA server. docs/control-system.md has the node tree."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import asyncua
from asyncua import ua

from millwatch.monitor.alarms.alarm import STATES
from millwatch.monitor.config.settings import OpcuaSettings
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.monitor.outputs.opcua_security import secure
from millwatch.monitor.outputs.opcua_sessions import GuardedProtocol, Sessions
from millwatch.monitor.outputs.output import Server
from millwatch.monitor.records import AlarmRecord, Record, moment
from millwatch.monitor.status import Board, Status

NAMESPACE = "urn:millwatch"
_REFRESH_S = 0.1
_Type, _Code = ua.VariantType, ua.StatusCodes
_BAD = {
    "starting": _Code.BadWaitingForInitialData,
    "sensor_fault": _Code.BadSensorFailure,
    "stale": _Code.BadNoCommunication,
    "backlog": _Code.BadNoCommunication,
    "ended": _Code.BadOutOfService,
}
Variable = tuple[tuple[str, ...], ua.VariantType, Any, int]
"""A node's path under its machine, its type, its value and its status code."""
_log = logging.getLogger("millwatch")


_Source = Callable[[Status], Any]
_MEASURED: dict[str, tuple[ua.VariantType, _Source]] = {
    "State": (_Type.String, lambda s: s.answer.state),
    "StateIndex": (_Type.Int16, lambda s: s.state_index),
    "Confidence": (_Type.Double, lambda s: s.answer.confidence),
    "Level": (_Type.Double, lambda s: s.answer.level),
    "LevelLow": (_Type.Double, lambda s: s.answer.level_low),
    "LevelHigh": (_Type.Double, lambda s: s.answer.level_high),
    "Novelty": (_Type.Double, lambda s: s.answer.novelty),
}
"""These carry the answer's quality as their status code."""
_ALWAYS_GOOD: dict[str, tuple[ua.VariantType, _Source]] = {
    "Quality": (_Type.String, lambda s: s.answer.quality),
    "Condition": (_Type.String, lambda s: s.answer.condition),
    "NE107": (_Type.UInt16, lambda s: s.ne107),
    "Windows": (_Type.UInt32, lambda s: s.windows % 2**32),
    "LostSamples": (_Type.UInt32, lambda s: s.lost_samples % 2**32),
}
_ROTATION = {
    "Speed": ("rpm", (0, 120, "r/min")),
    "ToeAngle": ("toe_deg", (0, 360, "°")),
    "ShoulderAngle": ("shoulder_deg", (0, 360, "°")),
    "ImpactAngle": ("impact_deg", (0, 360, "°")),
    "LinerImpacts": ("liner_impacts", (0, 20, "")),
}
"""The nodes of a machine whose rotation is measured, each with its field of `Charge`, its range and its unit."""
_ANALOG: dict[str, Callable[[WatchPlan], tuple[float, float, str]]] = {
    **dict.fromkeys(("Level", "LevelLow", "LevelHigh"), lambda plan: (*plan.level_range, plan.level_unit)),
    "Confidence": lambda _: (0, 1, ""),
}
"""The usual range and the unit of each node that is an AnalogItem."""
_UNECE_CODES = {
    "%": "P1",
    "t": "TNE",
    "kg": "KGM",
    "kW": "KWT",
    "m": "MTR",
    "t/h": "E18",
    "°": "DD",
    "r/min": "RPM",
}
_PROPERTIES = {"EURange": ua.ObjectIds.Range, "EngineeringUnits": ua.ObjectIds.EUInformation}


def _values(status: Status, *, has_rotation: bool) -> Iterator[Variable]:
    answer = status.answer
    uncertain = _Code.UncertainSubNormal if answer.is_degraded and not answer.may_be_late else _Code.Uncertain
    code = {"good": _Code.Good, "uncertain": uncertain}.get(answer.quality)
    for name, (kind, value_of) in _MEASURED.items():
        value = value_of(status)
        own = _BAD[answer.condition] if code is None else _Code.BadNoData if value is None else code
        yield (name,), kind, value, own
    for name, (kind, value_of) in _ALWAYS_GOOD.items():
        yield (name,), kind, value_of(status), _Code.Good
    present = _Code.Uncertain if answer.may_be_late else _Code.Good
    for name, (field, _) in _ROTATION.items() if has_rotation else ():
        value = getattr(status.charge, field)
        own = _BAD.get(answer.condition, _Code.BadNoData) if value is None else present
        yield (name,), _Type.Double, value, own


def _alarms(status: Status) -> Iterator[Variable]:
    """Yield the alarms' nodes. One that is off is Good only if it is armed and has a signal."""
    for name, alarm in status.alarms.items():
        is_armed, quality = name in status.plan.armed, status.alarm_quality(name)
        bad = _BAD.get(status.answer.condition, _Code.Bad) if is_armed else _Code.BadOutOfService
        code = {"good": _Code.Good, "uncertain": _Code.Uncertain}.get(quality, bad)
        state = STATES.index(alarm.state)
        yield (
            ("Alarms", name, "InAlarm"),
            _Type.Boolean,
            alarm.in_alarm,
            _Code.Good if alarm.in_alarm else code,
        )
        yield ("Alarms", name, "State"), _Type.UInt16, state, code if alarm.state == "normal" else _Code.Good
        yield ("Alarms", name, "Trips"), _Type.UInt32, alarm.held.trips % 2**32, _Code.Good
        yield ("Alarms", name, "Armed"), _Type.Boolean, is_armed, _Code.Good


def _scales(plan: WatchPlan) -> Iterator[Variable]:
    scales = {name: scale_of(plan) for name, scale_of in _ANALOG.items()}
    scales |= {name: scale for name, (_, scale) in _ROTATION.items() if plan.rotation}
    for name, (low, high, unit) in scales.items():
        yield (name, "EURange"), _Type.ExtensionObject, ua.Range(float(low), float(high)), _Code.Good
        # The standard packs the letters of a unit's UN/CEFACT code into a number, and has -1 for none.
        number = int.from_bytes(_UNECE_CODES[unit].encode()) if unit in _UNECE_CODES else -1
        text = ua.LocalizedText(unit)
        units = ua.EUInformation("http://www.opcfoundation.org/UA/units/un/cefact", number, text, text)
        yield (name, "EngineeringUnits"), _Type.ExtensionObject, units, _Code.Good


class OpcuaServer(Server):
    def __init__(self, settings: OpcuaSettings, board: Board, state: Path) -> None:
        super().__init__("OPC UA", settings.host, settings.port)
        self._settings, self._board, self._state = settings, board, state
        self._ids: dict[tuple[str, ...], ua.NodeId] = {}
        self._written: dict[tuple[str, ...], tuple[Any, int]] = {}
        self._shown: dict[str, Status] = {}

    def publish(self, status: Status, records: Sequence[Record]) -> None:
        if any(isinstance(record, AlarmRecord) for record in records):
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._urgent.set)

    def adapt(self, protocol: Any) -> Any:
        return GuardedProtocol(protocol)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        logging.getLogger("asyncua").setLevel(logging.CRITICAL)
        sessions = Sessions()
        sessions.needs_encryption = bool(self._settings.username)
        self._server = server = asyncua.Server(sessions)
        self._urgent = asyncio.Event()
        server.name = server.manufacturer_name = "millwatch"
        server.product_uri = NAMESPACE
        await server.init()
        server.set_endpoint(f"opc.tcp://{self.address}/")
        await secure(server, self._settings, self._state)
        # asyncua leaves its own name here, where the standard wants the application's.
        await server.get_node(ua.ObjectIds.Server_ServerArray).write_value([server.get_application_uri()])
        self._index = await server.register_namespace(NAMESPACE)
        await self._refresh()
        async with server:
            _log.info(f"OPC UA: opc.tcp://{self.address}/")
            refreshing = asyncio.create_task(self._keep_fresh())
            # If refreshing fails, the server closes, rather than serve its last values as Good for ever.
            refreshing.add_done_callback(lambda _: self._closing.set())
            try:
                yield
            finally:
                refreshing.cancel()
                await self._refresh()

    async def _keep_fresh(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_REFRESH_S):
                    await self._urgent.wait()
            self._urgent.clear()
            await self._refresh()

    async def _refresh(self) -> None:
        now = datetime.now(UTC)
        await self._write(("Heartbeat",), _Type.UInt32, self._board.heartbeat % 2**32, _Code.Good, now)
        await self._write(
            ("Problems",), _Type.String, " ".join(self._board.present_problems().values()), _Code.Good, now
        )
        for status in self._board.statuses():
            shown, self._shown[status.machine] = self._shown.get(status.machine), status
            if shown is status:
                continue
            measured = moment(status.time) if status.time and status.answer.quality != "bad" else now
            # If a new model no longer measures the rotation, its nodes must not keep their last Good values.
            has_rotation = bool(status.plan.rotation) or ("Machines", status.machine, "Speed") in self._ids
            for path, kind, value, code in _values(status, has_rotation=has_rotation):
                await self._write(("Machines", status.machine, *path), kind, value, code, measured)
            is_new_model = shown is None or shown.plan is not status.plan
            for path, kind, value, code in chain(
                _alarms(status), _scales(status.plan) if is_new_model else ()
            ):
                await self._write(("Machines", status.machine, *path), kind, value, code, now)

    async def _write(self, path: tuple[str, ...], kind: Any, value: Any, code: Any, when: datetime) -> None:
        if self._written.get(path) == (value, code):
            return
        self._written[path] = value, code
        node = self._ids.get(path) or await self._add(path, kind)
        variant = ua.Variant() if value is None else ua.Variant(value, kind)
        data = ua.DataValue(variant, ua.StatusCode(code), when, datetime.now(UTC))  # type: ignore[arg-type]
        await self._server.write_attribute_value(node, data)

    async def _add(self, path: tuple[str, ...], kind: ua.VariantType | None = None) -> ua.NodeId:
        """Add a variable, or an object if `kind` is None, with any of its parents that are missing."""
        server, name = self._server, ua.QualifiedName(path[-1] if path else "millwatch", self._index)
        above = (
            (self._ids.get(path[:-1]) or await self._add(path[:-1])) if path else server.nodes.objects.nodeid
        )
        node = self._ids[path] = ua.NodeId(".".join(path) or "millwatch", self._index)  # type: ignore[arg-type]
        parent = server.get_node(above)
        if kind is None:
            await parent.add_object(node, name)
        elif path[-1] in _PROPERTIES:
            name, data_type = ua.QualifiedName(path[-1], 0), ua.NodeId(_PROPERTIES[path[-1]])  # type: ignore[arg-type]
            await parent.add_property(node, name, ua.Variant(), datatype=data_type)
        else:
            variable = await parent.add_variable(node, name, ua.Variant(ua.get_default_value(kind), kind))
            if path[-1] in _ANALOG | _ROTATION:
                is_a = ua.ObjectIds.HasTypeDefinition
                await variable.delete_reference(ua.ObjectIds.BaseDataVariableType, is_a, bidirectional=False)
                await variable.add_reference(ua.ObjectIds.AnalogItemType, is_a, bidirectional=False)
        return node
