"""Settings of the shipper."""

from condor_triage.config.section import Section


class ShipperSettings(Section):
    pass
