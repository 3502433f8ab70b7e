"""Tells a silence of one daemon from a gap in a whole host's time."""

from condor_triage.diagnosis.joins.lives import SAME_MOMENT
from condor_triage.diagnosis.signatures.daemons import JUMP, STARTING_UP
from condor_triage.diagnosis.spans.probe_runs import looked_between
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.view import View
from condor_triage.messages.log_batch import LINE

TOGETHER = 65  # a negotiator's usual interval, and a little
RESUMING = 30
"""Busy logs all have a line this soon after their host wakes up."""
CHATTY = 21
"""A log with lines in this many seconds of a minute counts twice."""
BUSY_LOGS = 3
HALF_HOUR = 1800


def host_paused(view: View, log: Log, begin: int, end: int) -> bool:
    """Whether the host's busy logs all stop and resume with this one, and the others have no line in between."""
    master = view.beside(log, "master")
    if master and master[JUMP].count(end - TOGETHER, end + TOGETHER):
        return True
    midst = begin + TOGETHER, end - TOGETHER // 2
    if looked_between(view, log.host, *midst):
        return False  # the host ran, and only its logs stood still, as on a stalled LOG
    busy = 0
    for other in view.logs(host=log.host):
        if other[LINE].count(*midst) or other[STARTING_UP].count(begin + 1, end + SAME_MOMENT):
            return False
        before, after = (
            other[LINE].count(begin - TOGETHER, begin + TOGETHER),
            other[LINE].count(end - RESUMING, end + RESUMING),
        )
        chatty = other is not log and len(other[LINE].between(begin - TOGETHER, begin).times) >= CHATTY
        busy += bool(before and after) * (1 + chatty)
    # A poll in that time that brought news of that time shows that it really passed.
    heard = (
        sample
        for ad_type in ("Scheduler", "Collector")
        for ads in view.ads(ad_type, log.host)
        for sample in ads.between(begin, end)
    )
    return busy >= BUSY_LOGS and not any(begin + TOGETHER < sample.heard < end - TOGETHER for sample in heard)


def like_daylight_saving(begin: int, end: int, usual_pause: int) -> bool:
    """The hour that a log skips in spring when it is read in the wrong time zone."""
    return 0 <= end - begin - 2 * HALF_HOUR <= usual_pause and -begin % HALF_HOUR <= usual_pause
