"""Who may send: those with the shared key, a client certificate, or both."""

import ssl
from dataclasses import dataclass, field

from condor_triage.config.receiver import ReceiverSettings
from condor_triage.config.secrets import secret_of
from condor_triage.errors import UserError

MIN_KEY_LENGTH = 16


@dataclass(frozen=True)
class AgentCredentials:
    shared_key: bytes = field(repr=False)
    tls: ssl.SSLContext | None


def access_for(settings: ReceiverSettings) -> AgentCredentials:
    key = secret_of("receiver.shared_key", settings.shared_key, settings.shared_key_file)
    if not (key or settings.client_ca_file):
        raise UserError(
            "anyone who can connect could forge log lines: set CONDOR_TRIAGE_RECEIVER_SHARED_KEY,"
            " receiver.shared_key_file or receiver.client_ca_file"
        )
    if key and len(key) < MIN_KEY_LENGTH:
        raise UserError(
            f"receiver.shared_key must have at least {MIN_KEY_LENGTH} characters; try `openssl rand -hex 24`"
        )
    return AgentCredentials(key.encode(), _tls(settings))


def _tls(settings: ReceiverSettings) -> ssl.SSLContext | None:
    if not settings.cert_file:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise UserError(
            f"receiver.cert_file and key_file must be a PEM certificate and its unencrypted key: {error.strerror}"
        ) from None
    if settings.client_ca_file:
        try:
            context.load_verify_locations(settings.client_ca_file)
        except OSError as error:
            raise UserError(f"receiver.client_ca_file: {settings.client_ca_file}: {error.strerror}") from None
        context.verify_mode = ssl.CERT_REQUIRED
    return context
