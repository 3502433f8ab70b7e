"""What `condor-triage check` says of certificates and tokens."""

import time
from collections.abc import Iterator

from condor_triage.collector.pools import configured_pools
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.rules.credential_expiring import DAY, RULE, in_words, renewal
from condor_triage.runtime.checks import Check
from condor_triage.runtime.credentials import credentials, own_tokens


def checks(settings: Settings) -> Iterator[Check]:
    now = int(time.time())
    days = (dict(RULE.thresholds) | settings.rules.thresholds.get(RULE.name, {}))["warning_days"]
    own = [token for pool in configured_pools(settings) for token in own_tokens(pool.token_file)]
    for credential in (*credentials(), *own):
        near = credential.expires - now <= days * DAY
        yield Check(credential.type, "warning" if near else "ok", in_words(credential, now), renewal(credential))
