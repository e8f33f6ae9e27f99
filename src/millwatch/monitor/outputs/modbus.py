"""A read-only Modbus TCP server. docs/control-system.md has the register map."""

import logging
import math
import struct
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import numpy as np
from pymodbus.constants import ExcCodes
from pymodbus.datastore import ModbusServerContext
from pymodbus.pdu import ExceptionResponse, ModbusPDU
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from millwatch.monitor.alarms.alarm import STATES, Alarm
from millwatch.monitor.config.settings import ModbusSettings
from millwatch.monitor.outputs.output import Server
from millwatch.monitor.status import CONDITIONS, QUALITIES, Board, Status

REGISTERS = 64
"""The number of registers for each machine. The first machine's begin at address 0."""
_READ_HOLDING, _READ_INPUT = 3, 4
_NO_NUMBER = -32768
_log = logging.getLogger("millwatch")


_VALUES: dict[int, tuple[str, Callable[[Status], Any]]] = {
    1: ("H", lambda s: QUALITIES.index(s.answer.quality)),
    2: ("H", lambda s: s.ne107),
    3: ("H", lambda s: CONDITIONS.index(s.answer.condition)),
    4: ("h", lambda s: s.state_index),
    5: ("H", lambda s: _bits(s, lambda _, alarm: alarm.in_alarm)),
    6: ("H", lambda s: _bits(s, lambda _, alarm: alarm.state in ("unacknowledged", "returned"))),
    7: ("H", lambda s: _bits(s, lambda _, alarm: alarm.state == "shelved")),
    8: ("f", lambda s: _single(s.answer.level)),
    10: ("f", lambda s: _single(s.answer.level_low)),
    12: ("f", lambda s: _single(s.answer.level_high)),
    14: ("f", lambda s: _single(s.answer.confidence)),
    16: ("f", lambda s: _single(s.answer.novelty)),
    18: ("f", lambda s: _single(s.age_s)),
    20: ("I", lambda s: s.windows % 2**32),
    22: ("I", lambda s: s.lost_samples % 2**32),
    24: ("h", lambda s: _scaled(s.answer.level, 10)),
    25: ("h", lambda s: _scaled(s.answer.confidence, 1000)),
    26: ("H", lambda s: _bits(s, lambda name, _: name in s.plan.armed)),
    27: ("h", lambda s: _scaled(s.charge.rpm, 100)),
    28: ("h", lambda s: _scaled(s.charge.toe_deg, 10)),
    29: ("h", lambda s: _scaled(s.charge.shoulder_deg, 10)),
    30: ("h", lambda s: _scaled(s.charge.impact_deg, 10)),
    31: ("h", lambda s: _scaled(s.charge.liner_impacts, 10)),
}
"""By offset, each value's `struct` format and the function that gives it."""
_HEARTBEAT, _ALARM_STATES, _ALARM_TRIPS = 0, 32, 48


def registers(status: Status, heartbeat: int) -> list[int]:
    packed = bytearray(2 * REGISTERS)
    for offset, (kind, value_of) in _VALUES.items():
        struct.pack_into(f">{kind}", packed, 2 * offset, value_of(status))
    words = list(struct.unpack(f">{REGISTERS}H", packed))
    words[_HEARTBEAT] = heartbeat % 65536
    for index, alarm in enumerate(status.alarms.values()):
        words[_ALARM_STATES + index] = STATES.index(alarm.state)
        words[_ALARM_TRIPS + index] = alarm.held.trips % 65536
    return words


def _bits(status: Status, holds: Callable[[str, Alarm], bool]) -> int:
    return sum(holds(*named) << bit for bit, named in enumerate(status.alarms.items()))


def _single(value: float | None) -> float:
    return math.nan if value is None else float(np.clip(value, -3e38, 3e38))


def _scaled(value: float | None, factor: int) -> int:
    """Return the value as a scaled 16-bit integer, for PLCs without floating point."""
    return _NO_NUMBER if value is None or not abs(value * factor) < 32767 else round(value * factor)


class _Refusal(ExceptionResponse):
    """Replaces a request that is refused, and answers it with a Modbus exception."""

    async def datastore_update(self, context: ModbusServerContext, device_id: int) -> ModbusPDU:
        return self


def _only_reading(is_sending: bool, request: ModbusPDU) -> ModbusPDU:
    """Refuse all but register reads. pymodbus would answer diagnostics and file requests with made-up values."""
    if is_sending or request.function_code in (_READ_HOLDING, _READ_INPUT):
        return request
    return _Refusal(request.function_code, ExcCodes.ILLEGAL_FUNCTION, request.dev_id, request.transaction_id)


class ModbusServer(Server):
    """Answers any unit id. Registers are computed as they are read, so they are never out of date."""

    def __init__(self, settings: ModbusSettings, board: Board) -> None:
        super().__init__("Modbus", settings.host, settings.port)
        self._board, self._machines = board, list(board.posted)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
        block = SimData(0, count=REGISTERS * len(self._machines), datatype=DataType.REGISTERS, readonly=True)
        server = ModbusTcpServer(
            SimDevice(0, block, action=self._refresh), address=(self.host, self.port), trace_pdu=_only_reading
        )
        await server.listen()
        _log.info(f"Modbus TCP: {self.address}")
        try:
            yield
        finally:
            await server.shutdown()

    async def _refresh(
        self, function: int, first: int, address: int, count: int, values: list[int], written: object
    ) -> None:
        for index in range(address // REGISTERS, (address + count - 1) // REGISTERS + 1):
            status = self._board.posted[self._machines[index]].now()
            values[index * REGISTERS : (index + 1) * REGISTERS] = registers(status, self._board.heartbeat)
