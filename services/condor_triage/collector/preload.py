"""Imported once by the server from which querying processes are forked, so that none of them has to."""

import importlib
import os
import signal

from condor_triage.collector import queries
from condor_triage.collector.deadline import LOAD_WITHIN_VARIABLE
from condor_triage.messages.snapshot import Ad, Node

__all__ = ["queries"]

# With DNS down the bindings look up this host's name for a minute, and nothing but a signal interrupts them.
signal.alarm(int(os.environ[LOAD_WITHIN_VARIABLE]))
importlib.import_module("htcondor2")
signal.alarm(0)

Ad.model_rebuild()
Node.model_rebuild()
