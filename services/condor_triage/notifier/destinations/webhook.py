"""A signed JSON request for each message."""

import hashlib
import hmac

from pydantic import Field

from condor_triage.messages.base import Message
from condor_triage.messages.incident import Incident
from condor_triage.notifier.destinations.http import Endpoint
from condor_triage.notifier.notice import Event, Notice
from condor_triage.notifier.wording import Wording

MAX_DETAILED = 20


class Notification(Message):
    """The body of a webhook request."""

    id: str
    """The same when a request is repeated with the same news."""
    event: Event
    thread: str
    """Equal in all requests about one incident, or about one outside cause. Empty in a summary."""
    headline: str
    changes: list[str] = Field(default_factory=list)
    url: str = ""
    incidents: list[Incident]
    """The gravest first, without charts. After the first 20, also without evidence, advice and chain."""


class Webhook:
    def __init__(self, url: str, secret: str, wording: Wording) -> None:
        self._endpoint, self._secret, self._wording = Endpoint(url), secret.encode(), wording

    def send(self, notice: Notice, now: float) -> dict[str, str]:
        text = self._wording.message(notice, now)
        bare: dict[str, list[object]] = {"evidence": [], "advice": [], "chain": [], "ruled_out": []}
        rest = [incident.model_copy(update=bare) for incident in notice.incidents[MAX_DETAILED:]]
        body = Notification(
            id=_identity(notice),
            event=notice.event,
            thread=notice.thread,
            headline=text.headline,
            changes=notice.changes,
            url=text.link,
            incidents=notice.incidents[:MAX_DETAILED] + rest,
        ).encode()
        stamp = str(int(now))
        signature = hmac.new(self._secret, stamp.encode() + b"." + body, hashlib.sha256).hexdigest()
        headers = {"X-Triage-Timestamp": stamp, "X-Triage-Signature": f"sha256={signature}"}
        self._endpoint.request("POST", body=body, headers=headers)
        return {}


def _identity(notice: Notice) -> str:
    news = [(part.event, part.told and part.told.at, [item.id for item in part.incidents]) for part in notice.each()]
    return hashlib.sha256(repr(news).encode()).hexdigest()[:24]
