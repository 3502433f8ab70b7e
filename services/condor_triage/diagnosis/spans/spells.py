"""Old names."""

from condor_triage.diagnosis.spans.events import QUIET as QUIET
from condor_triage.diagnosis.spans.events import patience as patience
from condor_triage.diagnosis.spans.events import read_through as read_through
from condor_triage.diagnosis.spans.events import spans_of_events

spells = spans_of_events
