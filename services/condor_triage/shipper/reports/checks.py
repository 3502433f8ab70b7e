"""What `condor-triage check` says of certificates and tokens."""

import time
from collections.abc import Iterator

from condor_triage.config.settings import Settings
from condor_triage.diagnosis.rules.credential_expiring import DAY, RULE, in_words, renewal
from condor_triage.runtime.checks import Check
from condor_triage.runtime.credentials import credentials


def checks(settings: Settings) -> Iterator[Check]:
    now = int(time.time())
    days = (dict(RULE.thresholds) | settings.rules.thresholds.get(RULE.name, {}))["warning_days"]
    for credential in credentials():
        near = credential.expires - now <= days * DAY
        yield Check(credential.type, "warning" if near else "ok", in_words(credential, now), renewal(credential))
