"""Tells the engine when the token with which we read a pool expires."""

import time

from condor_triage.config.collector import PoolSettings
from condor_triage.messages.host_report import HostReport
from condor_triage.messages.observations import Heartbeat
from condor_triage.runtime.credentials import own_tokens


def token_report(pool: PoolSettings, host: str) -> Heartbeat:
    now, report = int(time.time()), HostReport(own_tokens=own_tokens(pool.token_file))
    return Heartbeat(pool=pool.name, source=f"collector@{host}", at=now, host=host, through=now, report=report)
