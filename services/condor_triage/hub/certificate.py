"""The hub's certificate: the site's, or one of its own that shippers pin."""

import base64
import ssl
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.disk import create_whole, state_dir

VALID_FROM, VALID_UNTIL = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
"""Trust comes from the pin. An end date would only cut off every shipper, as would a host's wrong clock."""


def certificate_files(settings: Settings) -> tuple[Path, Path | None]:
    """The certificate, and its key if that is apart. Raises UserError unless they can be served."""
    files = (settings.hub.cert_file, settings.hub.key_file) if settings.hub.cert_file else (_own(settings), None)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*files, password="")
    except OSError as error:
        raise UserError(f"{files[0]} must be a PEM certificate with its unencrypted key: {error.strerror}") from None
    return files


def pin(settings: Settings) -> str:
    """Empty for a site's own certificate, which it will renew."""
    if settings.hub.cert_file:
        return ""
    certificate = x509.load_pem_x509_certificate(certificate_files(settings)[0].read_bytes())
    return base64.b64encode(certificate.public_bytes(Encoding.DER)).decode()


def _own(settings: Settings) -> Path:
    path = state_dir(settings, "hub") / "certificate.pem"
    if not path.exists():
        create_whole(path, _self_signed())
    return path


def _self_signed() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "condor-triage")])
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), VALID_FROM, VALID_UNTIL
    )
    certificate = builder.sign(key, hashes.SHA256())
    return certificate.public_bytes(Encoding.PEM) + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
