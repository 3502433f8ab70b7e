"""Jobs are matched, but the schedd cannot claim the node."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import attrgetter
from shlex import quote
from typing import NamedTuple

from condor_triage.diagnosis.causes import ALL_NODES, Component, Layer, jobs_of
from condor_triage.diagnosis.evidence import duration, lines, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import claims, lives
from condor_triage.diagnosis.joins.access_points import AccessPoint, access_points, ranked, victims
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.jobs import SHADOW_STARTED
from condor_triage.diagnosis.spans.events import patience
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.spans.storms import HOUR
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.diagnosis.timers import NEGOTIATOR_INTERVAL, UPDATE_INTERVAL
from condor_triage.diagnosis.view import View

KIND = "claims_fail"
FAILED = claims.FAILED[0]
FARTHEST_TRIES = 3 * UPDATE_INTERVAL
"""A node whose claim failed may not be offered again until it has sent its next ad."""
SAME_CYCLE = 10
MANY_NODES, ENOUGH_NODES = 0.25, 20
"""A share of the pool, or a number in any pool, whose loss is a warning."""
UNREACHABLE, REFUSED, UNANSWERED = "cannot be reached", "refuse the claim", "drop or ignore the claim"
_time = attrgetter("time")


class Failure(NamedTuple):
    time: int
    node: str
    user: str
    how: str


def find(view: View) -> Iterator[Finding]:
    for point in access_points(view):
        events = point.events(FAILED, view.since)
        if len(events.times) < view.thresholds["tries"]:
            continue
        columns = (
            events.column("node"),
            map(user_name, events.column("owner")),
            map(_how, events.column("how"), events.column("error")),
        )
        failures = list(map(Failure, events.times, *columns))
        by_node: dict[str, list[Failure]] = defaultdict(list)
        for failure in failures:
            by_node[failure.node].append(failure)
        started = point.events(SHADOW_STARTED, view.since)
        suspects = {node: own for node, own in by_node.items() if len(own) >= view.thresholds["tries"]}
        successes: dict[str, list[int]] = {node: [] for node in suspects}
        users = {node: {failure.user for failure in own} for node, own in suspects.items()}
        for time, node, owner in zip(started.times, started.column("node"), started.column("owner"), strict=True):
            if node in suspects and user_name(owner) in users[node]:
                successes[node].append(time)
        # In a large pool each failure may meet another node.
        streaks = [*_streaks(failures, started.times, view)]
        streaks += [streak for node, own in suspects.items() for streak in _streaks(own, successes[node], view)]
        real = [streak for streak in streaks if not _are_gone(streak, view)]
        for together in group_by_gaps(real, 0, lambda streak: streak[0].time, lambda streak: streak[-1].time):
            yield _finding(point, together, view)


def _how(words: str, error: str) -> str:
    if "NOT accepted" in words:
        return REFUSED
    return UNREACHABLE if "Failed to send" in words and error in ("", *claims.NO_CONNECTION) else UNANSWERED


def _streaks(failures: list[Failure], successes: list[int], view: View) -> Iterator[list[Failure]]:
    """Failures with no success between them, in several cycles over some minutes."""
    won = Series(successes)
    for _, unbroken in groupby(failures, lambda failure: won.last_time(failure.time)):
        yield from (streak for streak in group_by_gaps(unbroken, FARTHEST_TRIES, _time) if _proven_at(streak, view))


def _proven_at(streak: list[Failure], view: View) -> int | None:
    cycles = sorted({failure.time // SAME_CYCLE: failure.time for failure in reversed(streak)}.values())
    enough = cycles[round(view.thresholds["tries"]) - 1 :]
    return next((time for time in enough if time - streak[0].time >= view.thresholds["seconds"]), None)


def _are_gone(streak: list[Failure], view: View) -> bool:
    """The ad of a node that is off stays in the collector for a while, and is matched."""
    first, last = streak[0].time, streak[-1].time
    return all(failure.how != REFUSED for failure in streak) and all(
        claims.fell_silent(view, node, first, last)
        or (view.logs(host=node) and lives.stopped_at(view, node, "startd", last))
        for node in {failure.node for failure in streak}
    )


def _finding(point: AccessPoint, streaks: list[list[Failure]], view: View) -> Finding:
    failures = [failure for streak in streaks for failure in streak]
    first, last = min(map(_time, failures)), max(map(_time, failures))
    tally = Counter(failure.node for failure in set(failures))
    nodes, how = ranked(tally), worst(Counter(failure.how for failure in failures))[0]
    events = point.events(FAILED, first, last).where("node", tally.__contains__)
    pool = max(len(view.timeline.nodes.present), len(point.nodes_at_work(first - HOUR) | set(nodes)))
    users = Counter(failure.user for failure in failures)
    standstill = not point.starts(first + 1, last)
    many = len(nodes) >= max(min(MANY_NODES * pool, ENOUGH_NODES), 2)
    harmful = many or (standstill and len(users) > 1)
    times = sorted({failure.time for failure in failures})
    quiet = patience([later - earlier for earlier, later in pairwise(times)], FARTHEST_TRIES)
    where = nodes[0] + (f" and {plural(len(nodes) - 1, 'other node')}" if nodes[1:] else "")
    advertising = how != UNREACHABLE or bool(view.timeline.nodes.present)
    return Finding(
        kind=KIND,
        host=point.host,
        subject=point.subject("schedd"),
        started=first,
        started_within=NEGOTIATOR_INTERVAL,
        detected=min(_proven_at(streak, view) or END_OF_TIME for streak in streaks),
        last_seen=last,
        ended=last if point.through - last >= quiet else None,
        severity="warning" if harmful else "info",
        confidence="high" if advertising else "medium",
        summary=f"For {duration(last - first)}, {plural(len(events.times), 'match', 'matches')} of {point.host} with "
        f"{where} came to nothing: {'they' if nodes[1:] else 'its slots'} {how}"
        + (", and no job started." if standstill else "."),
        layer=Layer.JOB_NEEDS,
        breaks=[jobs_of(host=point.host)] if standstill else [],
        needs=[Component(point.host, point.subject("schedd")), ALL_NODES]
        + ([] if nodes[1:] else [Component(nodes[0], "startd")]),
        culprits={"node": nodes},
        affected=victims(users),
        evidence=lines(point.schedd, events, 3),
        alternatives=[] if advertising else ["execute_nodes_lost"],
        advice=_advice(point.host, nodes[0], how),
    )


def _advice(host: str, node: str, how: str) -> list[str]:
    if how == UNREACHABLE:
        return [
            f"On {host}, try `condor_status -direct {quote(node)}`. If that fails, open port 9618 from there to the "
            "node, or correct the address that it advertises (NETWORK_INTERFACE, TCP_FORWARDING_HOST).",
            "A node behind NAT needs CCB_ADDRESS = $(COLLECTOR_HOST).",
        ]
    if how == REFUSED:
        return [
            f"StartLog on {node} says why at each refusal. Often START or the job's requirements use a value that only "
            f"the negotiator has, or is stale in the ad: see `condor_config_val -name {quote(node)} -startd START`."
        ]
    return [f"Look in StartLog on {node} for PERMISSION DENIED or a pause: it must allow {host} at level DAEMON."]


def blind_spots(view: View) -> dict[str, str]:
    return {} if view.logs("schedd") else {KIND: "Needs SchedLog: no ad counts claims that fail."}


RUNBOOK = Runbook(
    kind=KIND,
    title="Matched nodes cannot be claimed",
    meaning="The negotiator matches jobs with a node, but the schedd cannot reach it or is turned away. The jobs stay "
    "idle and the node stays free, so the same match is made again. One node is `info`; it is a warning for a quarter "
    "of the pool or 20 nodes, or when several users wait and nothing starts.",
    signs="`Failed to send REQUEST_CLAIM`, `Request was NOT accepted`, `Response problem from startd` or `Timed out "
    "requesting claim` in SchedLog, in four cycles over three minutes, with no claim won in between.",
    look_alikes="A node that has just filled, drained or restarted refuses a claim or two. One that is off or lost "
    "sends no more ads, though its last one is still matched.",
    advice=(
        Advice("From the access point, try `condor_status -direct NODE`: it takes the same way as a claim."),
        Advice("If that fails, check the firewall, the address that the node advertises, and CCB_ADDRESS behind NAT."),
        Advice("If it works, the node's StartLog says why it refuses: START, resources or authorization."),
    ),
    do_not="Do not restart the negotiator or the schedd: the matches are right, and would be made again.",
    checked="23.9.6 and 25.14.1 daemons",
    charts=(EventChart("Failed claims", FAILED.name, "schedd"),),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=claims.FAILED,
    consults=(SHADOW_STARTED, *lives.SIGNATURES),
    thresholds={"tries": 4, "seconds": 180},
    lookback=2 * FARTHEST_TRIES,
    every=60,
    blind_spots=blind_spots,
)
