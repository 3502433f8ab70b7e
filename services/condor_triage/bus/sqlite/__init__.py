"""The embedded bus: one SQLite file, with one partition for each topic."""

from condor_triage.bus.sqlite.bus import SqliteBus

__all__ = ["SqliteBus"]
