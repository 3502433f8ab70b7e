"""Settings of the receiver."""

from condor_triage.config.section import Section


class ReceiverSettings(Section):
    pass
