from tests.support.daemon_lives import (
    kinds,
    span,
    time_passes,
)


def lookup(took, call="getaddrinfo(cm.example.org)"):
    return f"WARNING: Saw slow DNS query, which may impact entire system: {call} took {took:f} seconds."


def test_fires_from_the_start_of_the_first_wait_and_closes(story):
    story.every(15, 100, 251, "SchedLog", lookup(5, "getnameinfo(192.0.2.7)"))
    time_passes(story, 600)
    [incident] = story.alarms()
    assert (incident.kind, span(incident)) == ("slow_dns", (95, 250))
    assert "192.0.2.7" in incident.summary


def test_fires_on_a_lookup_every_five_minutes(story):
    story.every(300, 5, 3600, "MasterLog", lookup(3))
    [incident] = story.alarms()
    assert span(incident) == (2, None)


def test_fires_on_one_long_wait_of_a_daemon(story):
    story.line(100, "SchedLog", lookup(40))
    assert kinds(story.alarms()) == ["slow_dns"]


def test_one_resolver_is_one_incident(story):
    for number in range(4):
        story.every(15, 100 + number, 250, "StartLog", lookup(5), host=f"ep{number}.example.org")
    assert kinds(story.alarms()) == ["slow_dns"]


def test_near_miss_one_hiccup_that_many_shadows_meet(story):
    story.every(1, 100, 106, "ShadowLog", *[lookup(5)] * 20)
    assert story.alarms() == []


def test_near_miss_two_lookups_an_hour(story):
    story.every(1800, 0, 20_000, "SchedLog", lookup(5))
    assert story.alarms() == []
