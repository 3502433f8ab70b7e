from condor_triage.messages.host_report import Credential
from tests.support.host_reports import Live
from tests.support.story import START

DAY, PATH = 86400, "/etc/condor/hostcert.pem"


def hold(live, at, expires, type="certificate"):
    live.report(at, credentials=[Credential(type=type, path=PATH, name="CN=ap1", expires=START + expires)])


def test_fires_a_day_ahead_and_ends_when_it_is_renewed():
    live = Live()
    hold(live, 0, DAY)
    hold(live, 60, DAY)
    hold(live, 120, 400 * DAY)
    hold(live, 180, 400 * DAY)
    first = live.warnings()[0]
    assert (first.kind, first.culprits) == ("credential_expiring", {"path": [PATH]})
    assert "expires in 24.0 h" in first.summary
    assert live.told[-1].ended_at


def test_fires_as_a_note_first_and_as_one_incident():
    live = Live()
    for at in range(0, 4 * DAY, 3600):
        hold(live, at, 10 * DAY)
    assert (live.told[0].severity, live.told[-1].severity) == ("info", "warning")
    assert len({incident.id for incident in live.told}) == 1


def test_fires_for_our_own_token_whatever_a_shipper_on_that_host_reports():
    live = Live()
    live.report(0, own_tokens=[Credential(type="own token", path="/etc/token", expires=START + 900)])
    for at in (60, 120):
        live.report(at, credentials=[])
    assert (live.warnings()[-1].ended_at, "own token" in live.told[0].summary) == (None, True)


def test_near_miss_far_off_and_long_forgotten():
    for expires in (60 * DAY, -400 * DAY):
        live = Live()
        hold(live, 0, expires)
        hold(live, 60, expires)
        assert live.warnings() == []


def test_a_token_that_is_renewed_hourly_is_quiet_until_that_stops():
    live = Live()
    for at in range(0, 5 * 3600, 300):
        hold(live, at, at // 3600 * 3600 + 7200, "token")
    assert {incident.id for incident in live.warnings()} == {live.told[0].id}
    assert live.told[-1].ended_at
    for at in range(5 * 3600, 6 * 3600 - 600, 300):
        hold(live, at, 6 * 3600, "token")
    assert (live.told[-1].severity, live.told[-1].ended_at) == ("warning", None)
