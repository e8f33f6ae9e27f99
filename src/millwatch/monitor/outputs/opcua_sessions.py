"""Which requests of an OPC UA connection are served.

asyncua attaches a session to a connection before it checks the password, leaves it attached if the check fails,
counts its session tokens upward, and applies no rules to a plain channel. So every request passes here first.
"""

import secrets
from typing import Any

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import USER_TYPES, User, UserRole
from asyncua.server.binary_server_asyncio import OPCUAProtocol
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from asyncua.server.uaprocessor import UaProcessor

from millwatch.monitor.outputs.opcua_deadband import MonitoredItems


def _requests(*names: str) -> set[int]:
    return {getattr(ua.ObjectIds, f"{name}Request_Encoding_DefaultBinary") for name in names}


_DISCOVERY = _requests("GetEndpoints", "FindServers")
_CREATE, _ACTIVATE, _CLOSE = (_requests(f"{verb}Session") for verb in ("Create", "Activate", "Close"))
_READING = set(USER_TYPES) - _requests("Write", "Call", "RegisterServer", "RegisterServer2")
_ANONYMOUS = User(role=UserRole.Anonymous)


class _Session(InternalSession):
    client_certificate: bytes | None = None
    """The client certificate of the secure channel that created the session."""

    async def create_subscription(self, *arguments: Any, **options: Any) -> ua.CreateSubscriptionResult:
        result = await super().create_subscription(*arguments, **options)
        subscription = self.subscription_service.subscriptions[result.SubscriptionId]
        subscription.monitored_item_srv = MonitoredItems(subscription, self.aspace)
        return result


class Sessions(InternalServer):
    needs_encryption = True

    def create_session(self, name: str, user: User = _ANONYMOUS, external: bool = False) -> InternalSession:
        return _Session(self, self.aspace, self.subscription_service, name, user, external)

    def register_external_session(self, session: InternalSession) -> None:
        session.auth_token = ua.ByteStringNodeId(secrets.token_bytes(32))  # type: ignore[arg-type]
        super().register_external_session(session)


class _Requests(UaProcessor):
    iserver: Sessions
    session: Any

    async def _process_message(self, typeid: Any, requesthdr: Any, seqhdr: Any, body: Any) -> Any:
        request = typeid.Identifier if typeid.NamespaceIndex == 0 else None
        policy, serve = self._connection.security_policy, super()._process_message
        if request in _DISCOVERY:
            return await serve(typeid, requesthdr, seqhdr, body)
        if self.iserver.needs_encryption and policy.Mode != ua.MessageSecurityMode.SignAndEncrypt:
            raise ServiceError(ua.StatusCodes.BadSecurityModeInsufficient)
        if request in _CREATE:
            if self.session and not self.session.is_activated():  # No timeout would ever end it.
                await self.session.close_session()
            served = await serve(typeid, requesthdr, seqhdr, body)
            self.session.client_certificate = policy.peer_certificate
            return served
        session: Any = self.iserver.lookup_external_session(requesthdr.AuthenticationToken)
        if session is None or session.client_certificate != policy.peer_certificate:
            raise ServiceError(ua.StatusCodes.BadSessionIdInvalid)
        if session is not self.session:
            if request not in _ACTIVATE or not session.is_activated():
                raise ServiceError(ua.StatusCodes.BadSessionIdInvalid)
            return await self._resume(session, serve(typeid, requesthdr, seqhdr, body))
        if request not in _ACTIVATE | _CLOSE:
            if not session.is_activated():
                raise ServiceError(ua.StatusCodes.BadSessionNotActivated)
            if request not in _READING:
                raise ServiceError(ua.StatusCodes.BadUserAccessDenied)
        return await serve(typeid, requesthdr, seqhdr, body)

    async def _resume(self, session: InternalSession, activation: Any) -> Any:
        """A client that has lost its connection gets its session and subscriptions back, once it has signed in."""
        before, self.session = self.session, session
        try:
            served = await activation
        except BaseException:
            self.session = before
            raise
        for subscription in self.iserver.subscription_service.subscriptions.values():
            if subscription.session_id == session.session_id:
                subscription.pub_result_callback = self.forward_publish_response
                subscription.pub_request_callback = self.get_publish_request  # type: ignore[assignment]
        return served


class GuardedProtocol(OPCUAProtocol):
    def __init__(self, usual: OPCUAProtocol) -> None:
        super().__init__(usual.iserver, usual.policies, usual.clients, usual.closing_tasks, usual.limits)

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.processor = _Requests(self.iserver, transport, self.limits)
        self.processor.set_policies(self.policies)
