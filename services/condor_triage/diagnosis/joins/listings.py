"""Tells an ad that was taken back, as at an ordered stop, from one that went stale or that the collector forgot."""

import re
from collections.abc import Callable, Iterator
from itertools import zip_longest

from condor_triage.diagnosis.evidence import line_at, measurement
from condor_triage.diagnosis.signatures.daemons import STARTING_UP
from condor_triage.diagnosis.signatures.exits import AD_LISTED, AD_WITHDRAWN
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.lives import Stop
from condor_triage.diagnosis.timeline.series import END_OF_TIME
from condor_triage.diagnosis.timers import AD_DELAY, CLASSAD_LIFETIME
from condor_triage.diagnosis.view import View, same_host

SAME_ROUND = 5
"""Answers this close together are of one round of polls, and each may hold only a part of the ads."""
_DIGITS = re.compile(r"\d+")


def withdrawals(view: View, wanted: Callable[[str], bool]) -> list[Stop]:
    """On the wanted hosts. From CollectorLog, or else from the polls. Neither shows whose order it was."""
    logged = [stop for stop in _logged(view) if wanted(stop.host)]
    polled = [stop for ads in view.ads("Scheduler") if wanted(ads.host) for stop in _polled(view, ads)]
    return logged + [
        stop
        for stop in polled
        if not any(same_host(stop.host, other.host) and abs(stop.asked - other.asked) <= AD_DELAY for other in logged)
    ]


def sent(ads: AdHistory, since: int = 0) -> list[AdSample]:
    """Those that came through the collector."""
    return [sample for sample in ads.between(since) if not sample.direct]


def has_forgotten_nodes(view: View, at: int) -> bool:
    """Whether a collector that restarted lately had yet to hear again from nodes that it lost by restarting."""
    if not _collector_forgot(view, at - CLASSAD_LIFETIME, at):
        return False
    absent = (item for item in view.timeline.nodes.departures if item.missed <= at < (item.returned or END_OF_TIME))
    return any(_collector_forgot(view, *polls) for polls in {(item.last_listed, item.missed) for item in absent})


def _logged(view: View) -> Iterator[Stop]:
    for log in view.logs("collector"):
        for time, _, row in log[AD_WITHDRAWN].rows():
            listed = log[AD_LISTED].between(time + 1).where("name", row["name"].__eq__)
            ads = view.timeline.ads.get("Scheduler", {}).get(row["name"])
            heard = [sample.heard for sample in (ads.between(time) if ads else ()) if sample.heard > time]
            evidence = tuple(line_at(log, log[AD_WITHDRAWN], time))
            host = ads.host if ads else row["name"].rpartition("@")[2]
            yield Stop(host, "schedd", time, time, min([*listed.times[:1], *heard], default=None), "unknown", evidence)


def _polled(view: View, ads: AdHistory) -> Iterator[Stop]:
    samples = sent(ads)
    for sample, following in zip_longest(samples, samples[1:]):
        if following and following.daemon_started == sample.daemon_started:
            continue
        missed = _first_poll_without(view, sample)
        if missed is None or (following and missed >= following.first_served - SAME_ROUND):
            continue
        if missed - sample.heard < CLASSAD_LIFETIME and not _collector_forgot(view, sample.last_served, missed):
            text = f"the Scheduler ad {ads.name} was withdrawn before it could expire"
            back = following.heard if following else None
            yield Stop(
                ads.host, "schedd", sample.last_served, missed, back, "unknown", (measurement(ads.host, missed, text),)
            )


def _first_poll_without(view: View, sample: AdSample) -> int | None:
    """Saved dumps would have held it only if the same command wrote them."""
    command = _DIGITS.sub("", sample.path)
    polls = (
        next(
            (
                poll.at
                for poll in history.since(sample.last_served + SAME_ROUND)
                if not poll.error and _DIGITS.sub("", poll.path) == command
            ),
            None,
        )
        for history in view.polls("collector")
    )
    return min(filter(None, polls), default=None)


def _collector_forgot(view: View, before: int, after: int) -> bool:
    """A collector that restarts loses every ad, the negotiator's too."""
    if any(poll.error and poll.at <= after for history in view.polls("collector") for poll in history.since(before)):
        return True
    if any(log[STARTING_UP].count(before, after) for log in view.logs("collector")):
        return True
    kept = [last for ads in view.ads("Negotiator") if (last := ads.at(before)) and last.last_served >= before]
    later = [ads.at(after) for ads in view.ads("Negotiator")]
    return bool(kept) and not any(last and last.last_served >= after >= last.first_served for last in later)
