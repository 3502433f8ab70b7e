"""Settings of the bus."""

from condor_triage.config.section import Section


class KafkaSettings(Section):
    pass
