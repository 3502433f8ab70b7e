"""Ordinary days of a schedd and a negotiator, for stories to disturb."""

from tests.support.story import HOST, START, address

BOOTED = -7200


def chatter(story, start, end, host=HOST):
    """A schedd with a little to do logs at uneven intervals."""
    for offset in (0, 1, 6, 17, 19):
        story.every(23, start + offset, end, "SchedLog", "Negotiating for owner: dave@example.org", host=host)


def cycle(story, start, seconds=0, *during, host=HOST):
    """`during` is logged in each second of phase 4."""
    opening = ("---------- Started Negotiation Cycle ----------", "Phase 2:  Performing accounting ...")
    story.line(start, "NegotiatorLog", *opening, "Phase 3:  Sorting submitter ads by priority ...", host=host)
    story.every(1, start, start + seconds, "NegotiatorLog", *during, host=host)
    story.line(start + seconds, "NegotiatorLog", "---------- Finished Negotiation Cycle ----------", host=host)


def cycles(story, start, end, host=HOST):
    for time in range(start, end, 60):
        cycle(story, time, host=host)


def timed_out_cycle(story, start, schedd_host=HOST, host=HOST):
    cycle(story, start, 30, host=host)
    gave_up = f"Timeout when prefetching from {address('schedd', schedd_host)}; will skip this schedd"
    story.line(start + 30, "NegotiatorLog", gave_up, host=host)


def schedd_ads(story, times, busy=lambda at: 0, cpu=lambda at: 1.0, **attributes):
    """`busy(at)` is the total of busy seconds; other attributes may be functions of time too."""
    for at in times:
        story.ad(
            at,
            "Scheduler",
            DaemonStartTime=START + BOOTED,
            DaemonCoreDutyCycle=busy(at) / (at - BOOTED),
            RecentDaemonCoreDutyCycle=(busy(at) - busy(at - 1200)) / 1200,
            MonitorSelfTime=START + at // 240 * 240,
            MonitorSelfCPUUsage=cpu(at // 240 * 240),
            MyAddress=address("schedd"),
            **{name: value(at) if callable(value) else value for name, value in attributes.items()},
        )


def during(start, end, rate=1.0):
    """A total that grows only between two times."""
    return lambda at: rate * (min(max(at, start), end) - start)
