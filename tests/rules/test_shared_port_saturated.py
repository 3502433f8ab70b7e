from tests.support.schedd_lives import chatter, cycles, timed_out_cycle
from tests.support.story import seconds


def busy(target, reason):
    return (
        f"SharedPortServer: server was busy, failed to connect {target} as requested by TOOL on <192.0.2.9:4552>: "
        f"primary (<cookie>/{target}): {reason}; alt (/run/condor/{target}): {reason}"
    )


FULL = "Resource temporarily unavailable (11)"


def test_fires_on_a_full_listen_queue_and_closes(story):
    story.banner(0, "SharedPortLog", "shared_port")
    story.every(2, 300, 420, "SharedPortLog", *[busy("collector", FULL)] * 30)
    story.every(3, 0, 900, "CollectorLog", "Got QUERY_STARTD_ADS")
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits) == (
        "shared_port_saturated",
        {"daemon": ["collector"], "peer": ["192.0.2.9"]},
    )
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == (300, 418)
    assert not any(step.startswith("Raise SHARED_PORT_MAX_WORKERS") for step in incident.advice)


def test_fires_on_an_old_daemon_out_of_workers(story):
    story.banner(0, "SharedPortLog", "shared_port", "7.8.8")
    story.every(20, 300, 420, "SharedPortLog", "ForkWork: not forking because reached max workers 20")
    [incident] = story.alarms()
    assert incident.advice[0].startswith("Raise SHARED_PORT_MAX_WORKERS from 20")
    assert "SOCKET_LISTEN_BACKLOG" not in " ".join(incident.advice)


def test_near_miss_the_target_is_restarting(story):
    story.every(1, 300, 310, "SharedPortLog", *[busy("schedd_32_871e", "Connection refused (111)")] * 30)
    assert story.alarms() == []


def test_near_miss_a_blocked_schedd_fills_its_own_queue(story):
    story.banner(0, "SchedLog", "schedd")
    chatter(story, 0, 600)
    chatter(story, 900, 1200)
    cycles(story, 0, 600)
    timed_out_cycle(story, 620)
    story.every(2, 700, 900, "SharedPortLog", busy("schedd_32_871e", FULL))
    [incident] = story.alarms()
    assert (incident.kind, incident.symptoms) == ("schedd_blocked_on_filesystem", ["shared_port_saturated"])
