"""Settings of the archiver."""

from condor_triage.config.section import Section


class ArchiveSettings(Section):
    pass
