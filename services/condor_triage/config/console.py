"""Settings of the console."""

from condor_triage.config.section import Section


class ConsoleSettings(Section):
    pass
