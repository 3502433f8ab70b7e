"""Settings of the collector."""

from condor_triage.config.section import Section


class CollectorSettings(Section):
    pass
