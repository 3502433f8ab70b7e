"""Settings that every service shares."""

from condor_triage.config.listening import Listen
from condor_triage.config.section import Section


class ServiceSettings(Section):
    listen: Listen | None = None
    """HOST:PORT for /healthz, /readyz and /metrics, which need no token and show no log text. Default: off."""
