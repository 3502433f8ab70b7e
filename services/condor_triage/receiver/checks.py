"""What `condor-triage check` tests of the receiver."""

from collections.abc import Iterable

from condor_triage.config.receiver import ReceiverSettings
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.receiver.access import access_for
from condor_triage.runtime.checks import Check


def checks(settings: Settings) -> Iterable[Check]:
    """Nothing at a site that has no receiver."""
    own = settings.receiver
    if own == ReceiverSettings():
        return
    try:
        access = access_for(own)
    except UserError as error:
        yield Check("receiver", "failed", str(error))
        return
    proofs = ["the shared key"] * bool(access.shared_key) + ["a client certificate"] * bool(own.client_ca_file)
    detail = f"agents on {own.listen} need {' and '.join(proofs)}"
    if access.tls or own.listen.startswith(("127.", "[::1]", "localhost:")):
        yield Check("receiver", "ok", detail)
    else:
        yield Check("receiver", "warning", f"{detail}, but send in the clear", "set receiver.cert_file")
