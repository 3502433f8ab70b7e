"""What masters, negotiators and collectors write, for a Story."""

from tests.support.story import HOST, seconds

SEGFAULT = "died due to signal 11 (Segmentation fault)"
SIGKILL = "died due to signal 9 (Killed)"
HUNG = "was killed because it was no longer responding"


def spawn(story, at, daemon, pid=81, host=HOST):
    started = f'Started DaemonCore process "/usr/sbin/condor_{daemon}", pid and pgroup = {pid}'
    story.line(at, "MasterLog", started, host=host)


def die(story, at, daemon, how=SEGFAULT, pid=81, down=10, host=HOST):
    """With `down=None` it does not come back."""
    if how == HUNG:
        story.line(at, "MasterLog", f"ERROR: Child pid {pid} appears hung! Killing it hard.", host=host)
    story.line(at, "MasterLog", f"The {daemon.upper()} (pid {pid}) {how}", host=host)
    if down is not None:
        spawn(story, at + down, daemon, pid + 1000, host)


def stop(story, at, daemon, down=10, how="exited with status 0"):
    story.line(at, "MasterLog", f"Sent SIGTERM to {daemon.upper()} (pid 81)")
    die(story, at + 1, daemon, how, down=down)


def time_passes(story, until, host=HOST):
    story.line(until, "MasterLog", "Preen pid is 175", host=host)


def negotiate(story, start, end, interval=60, host=HOST):
    cycle = ("---------- Started Negotiation Cycle ----------", "---------- Finished Negotiation Cycle ----------")
    story.every(interval, start, end, "NegotiatorLog", *cycle, host=host)
    story.every(interval, start, end, "CollectorLog", "Got QUERY_STARTD_PVT_ADS", host=host)


def abort_cycles(story, start, end, interval=60):
    cycle = ("---------- Started Negotiation Cycle ----------", "Couldn't fetch ads: communication error")
    story.every(interval, start, end, "NegotiatorLog", *cycle)


def span(incident):
    return seconds(incident.started_at), seconds(incident.ended_at)


def kinds(incidents):
    return sorted(incident.kind for incident in incidents)
