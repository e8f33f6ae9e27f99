"""One connection to an MQTT broker, with the protocol features that the broker supports."""

import socket
import ssl
import threading
from collections import deque
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from millwatch.monitor.config.settings import MqttSettings

_KEEPALIVE_S = 10


@dataclass(frozen=True)
class Terms:
    """The protocol features in use. Only in MQTT 5 does a broker say what it lacks, or that it refused a message."""

    protocol: MQTTProtocolVersion = MQTTProtocolVersion.MQTTv5
    qos: int = 1
    retain: bool = True
    in_flight: int = 20

    @property
    def lacks(self) -> list[str]:
        """Each feature that the broker lacks, with its consequence, in words."""
        return [
            *["it does not offer QoS 1, so alarms go unconfirmed and may be lost"] * (not self.qos),
            *["it does not retain messages, so a new subscriber misses the present alarms"]
            * (not self.retain),
        ]

    def after(self, reason: ReasonCode, properties: Any) -> "Terms":
        """Return the features that remain after the broker's answer to a connection."""
        is_old = reason == "Unsupported protocol version"
        return Terms(
            MQTTProtocolVersion.MQTTv311 if is_old else self.protocol,
            0 if reason == "QoS not supported" else min(self.qos, getattr(properties, "MaximumQoS", 1)),
            self.retain
            and reason != "Retain not supported"
            and bool(getattr(properties, "RetainAvailable", 1)),
            min(self.in_flight, getattr(properties, "ReceiveMaximum", self.in_flight)),
        )


class Link:
    """One connection. It never reconnects, so the caller must send again whatever was unconfirmed when it failed."""

    def __init__(
        self,
        settings: MqttSettings,
        name: str,
        tls: ssl.SSLContext | None,
        terms: Terms,
        wake: threading.Event,
    ) -> None:
        self.terms = self.next_terms = terms
        self.failure: str | None = None
        self.is_open = False
        self.receipts: deque[tuple[int, ReasonCode]] = deque()
        """The broker's answer to each message, by the number that `publish` gave."""
        self._wake, url = wake, settings.address
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2, name, protocol=terms.protocol, reconnect_on_failure=False
        )
        if url.username:
            password = unquote(url.password or "") or settings.password.get_secret_value() or None
            client.username_pw_set(unquote(url.username), password)
        if tls:
            client.tls_set_context(tls)
        client.max_inflight_messages = terms.in_flight
        client.will_set(f"{settings.prefix}/online", "false", qos=terms.qos, retain=terms.retain)
        client.on_socket_open, client.on_publish = _send_at_once, self._answered
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        try:
            client.connect(url.hostname or "", settings.port, _KEEPALIVE_S)
        except OSError:
            self.failure = "it cannot be reached, or its certificate is not trusted"
        else:
            client.loop_start()

    def publish(
        self, topic: str, payload: str, *, qos: int = 0, retain: bool = False
    ) -> paho.MQTTMessageInfo:
        return self._client.publish(topic, payload, min(qos, self.terms.qos), retain and self.terms.retain)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, client: Any, data: Any, flags: Any, reason: ReasonCode, properties: Any) -> None:
        self.next_terms = self.terms.after(reason, properties)
        if reason.is_failure or self.next_terms != self.terms:
            self.failure = f"it refused the connection ({reason})"
        else:
            self.is_open = True
        self._wake.set()

    def _disconnected(self, client: Any, data: Any, flags: Any, reason: ReasonCode, properties: Any) -> None:
        if not (self.is_open or self.failure):  # Some brokers of MQTT 3 hang up on a later version.
            self.next_terms = replace(self.terms, protocol=MQTTProtocolVersion.MQTTv311)
        cause = f" ({reason})" if flags.is_disconnect_packet_from_server else ""
        self.failure = self.failure or f"the connection is lost{cause}"
        self._wake.set()

    def _answered(self, client: Any, data: Any, number: int, reason: ReasonCode, properties: Any) -> None:
        self.receipts.append((number, reason))


def _send_at_once(client: Any, data: Any, connection: Any) -> None:
    """Turn off Nagle's algorithm, or an alarm would wait for the broker to acknowledge the packet before it."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
