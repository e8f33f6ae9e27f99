"""The self-signed certificates of the page and of the OPC UA server, where the user gives none."""

import ipaddress
import logging
import socket
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from millwatch.atomic import replacing
from millwatch.errors import MillwatchError

# It outlasts the PC, and does not depend on a clock that may be wrong on the day when it is made.
_VALID = datetime(2020, 1, 1, tzinfo=UTC), datetime(2070, 1, 1, tzinfo=UTC)
_log = logging.getLogger("millwatch")


def own_certificate(
    path: Path, host: str, names: Iterable[str], application_uri: str | None = None
) -> tuple[Path, Path]:
    """Return the paths of a self-signed certificate (.der or .pem) and its key, and make them if they are missing.

    Clients have been told to trust this very certificate, so it is replaced only if it is damaged, or lacks one of
    the `names` that the user asked for.
    """
    key_path, wanted = path.with_name("private-key.pem"), _as_names(names)
    usual = _as_names([socket.gethostname(), host, *_addresses()])
    certificate = _stored(path, key_path)
    if certificate is None or not set(wanted) <= set(_names_in(certificate)):
        uri = [x509.UniformResourceIdentifier(application_uri)] if application_uri else []
        every = dict.fromkeys([*uri, *wanted, *usual, *_as_names([socket.getfqdn(), "localhost"])])
        certificate = _make(path, key_path, list(every), is_application=bool(uri))
        fingerprint = certificate.fingerprint(hashes.SHA256()).hex(":").upper()
        _log.info(
            f"Made the certificate {path}. Have the clients trust it. Its SHA-256 fingerprint is "
            f"{fingerprint}."
        )
    if lacking := [str(name.value) for name in usual if name not in _names_in(certificate)]:
        _log.warning(
            f"{path} does not name {', '.join(lacking)}, so a client that connects by that name or address "
            "may refuse it. To renew it, delete it, restart the monitor, and have the clients trust the new "
            "one."
        )
    return path, key_path


def _addresses() -> list[str]:
    """Return this computer's addresses, apart from IPv6's link-local ones."""
    found = (each for interface in psutil.net_if_addrs().values() for each in interface)
    families = (socket.AF_INET, socket.AF_INET6)
    return [each.address for each in found if each.family in families and not each.address.startswith("fe80")]


def _as_names(hosts: Iterable[str]) -> list[x509.GeneralName]:
    names: list[x509.GeneralName] = []
    for host in hosts:
        try:
            address = ipaddress.ip_address(host.partition("%")[0])
            names += [] if address.is_unspecified else [x509.IPAddress(address)]
        except ValueError:
            with suppress(UnicodeError):  # No client can connect by such a name.
                names.append(x509.DNSName(host.encode("idna").decode()))
    return list(dict.fromkeys(names))


def _names_in(certificate: x509.Certificate) -> list[x509.GeneralName]:
    return list(certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)


def _stored(path: Path, key_path: Path) -> x509.Certificate | None:
    """Return the stored certificate, or None if it is missing, damaged, or does not match its key."""
    load = x509.load_der_x509_certificate if path.suffix == ".der" else x509.load_pem_x509_certificate
    try:
        certificate = load(path.read_bytes())
        key = serialization.load_pem_private_key(key_path.read_bytes(), None)
    except (FileNotFoundError, ValueError):
        return None
    except OSError as error:
        raise MillwatchError(
            f"{error.filename}: this file cannot be read ({error.strerror}). Check its permissions."
        ) from None
    return certificate if key.public_key() == certificate.public_key() else None


def _make(
    path: Path, key_path: Path, names: list[x509.GeneralName], *, is_application: bool
) -> x509.Certificate:
    """Make a certificate and its key.

    OPC UA requires further key usages. The page's certificate lacks them, so that a browser which trusts it trusts
    nothing else that its key might sign.
    """
    key = rsa.generate_private_key(65537, 2048)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "millwatch")])
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, *[ExtendedKeyUsageOID.CLIENT_AUTH] * is_application]
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), x509.random_serial_number(), *_VALID
    )
    for extension in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()),
        x509.SubjectAlternativeName(names),
        x509.BasicConstraints(ca=is_application, path_length=0 if is_application else None),
        x509.ExtendedKeyUsage(uses),
        x509.KeyUsage(
            digital_signature=True,
            key_encipherment=True,
            **dict.fromkeys(("content_commitment", "data_encipherment", "key_cert_sign"), is_application),
            **dict.fromkeys(("key_agreement", "crl_sign", "encipher_only", "decipher_only"), False),
        ),
    ):
        builder = builder.add_extension(extension, critical=False)
    certificate, encodings = builder.sign(key, hashes.SHA256()), serialization.Encoding
    with suppress(OSError):  # `replacing` names the cause.
        path.parent.mkdir(mode=0o700, exist_ok=True)
    with replacing(key_path) as file:
        file.write(
            key.private_bytes(encodings.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
    key_path.chmod(0o600)
    with replacing(path) as file:
        file.write(certificate.public_bytes(encodings.DER if path.suffix == ".der" else encodings.PEM))
    return certificate
