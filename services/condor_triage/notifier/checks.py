"""What `condor-triage check` tests of the notifier."""

import secrets
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.messages.incident import Incident
from condor_triage.notifier.destinations.interface import DeliveryError
from condor_triage.notifier.destinations.opening import HOW_TO_SET_UP, NamedDestination, open_destinations, url_of
from condor_triage.notifier.notice import Notice
from condor_triage.notifier.routing import TEST
from condor_triage.runtime.checks import Check
from condor_triage.runtime.condor_host import host_name, pool_name


def checks(settings: Settings, send_test: bool = False) -> Iterable[Check]:
    try:
        destinations = open_destinations(settings)
        url_of("notify.deadman_url", settings.notify.deadman_url, settings.notify.deadman_url_file)
    except UserError as error:
        yield Check("notifications", "failed", str(error))
        return
    if not destinations:
        yield Check("notifications", "failed" if send_test else "warning", "nobody would be told", HOW_TO_SET_UP)
    for named in destinations:
        try:
            yield Check(named.name, "ok", _try(named, settings, send_test))
        except DeliveryError as error:
            yield Check(named.name, "failed", str(error))


def _try(named: NamedDestination, settings: Settings, send_test: bool) -> str:
    if send_test:
        incident = _test_incident(settings)
        named.destination.send(Notice("test", [incident], incident.id), time.time())
        return "took a test message"
    if verify := getattr(named.destination, "verify", None):
        verify()
        return "answers; --send-test sends it a message"
    return "is set up; only --send-test can show that it works"


def _test_incident(settings: Settings) -> Incident:
    now = datetime.now(UTC)
    return Incident(
        id=secrets.token_hex(6),
        kind=TEST,
        title="A test of condor-triage",
        pool=pool_name(settings),
        host=host_name(settings),
        severity="info",
        confidence="high",
        summary="Somebody ran condor-triage check --send-test. Nothing is wrong, and incidents will arrive here.",
        started_at=now,
        detected_at=now,
        updated_at=now,
    )
