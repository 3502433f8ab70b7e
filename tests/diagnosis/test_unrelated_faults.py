"""Two faults are two incidents: an unrelated one, laid over a recording, hides nothing and is not hidden."""

import random
from datetime import datetime

import pytest

from condor_triage.analyze.run import observations
from condor_triage.config.settings import Settings
from tests.support import recordings
from tests.support.daemon_lives import die
from tests.support.engine_runs import final, in_small_batches, observed, revisions
from tests.support.story import START, Story

NODE, ACCESS_POINT = "ep77.example.org", "ap77.example.org"
NO_DESCRIPTORS = "**** PANIC -- OUT OF FILE DESCRIPTORS at line 235 in reli_sock.cpp"
REFUSED = 'SECMAN: FAILED: Received "DENIED" from server for user condor@example.org using method IDTOKENS.'
OUTSIDER = (
    "PERMISSION DENIED to unauthenticated@unmapped from host 203.0.113.9 for command 5 (QUERY_STARTD_ADS), "
    "access level READ: reason: cached result for READ; see first case for the full reason"
)
OF_JOBS_AND_NODES = {"execute_nodes_lost", "black_hole_node", "hold_storm", "shadow_exception_storm"}
OF_WHOLE_HOSTS = {"clock_jump", "disk_full", "out_of_memory", "bad_configuration"}
SHARED_CAUSES = {"a node's token is refused": "auth_failure_storm", "a node's clock steps": "clock_jump"}


def crash_loop(daemon, host=None):
    def tell(story, start, end, own_host):
        for pid, at in enumerate(range(start, end, 25), 90_000):
            die(story, at, daemon, pid=pid, host=host or own_host)
        return "daemon_crash_loop", host or own_host, daemon

    return tell


def lines(kind, log, subject, message, host=None):
    def tell(story, start, end, own_host):
        story.every(2, start, end, log, message, host=host or own_host)
        return kind, host or own_host, subject

    return tell


def clock_step(story, start, end, own_host):
    story.line(start, "MasterLog", "The system clock jumped 1300 seconds unexpectedly.", host=NODE)
    return "clock_jump", NODE, "clock"


ELSEWHERE = {
    "a node's shared port crashes": crash_loop("shared_port", NODE),
    "a node is out of descriptors": lines(
        "file_descriptors_exhausted", "SharedPortLog", "shared_port", NO_DESCRIPTORS, NODE
    ),
    "a node's token is refused": lines("auth_failure_storm", "StartLog", "startd", REFUSED, NODE),
    "a node's clock steps": clock_step,
    "another access point's router crashes": crash_loop("job_router", ACCESS_POINT),
}
SAME_HOST = {
    "the defrag daemon crashes": crash_loop("defrag"),
    "an outsider is denied": lines("auth_failure_storm", "CollectorLog", "collector", OUTSIDER),
}


def choices(name, place):
    """Left out is what may well be related: one cause on two hosts, and a daemon that dies of its host's trouble."""
    faults = recordings.truth(name)["expect"]
    kinds = {fault["kind"] for fault in faults}
    if place == "elsewhere":
        shown = kinds | set(recordings.truth(name).get("allow", ()))
        return [choice for choice in ELSEWHERE if SHARED_CAUSES.get(choice) not in shown]
    if kinds <= OF_JOBS_AND_NODES:
        return list(SAME_HOST)
    whole_host = kinds & OF_WHOLE_HOSTS or any(fault.get("daemon") in ("master", "shared_port") for fault in faults)
    return [] if whole_host else ["the defrag daemon crashes"]


def gist(incidents):
    return sorted((item.kind, item.host, item.subject, item.symptoms) for item in incidents if item.severity != "info")


def check(name, place, seed, folder):
    chance, sequence = random.Random(f"{name} {place} {seed}"), observed(name)
    fault = recordings.truth(name)["expect"][0]
    start, end = (int(datetime.fromisoformat(fault[key]).timestamp()) - START for key in ("start", "end"))
    first = min(item.first for item in sequence if item.type == "log_batch") - START
    start = max(start + chance.randint(-90, 20), first + 5)
    hosts = {item.log.daemon: item.host for item in sequence if item.type == "log_batch"}
    own_host = hosts.get("collector") or hosts["master"]
    chosen = chance.choice(choices(name, place))
    story = Story(folder)
    laid = (ELSEWHERE | SAME_HOST)[chosen](story, start, max(end + chance.randint(-20, 20), start + 100), own_host)
    if laid[1] == NODE:
        story.line(start, "StartLog", "State change: received RELEASE_CLAIM command", host=NODE)
    extra = [
        item
        for item in observations([story.write()], Settings(timezone="UTC", pool="pool"))
        if item.type == "log_batch"
    ]
    ends = [item for item in sequence if item.type == "heartbeat"]
    both = in_small_batches([*(item for item in sequence if item.type != "heartbeat"), *extra], 300) + ends
    found = final(revisions(both))
    own = [item for item in found if (item.kind, item.host, item.subject) == laid]
    assert len(own) == 1, chosen
    assert {link.host for link in own[0].chain} <= {own[0].host}, chosen
    assert gist(item for item in found if item not in own) == gist(final(revisions(sequence))), chosen


PLACES = ("elsewhere", "on the same host")
QUICK = (
    *("black_hole_node", "ccb_broker_down", "collector_cut_off", "collector_unreachable", "daemon_crash_loop"),
    *("disk_full", "execute_nodes_lost", "hold_storm", "hung_collector", "idle_nodes_cut_off", "negotiator_stalled"),
    *("memory_killed_collector", "schedd_blocked_on_filesystem", "slow_dns", "stock_nodes_lost", "two_spool_and_nodes"),
)


def check_both_places(name, seed, folder):
    if not any("start" in fault for fault in recordings.truth(name)["expect"][:1]):
        pytest.skip("it has no fault to lay another over")
    for place in PLACES:
        if choices(name, place):
            check(name, place, seed, folder / f"{place} {seed}")


@pytest.mark.parametrize("name", QUICK)
def test_both_answers_stand(name, tmp_path):
    check_both_places(name, 0, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", recordings.NAMES)
def test_both_answers_stand_on_every_recording(name, tmp_path):
    for seed in range(1, 4):
        check_both_places(name, seed, tmp_path)
