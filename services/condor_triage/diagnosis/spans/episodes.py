"""Old names."""

from condor_triage.diagnosis.spans.events import QUIET_GAPS as QUIET_GAPS
from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.series import Series

Episode = Span[Series]
episodes = spans_at_rate
