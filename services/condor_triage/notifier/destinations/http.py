"""HTTP requests to addresses that are secrets."""

import logging
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from urllib.parse import unquote, urlsplit

import httpx

from condor_triage.config.secrets import hidden
from condor_triage.notifier.destinations.interface import TIMEOUT, DeliveryError, Refused, Unavailable
from condor_triage.notifier.wording import clipped

LONGEST_RETRY_AFTER = 3600
PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)


class Endpoint:
    def __init__(self, url: str, token: str = "") -> None:
        logging.getLogger("httpx").disabled = True  # it logs each URL
        self._url = url
        self._secrets = [*secrets_in(url), token]
        headers = {"User-Agent": "condor-triage"} | ({"Authorization": f"Bearer {token}"} if token else {})
        # Keeping no connection means that none is found dead an hour later.
        self._client = httpx.Client(headers=headers, timeout=TIMEOUT, limits=httpx.Limits(max_keepalive_connections=0))

    def request(self, method: str, path: str = "", body: bytes = b"", headers: Mapping[str, str] | None = None) -> None:
        url = self._url.rstrip("/") + path if path else self._url
        headers = {**({"Content-Type": "application/json"} if body else {}), **(headers or {})}
        try:
            with self._client.stream(method, url, content=body, headers=headers) as response:
                if not response.is_success:
                    answer = next(response.iter_text(), "")
                    raise failure(response.status_code, response.headers, without(self._secrets, answer))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(without(self._secrets, f"{type(error).__name__}: {error}")) from None


def failure(status: int, headers: Mapping[str, object], answer: str) -> DeliveryError:
    reason = f"HTTP {status} {answer}".strip()
    if status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in PASSING:
        return Refused(reason)
    wait = next((str(value) for name, value in headers.items() if name.lower() == "retry-after"), "").strip()
    try:
        seconds = int(wait) if wait.isdecimal() else parsedate_to_datetime(wait).timestamp() - time.time()
    except (ValueError, OverflowError):
        seconds = 0
    return Unavailable(reason, min(max(seconds, 0), LONGEST_RETRY_AFTER))


def secrets_in(url: str) -> list[str]:
    """Servers echo a path, or a part of it, in their error pages."""
    parts = urlsplit(url)
    pieces = [url, parts.path, parts.query, parts.password or "", parts.path.rstrip("/").rpartition("/")[2]]
    pieces += [pair.partition("=")[2] for pair in parts.query.split("&")]
    return [*pieces, *map(unquote, pieces)]


def without(secrets: Iterable[str], text: str) -> str:
    return clipped(hidden(secrets, text).strip(), 200)
