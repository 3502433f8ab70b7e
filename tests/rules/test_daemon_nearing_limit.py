import pytest

from condor_triage.messages.host_report import Headroom
from condor_triage.messages.probe import Load, ProbeSample
from tests.support.host_reports import Live
from tests.support.story import HOST, START


def use(live, at, used, resource="descriptors", limit=20_000):
    live.report(at, headroom=[Headroom(resource=resource, of="schedd", limit=limit, free=limit - used)])


@pytest.mark.parametrize("resource", ["memory", "descriptors"])
def test_fires_on_a_leak_and_ends_with_a_restart(resource):
    live = Live()
    for minute in range(15):
        use(live, 60 * minute, 2000 + 900 * minute, resource)
    live.report(900)
    live.report(960)
    assert f"will be out of {resource}" in live.warnings()[0].summary
    assert (live.told[-1].culprits, bool(live.told[-1].ended_at)) == ({"daemon": ["schedd"]}, True)


def test_the_forecast_becomes_the_fault():
    live = Live()
    for minute in range(15):
        use(live, 60 * minute, 1400 * minute)
    loads = [Load(daemon="schedd", cpu=1, descriptors=19_999, descriptor_limit=20_000)]
    for at in range(860, 920, 15):
        live.feed(ProbeSample(pool="pool", source=f"shipper@{HOST}", at=START + at, host=HOST, loads=loads))
    assert (live.told[0].kind, live.told[-1].kind) == ("daemon_nearing_limit", "file_descriptors_exhausted")
    assert live.told[0].id == live.told[-1].id


def test_near_miss_other_programs_take_the_hosts_memory_or_a_daemon_warms_up():
    live = Live()
    for minute in range(30):
        use(live, 60 * minute, 2000, "memory", limit=20_000 - 550 * minute)
    for minute in range(30, 60):
        use(live, 60 * minute, min(400 * (minute - 29), 4000))
    assert live.told == []
