"""Settings of the runtime."""

from condor_triage.config.section import Section


class ServiceSettings(Section):
    pass
