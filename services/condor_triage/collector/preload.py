"""Imported once by the server from which querying processes are forked, so that none of them has to."""

import htcondor2

from condor_triage.collector import queries
from condor_triage.messages.snapshot import Ad, Node

__all__ = ["htcondor2", "queries"]

Ad.model_rebuild()
Node.model_rebuild()
