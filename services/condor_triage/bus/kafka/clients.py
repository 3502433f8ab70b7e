"""Makes kafka-python's clients, and turns their failures and hangs into BusError."""

import contextlib
import logging
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import AuthorizationError, KafkaError, KafkaTimeoutError
from kafka.net.compat import KafkaNetClient

from condor_triage.bus.interface import BusError
from condor_triage.config.bus import KafkaSettings
from condor_triage.config.secrets import secret_of
from condor_triage.errors import UserError
from condor_triage.messages.base import MAX_RECORD_BYTES

CONNECT_SECONDS = 5
CALL_SECONDS = 15
Result = TypeVar("Result")


class _LastComplaint(logging.Handler):
    """The library says why a connection failed only in its log, many times a second, and raises a bare timeout."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self._refusal = self._timeout = ("", 0.0)

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.search("Connection (?:failed|lost): (.+)", record.getMessage()):
            if re.search("(?i)timed out|timeout", found[1]):
                self._timeout = found[1], time.monotonic()
            else:
                self._refusal = found[1], time.monotonic()

    def since(self, start: float) -> str:
        """A refusal comes first: the last attempt gets only the time that is left, so its timeout says little."""
        return next((text for text, at in (self._refusal, self._timeout) if at >= start), "")


_complaint = _LastComplaint()
logging.getLogger("kafka").addHandler(_complaint)
logging.getLogger("kafka").propagate = False


class Clients:
    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self._options: dict[str, Any] = {
            "bootstrap_servers": settings.servers,
            "client_id": "condor-triage",
            "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
            "request_timeout_ms": 10_000,
            "reconnect_backoff_max_ms": 2000,
            "metadata_max_age_ms": 30_000,
            "security_protocol": ("SASL_" if settings.username else "") + ("SSL" if settings.uses_tls else "PLAINTEXT"),
        }
        if settings.uses_tls:
            self._options["ssl_context"] = _tls_context(settings)
        if settings.username:
            self._options["sasl_mechanism"] = settings.mechanism
            self._options["sasl_plain_username"] = settings.username
            self._options["sasl_plain_password"] = secret_of(
                "kafka.password", settings.password, settings.password_file
            )

    def producer(self, **options: Any) -> KafkaProducer:
        return self._make(
            KafkaProducer,
            enable_idempotence=True,
            compression_type="zstd",
            batch_size=MAX_RECORD_BYTES,  # only one batch for each partition is under way at a time
            max_request_size=MAX_RECORD_BYTES + 100_000,
            max_block_ms=CONNECT_SECONDS * 1000,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            **options,
        )

    def consumer(self, **options: Any) -> KafkaConsumer:
        return self._make(
            KafkaConsumer,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            metrics_enabled=False,
            **options,
        )

    def admin(self) -> KafkaAdminClient:
        return self._make(KafkaAdminClient)

    @contextlib.contextmanager
    def failures(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except (BusError, UserError):
            raise
        except Exception as error:  # the library raises built-in errors as well as its own
            cause = str(error) if isinstance(error, KafkaError) else f"{type(error).__name__}: {error}"
            if isinstance(error, KafkaTimeoutError | TimeoutError):
                cause = _complaint.since(started) or cause
                if "socket disconnected" in cause:  # the library can miss the broker's last answer
                    cause += ", as for a wrong password or a listener that wants other security"
            elif isinstance(error, AuthorizationError):
                cause = f"{error}; `condor-triage topics --acls` prints what each service must be allowed"
            raise BusError(f"Kafka at {', '.join(self.settings.servers)}: {cause}") from error

    def bounded(self, call: Callable[[], Result], seconds: float = CALL_SECONDS) -> Result:
        """For calls that can wait for ever. After a BusError, close the client that it used."""
        outcome: Future[Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(call())
            except Exception as error:
                outcome.set_exception(error)

        with self.failures():
            thread = threading.Thread(target=work, name="kafka-call", daemon=True)
            thread.start()
            thread.join(seconds)
            if not outcome.done():
                raise TimeoutError(f"no answer within {seconds:.0f} s")
            return outcome.result()

    def discard(self, client: KafkaProducer | KafkaConsumer | KafkaAdminClient) -> None:
        """Closes without sending what is still queued."""

        def close() -> None:
            if isinstance(client, KafkaProducer):
                client._sender.force_close()  # close() flushes first, and gives up if that fails
                client.close(timeout=1)
            elif isinstance(client, KafkaConsumer):
                client.close(autocommit=False, timeout_ms=1000)
            else:
                client.close()

        with contextlib.suppress(BusError):
            self.bounded(close, 3)

    def _make(self, kind: Callable[..., Result], **options: Any) -> Result:
        # A constructor that cannot connect leaves its network thread and sockets behind.
        networks = []

        def network(**configs: Any) -> KafkaNetClient:
            networks.append(KafkaNetClient(**configs))
            return networks[0]

        try:
            return self.bounded(lambda: kind(**self._options, **options, kafka_client=network))
        except BusError:
            with contextlib.suppress(BusError):
                self.bounded(lambda: [made.close() for made in networks], 3)
            raise


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    setting, path = "ca_file", settings.ca_file
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            setting, path = "cert_file or key_file", settings.cert_file
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        cause = "not PEM, or a key with a passphrase" if isinstance(error, ssl.SSLError) else error.strerror
        raise UserError(f"kafka.{setting}: {path}: {cause}") from None
    return context
