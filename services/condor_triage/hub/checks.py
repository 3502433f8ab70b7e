"""What `condor-triage check` tests of the hub, on either end."""

from collections.abc import Iterator
from contextlib import closing

from condor_triage.bus.interface import BusError
from condor_triage.bus.opening import open_bus
from condor_triage.bus.rule_feed import published_rules
from condor_triage.config.settings import Settings
from condor_triage.hub.certificate import certificate_files
from condor_triage.hub.enrolment import Enrolment
from condor_triage.runtime.checks import Check

REMEDIES = {
    "CERTIFICATE_VERIFY": "Enroll this host again for the pin, or set hub.ca_file to the certificate's authority.",
    " answered ": "",
}
UNREACHABLE = "Check hub.url, the firewall, and that `watch` runs there with hub.listen set."


def checks(settings: Settings) -> Iterator[Check]:
    if settings.hub.url:
        try:
            with closing(open_bus(settings)) as bus:
                published_rules(bus)
            yield Check("hub", "ok", f"{settings.hub.url} takes this host's records")
        except BusError as error:
            remedy = next((remedy for sign, remedy in REMEDIES.items() if sign in str(error)), UNREACHABLE)
            yield Check("hub", "failed", str(error), remedy)
    if settings.hub.listen:
        if settings.hub.cert_file:
            certificate_files(settings)
        if hosts := Enrolment(settings.state / "hub").hosts():
            yield Check("hub", "ok", f"{settings.hub.listen} is for {', '.join(each.host for each in hosts)}")
        else:
            yield Check("hub", "warning", "no host is enrolled", "Run `condor-triage enroll HOST`.")
