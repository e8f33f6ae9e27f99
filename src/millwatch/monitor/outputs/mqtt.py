"""Publishing to an MQTT broker. docs/control-system.md has the topics."""

import hashlib
import json
import logging
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from millwatch.errors import MillwatchError
from millwatch.monitor.config.settings import MqttSettings
from millwatch.monitor.journal.past import MAX_UNDELIVERED
from millwatch.monitor.journal.writer import Journal
from millwatch.monitor.outputs.mqtt_link import Link, Terms
from millwatch.monitor.outputs.mqtt_outbox import Outbox
from millwatch.monitor.outputs.output import Output
from millwatch.monitor.records import AlarmChange, AlarmRecord, Record
from millwatch.monitor.status import Board, Status

_REPEAT_S = 2.0
_RETRY_S = 5.0
_CLOSING_S = 5.0
_log = logging.getLogger("millwatch")


class MqttPublisher(Output):
    """Publishes statuses and alarms. Alarm changes are kept, across restarts too, until the broker accepts them."""

    def __init__(self, settings: MqttSettings, board: Board, journal: Journal) -> None:
        self._settings, self._board, self._journal = settings, board, journal
        self._broker = f"{settings.address.hostname}:{settings.port}"
        self._outbox, self._delivered_id = Outbox(journal.past.undelivered), 0
        self._unanswered: dict[int, tuple[str, AlarmChange | None]] = {}
        """By message id, the topic of each unconfirmed QoS 1 message, and the alarm change that it carries."""
        self._refused: dict[str, str] = {}
        """By topic, why the broker refused its last message."""
        self._shown: dict[str, tuple[Status, float]] = {}
        self._retained: dict[str, object] = {}
        self._wake, self._closing = threading.Event(), threading.Event()
        board.dropped["mqtt"] = 0
        # The client id stays the same across restarts. Otherwise the last will of a dead connection could arrive
        # after the next start's "online".
        place = repr((socket.gethostname(), journal.folder.resolve(), settings.prefix)).encode()
        self._name = f"millwatch{hashlib.blake2b(place, digest_size=7).hexdigest()}"
        try:
            is_secure = settings.address.scheme == "mqtts"
            self._tls = ssl.create_default_context(cafile=settings.ca_certificate) if is_secure else None
        except OSError as error:
            raise MillwatchError(
                f"{settings.ca_certificate}: this certificate cannot be used ({error.strerror}). Give a PEM "
                "file as ca_certificate."
            ) from None
        self._thread = threading.Thread(target=self._keep_connected, name="MQTT", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def publish(self, status: Status, records: Sequence[Record]) -> None:
        for record in records:
            if isinstance(record, AlarmRecord):
                self._board.dropped["mqtt"] += len(self._outbox.arriving) == MAX_UNDELIVERED
                self._outbox.arriving.append(record.change)
                self._wake.set()

    def close(self) -> None:
        self._close_by = time.monotonic() + _CLOSING_S
        self._closing.set()
        self._wake.set()
        self._thread.join(2 * _CLOSING_S)
        if not self._outbox.is_empty:
            _log.warning(
                "MQTT: some alarms were not delivered. They are sent at the next start with the same state "
                "folder."
            )

    def _keep_connected(self) -> None:
        terms, pause_s = Terms(), 1.0
        while True:
            self._link = link = Link(self._settings, self._name, self._tls, terms, self._wake)
            while not (link.is_open or link.failure or self._is_overdue()):
                self._rest(0.1)
            if link.is_open:
                self._send_until_the_end()
            failure = link.failure
            link.close()
            if link.next_terms != terms:
                terms = link.next_terms
                continue
            if failure:
                self._tell(f"{failure}. Alarms wait until it is back")
            # The broker may come back with other settings.
            terms, pause_s = Terms(), 1.0 if link.is_open else min(2 * pause_s, _RETRY_S)
            if self._closing.wait(pause_s):
                return

    def _send_until_the_end(self) -> None:
        link, outbox, heartbeat, retried = self._link, self._outbox, None, time.monotonic()
        is_old = link.terms.protocol != Terms().protocol
        caveat = ", with MQTT 3.1.1. Such a broker does not say if its access list refuses an alarm" * is_old
        _log.info(f"MQTT: connected to {self._broker}{caveat}")
        self._tell("")
        # The broker may have lost what it retained.
        self._unanswered, self._refused, self._retained, self._shown = {}, {}, {}, {}
        self._board.dropped["mqtt"] += outbox.retry(in_flight_too=True)
        while not link.failure:
            self._read_receipts()
            if self._refused and time.monotonic() - retried > _RETRY_S:
                retried = time.monotonic()
                self._board.dropped["mqtt"] += outbox.retry(in_flight_too=False)
                self._retained = {
                    topic: x for topic, x in self._retained.items() if topic not in self._refused
                }
            self._retain("online", True, lambda: True)
            while change := outbox.take(link.terms.in_flight):
                self._send(f"{change.machine}/alarm", change.to_json(), qos=1, change=change)
            self._send_statuses()
            if heartbeat != self._board.heartbeat:
                self._send("heartbeat", heartbeat := self._board.heartbeat)
            if self._is_overdue() or (self._closing.is_set() and not outbox.is_busy):
                self._send("online", False, qos=1, retain=True)
                while self._unanswered and not (link.failure or self._is_overdue()):
                    self._rest(0.01)
                    self._read_receipts()
                return
            self._rest(0.01 if self._unanswered else 0.1)

    def _read_receipts(self) -> None:
        link, outbox = self._link, self._outbox
        while link.receipts:
            number, reason = link.receipts.popleft()
            if number in self._unanswered:
                topic, change = self._unanswered.pop(number)
                self._refused.pop(topic, None)
                if reason.is_failure:
                    self._refused[topic] = str(reason)
                if change:
                    (outbox.refused if reason.is_failure else outbox.accepted)(change)
        # At QoS 0 the confirmation comes from our own client, and means only that the message was sent.
        if link.terms.qos and outbox.delivered_id > self._delivered_id:
            self._delivered_id = outbox.delivered_id
            self._journal.note_delivered(self._delivered_id)
        causes = link.terms.lacks
        if self._refused:
            topic = min(self._refused, key=lambda topic: (not topic.endswith("/alarm"), topic))
            causes.append(
                f"it refuses {self._settings.prefix}/{topic} ({self._refused[topic]}). "
                "Check its access list. Refused alarms wait, and are sent again"
            )
        self._tell("; ".join(causes))

    def _send_statuses(self) -> None:
        """Send the statuses unretained, or the broker would go on serving a dead monitor's last good value."""
        now = time.monotonic()
        for status in self._board.statuses():
            name, (shown, when) = status.machine, self._shown.get(status.machine, (None, 0.0))
            if (
                shown
                and shown.answer == status.answer
                and shown.alarms is status.alarms
                and now - when < _REPEAT_S
            ):
                continue
            self._shown[name] = status, now
            self._send(f"{name}/status", status.to_json() | {"heartbeat": self._board.heartbeat})
            for alarm, held in status.alarms.items():
                version = held, alarm in status.plan.armed
                self._retain(f"{name}/alarms/{alarm}", version, partial(status.alarm_json, alarm))

    def _retain(self, topic: str, version: object, values: Callable[[], Any]) -> None:
        if self._retained.get(topic) != version:
            self._retained[topic] = version
            # A broker may discard a retained message of QoS 0 at any time.
            self._send(topic, values(), qos=1, retain=True)

    def _send(
        self,
        topic: str,
        values: Any,
        *,
        qos: int = 0,
        retain: bool = False,
        change: AlarmChange | None = None,
    ) -> None:
        sent = self._link.publish(
            f"{self._settings.prefix}/{topic}", json.dumps(values), qos=qos, retain=retain
        )
        if qos:
            self._unanswered[sent.mid] = topic, change

    def _tell(self, cause: str) -> None:
        self._board.tell("mqtt", f"MQTT broker {self._broker}: {cause}." if cause else None)

    def _rest(self, seconds: float) -> None:
        self._wake.wait(seconds)
        self._wake.clear()

    def _is_overdue(self) -> bool:
        return self._closing.is_set() and time.monotonic() > self._close_by
