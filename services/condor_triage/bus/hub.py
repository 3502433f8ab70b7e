"""A shipper's way to the bus of a `watch` on another host: HTTPS, with records as JSON lines under zstd."""

import base64
import ssl
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPException, HTTPSConnection
from itertools import groupby
from typing import NoReturn
from urllib.parse import urlencode, urlsplit

import zstandard

from condor_triage.bus.interface import (
    ONLY_SHIPPERS,
    BusError,
    Outgoing,
    Partition,
    Reader,
    Record,
    Topic,
    refuse_oversized,
)
from condor_triage.config.hub import HubSettings
from condor_triage.config.secrets import secret_of
from condor_triage.errors import UserError
from condor_triage.messages.base import MAX_RECORD_BYTES
from condor_triage.messages.control import RULE_SETTINGS_KEY

MAX_REQUEST_BYTES = 4 * 2**20
"""Both as sent and when decompressed."""
TIMEOUT = 30


class HubBus:
    """It offers what a shipper needs: publishing, and the site's rule settings."""

    def __init__(self, settings: HubSettings, pool: str, host: str) -> None:
        self._url, self._address = settings.url, urlsplit(settings.url).netloc
        token = secret_of("hub.token", settings.token, settings.token_file)
        if not (token.isascii() and token.isprintable()):
            raise UserError("hub.token is not as `condor-triage enroll` printed it; copy it again")
        self._headers = {"Authorization": f"Bearer {token}"}
        self._query, self._trust = urlencode({"pool": pool, "host": host}), _trust(settings)

    def publish(self, records: Sequence[Outgoing]) -> None:
        refuse_oversized(records)
        for topic, alike in groupby(records, lambda record: record.topic):
            for body in _bodies([record.value or b"" for record in alike]):
                self._request("POST", f"/v1/{topic}", zstandard.compress(body, 1))

    def latest(self, topic: Topic, prefix: str | tuple[str, ...] = "") -> dict[str, bytes]:
        if (topic, prefix) != (Topic.CONTROL, RULE_SETTINGS_KEY):
            raise UserError(ONLY_SHIPPERS)
        rules = self._request("GET", "/v1/rules")
        return {RULE_SETTINGS_KEY: rules} if rules else {}

    def reader(self, topics: Sequence[Topic], prefix: str = "") -> Reader:
        return _LatestReader(self, topics[0], prefix)

    def consumer(self, group: str, topics: Sequence[Topic]) -> NoReturn:
        raise UserError(ONLY_SHIPPERS)

    def values_at(self, partition: Partition, offsets: Collection[int]) -> NoReturn:
        raise UserError(ONLY_SHIPPERS)

    def partition_of(self, pool: str) -> NoReturn:
        raise UserError(ONLY_SHIPPERS)

    def dropped(self) -> dict[tuple[Topic, str], int]:
        return {}

    def close(self) -> None:
        pass

    def _request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        """With the standard library, since httpx would take a shipper over its memory goal."""
        try:
            with closing(HTTPSConnection(self._address, timeout=TIMEOUT, context=self._trust)) as connection:
                connection.request(method, f"{path}?{self._query}", body, self._headers)
                response = connection.getresponse()
                content = response.read()
        except (OSError, HTTPException, ValueError) as error:
            raise BusError(f"{self._url}: {str(error) or type(error).__name__}") from error
        if response.status != HTTPStatus.OK:
            raise BusError(f"{self._url} answered {response.status}: {content[:300].decode(errors='replace')}")
        return content


class _LatestReader:
    """Asks on each poll, and returns what has changed."""

    def __init__(self, bus: HubBus, topic: Topic, prefix: str) -> None:
        self._bus, self._topic, self._prefix = bus, topic, prefix
        self._known: dict[str, bytes] = {}

    def poll(self, timeout: float) -> list[Record]:
        known, self._known = self._known, self._bus.latest(self._topic, self._prefix)
        return [Record(Partition(self._topic, 0), 0, *item) for item in self._known.items() - known.items()]

    def caught_up(self) -> bool:
        return True

    def lag(self) -> int:
        return 0

    def close(self) -> None:
        pass


def _bodies(values: list[bytes]) -> Iterator[bytes]:
    lines, size = [], 0
    for value in values:
        lines.append(value)
        if (size := size + len(value) + 1) > MAX_REQUEST_BYTES - 2 * MAX_RECORD_BYTES:
            yield b"\n".join(lines)
            lines, size = [], 0
    if lines:
        yield b"\n".join(lines)


def _trust(settings: HubSettings) -> ssl.SSLContext:
    try:
        if not settings.pinned_certificate:
            return ssl.create_default_context(cafile=settings.ca_file)
        context = ssl.create_default_context(cadata=base64.b64decode(settings.pinned_certificate))
    except (OSError, ValueError) as error:
        name = "pinned_certificate" if settings.pinned_certificate else "ca_file"
        raise UserError(f"hub.{name} holds no certificate: {error}") from None
    context.check_hostname = False  # only the holder of that one certificate's key passes, whatever its address
    return context
