"""Tells a few lines that someone picked out of a log from the whole of it."""

from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View

LONGEST = 200
LINES_PER_EVENT = 10
RECURS, PART = 2, 4
"""An excerpt needs a quarter of the usual count, but one event shows nothing."""


def needed(view: View, log: Log, events: Series, threshold: float) -> float:
    """How many events it takes: in an excerpt, a part of the site's threshold."""
    return min(threshold, max(RECURS, threshold // PART)) if is_excerpt_of(view, log, events) else threshold


def is_excerpt_of(view: View, log: Log, events: Series) -> bool:
    """A short saved log that is largely about these events. It shows that they recur, but not how often."""
    return not view.timeline.ticking and log.line_count <= min(LONGEST, LINES_PER_EVENT * events.total())
