"""Who may connect to the OPC UA server. asyncua's defaults allow far more."""

import hmac
import socket
from pathlib import Path
from typing import Any

from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.user_managers import UserManager
from cryptography import x509

from millwatch.errors import MillwatchError
from millwatch.monitor.config.settings import OpcuaSettings
from millwatch.monitor.outputs.certificates import own_certificate

_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]


class _Readers(UserManager):
    """Checks the password, and makes nobody an administrator."""

    def __init__(self, settings: OpcuaSettings) -> None:
        self._settings = settings

    def get_user(
        self, iserver: Any, username: str | None = None, password: str | None = None, certificate: Any = None
    ) -> User | None:
        wanted = self._settings
        if wanted.username:
            is_known = hmac.compare_digest(
                f"{username}\0{password}".encode(),
                f"{wanted.username}\0{wanted.password.get_secret_value()}".encode(),
            )
            if not is_known:
                return None
        return User(role=UserRole.User)


async def secure(server: Server, settings: OpcuaSettings, state: Path) -> None:
    """Require a password and encryption if there is a username. Without one (on loopback only), anyone may read."""
    server.allow_remote_admin(False)
    server.iserver.set_user_manager(_Readers(settings))
    uri = f"urn:{socket.gethostname()}:millwatch"
    if not settings.username:
        await server.set_application_uri(uri)
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        server.set_identity_tokens([ua.AnonymousIdentityToken])
        return
    certificate, key = settings.certificate, settings.private_key
    if not (certificate and key):
        certificate, key = own_certificate(
            state / "opcua" / "certificate.der", settings.host, settings.names, uri
        )
    try:
        await server.load_certificate(certificate)
        await server.load_private_key(key)
        names = server.iserver.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        await server.set_application_uri(names.value.get_values_for_type(x509.UniformResourceIdentifier)[0])
    except (OSError, ValueError, TypeError, IndexError, x509.ExtensionNotFound) as error:
        raise MillwatchError(
            f"{certificate} and {key} cannot be used for OPC UA ({getattr(error, 'strerror', error)}). "
            "They must be .der or .pem files: a certificate with a URI, and a key without a password."
        ) from None
    server.set_security_policy(_ENCRYPTED)
    server.set_identity_tokens([ua.UserNameIdentityToken])
