"""What holds when a destination, the bus, the correlator or the notifier itself fails."""

import socket
import time

from condor_triage.bus.interface import BusError, Outgoing, Topic
from condor_triage.messages.control import Horizon, Match, Silence
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.host_report import Change
from condor_triage.notifier import service
from condor_triage.notifier.routing import router_for
from condor_triage.notifier.shared_state import SharedState
from condor_triage.notifier.tidying import tidy
from condor_triage.oncall.actions import Actions
from condor_triage.oncall.view import View
from tests.notifier.incidents import ended, incident, moment, publish, revised
from tests.support.buses import until
from tests.support.ports import free_port
from tests.support.slack import Slack
from tests.support.stages import Unwritable, counted, serving

DAY = 86400
FORMAT_1 = {
    "notifier/horizon/slack": b'{"format":1,"at":1700000000.0}',
    "notifier/told/slack/a1": b'{"format":1,"state":"open","at":1700000100.5,"thread":"a1",'
    b'"handle":{"channel":"C01","ts":"1700000100.000200"},"kind":"shadows_hung_on_filesystem","severity":"warning",'
    b'"peak":"warning","culprits":["user alice","path /nfs/home"],"updates":0,"reopened":false}',
}


def report(bus):
    bus.publish([Outgoing(Topic.CONTROL, "coverage/physics", Coverage(pool="physics", at=1).encode())])


def test_a_destination_that_hangs_delays_no_other(slack, bus, settings_with):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        hook = {"url": f"http://127.0.0.1:{mute.getsockname()[1]}", "secret": "key"}
        with serving(service.run, settings_with(slack={"webhook": slack.webhook}, webhook=hook), bus) as stage:
            publish(bus, incident("i1"))
            with mute.accept()[0]:
                publish(bus, incident("i2"))
                until(lambda: len(slack.posts) == 2)
                assert counted(stage, "attempts_failed") == 0
                mute.close()


def test_a_destination_that_was_down_gets_everything_when_it_returns(bus, settings_with):
    port = free_port()
    own = settings_with(slack={"webhook": f"http://127.0.0.1:{port}/services/T000/B000/secretOfTheHook"})
    with serving(service.run, own, bus) as stage:
        publish(bus, incident("open"), *(ended(incident(f"i{number}")) for number in range(30)))
        until(lambda: counted(stage, "attempts_failed"))
    with Slack(port) as slack, serving(service.run, own, bus):
        until(lambda: len(slack.posts) == 2)
    assert slack.about("incident open")
    assert slack.about("Summary: 30 incidents ended in physics")


def test_a_refusal_is_reported_elsewhere_with_its_cause_and_holds_up_no_other_incident(slack, bus, settings_with):
    with Slack() as other:
        slack.faults.append((410, "channel_is_archived", {}))
        own = settings_with(slack={"webhook": slack.webhook}, webhook={"url": other.url + "/hook", "secret": "key"})
        with serving(service.run, own, bus):
            publish(bus, incident("i1"))
            until(lambda: any(b"slack refuses messages: HTTP 410 channel_is_archived" in r[2] for r in other.others))
            publish(bus, incident("i2"))
            until(lambda: slack.about("incident i2"))
        with serving(service.run, own, bus):
            until(lambda: slack.about("incident i1"))
            until(lambda: any(b"Resolved: condor-triage cannot deliver" in r[2] for r in other.others))
    assert len(slack.posts) == 2


def test_a_bus_that_cannot_be_written_is_reported_and_incidents_still_go_once(slack, bus, settings_with):
    failing = Unwritable(bus)
    own = settings_with(slack={"webhook": slack.webhook}, notify={"bus_timeout": 1})
    with serving(service.run, own, failing):
        failing.broken = True
        publish(bus, incident("i1"))
        until(lambda: slack.about("incident i1") and slack.about("no space left on device"))
        failing.broken = False
        until(lambda: slack.about("Resolved: condor-triage cannot use its bus"))
    with serving(service.run, own, bus):
        publish(bus, incident("i2"))
        until(lambda: slack.about("incident i2"))
    assert len(slack.about("incident i1")) == 1


def test_a_notifier_that_may_not_join_its_group_says_so(slack, bus, settings_with):
    def refuse(*_):
        raise BusError("group authorization failed")

    forbidding = Unwritable(bus)
    forbidding.consumer = refuse
    with serving(
        service.run,
        settings_with(slack={"webhook": slack.webhook}, notify={"bus_timeout": 0.2}),
        forbidding,
        wait=False,
    ):
        until(lambda: slack.about("cannot use its bus"))


def test_a_quiet_correlator_is_reported_once_and_the_dead_man_pinged_only_when_it_is_back(slack, bus, settings_with):
    def own(timeout):
        notify = {"correlator_timeout": timeout, "deadman_url": slack.url + "/ping"}
        return settings_with(slack={"webhook": slack.webhook}, notify=notify)

    report(bus)
    with serving(service.run, own(0.2), bus):
        until(lambda: slack.about("has gone quiet"))
    with serving(service.run, own(180), bus):
        publish(bus, incident())
        until(lambda: slack.about("incident a1"))
        assert (len(slack.posts), slack.others) == (2, [])
        report(bus)
        until(lambda: slack.about("Resolved: The correlator") and slack.others)


def test_of_two_notifiers_one_sends_and_the_other_takes_over(slack, bus, settings_with):
    own = settings_with(slack=slack.bot_settings())
    with serving(service.run, own, bus) as leader:
        publish(bus, first := incident())
        until(lambda: slack.posts)
        with serving(service.run, own, bus):
            publish(bus, incident("i2"))
            until(lambda: slack.about("incident i2"))
            leader.stopping.set()
            publish(bus, ended(first), incident("i3"))
            until(lambda: slack.about("Resolved") and slack.about("incident i3"))
    assert len(slack.posts) == 4
    assert slack.about("Resolved")[0].body["thread_ts"] == slack.posts[0].ts


def test_stored_records_of_format_1_are_honoured_and_unreadable_ones_stop_nothing(slack, bus, settings_with):
    junk = [Outgoing(Topic.INCIDENTS, "x", b"{"), Outgoing(Topic.CONTROL, "notifier/told/slack/y", b"[]")]
    bus.publish([*junk, *(Outgoing(Topic.CONTROL, key, value) for key, value in FORMAT_1.items())])
    publish(bus, incident("a1"), ended(incident("old", 1_600_000_000), 1_600_000_009))
    with serving(service.run, settings_with(slack={"webhook": slack.webhook}), bus) as stage:
        publish(bus, incident("new"))
        until(lambda: slack.about("incident new"))
    assert (len(slack.posts), counted(stage, "unreadable_records")) == (1, 1)


def test_old_records_are_deleted_but_not_while_a_destination_is_owed_them(settings_with):
    now = time.time()
    shared = SharedState(router_for(settings_with()), caught_up=True, has_turn=True)
    shared.load(FORMAT_1, now)
    shared.add(ended(incident("a1", now - 3 * DAY), now - 2 * DAY), now)
    shared.add(incident("open", now - 40 * DAY), now)
    for name, days in (("s", 800), ("kept for reports", 300)):
        times = {"starts_at": moment(now - days * DAY), "expires_at": moment(now - (days - 1) * DAY)}
        shared.situation.silences[f"silence/{name}"] = Silence(id=name, match=Match(pool="*"), **times)
    shared.horizons["slack"] = now - 5 * DAY
    tidy(shared, {"slack"}, now)
    assert list(shared.unsaved) == ["silence/s"]
    shared.horizons["slack"] = now - DAY
    tidy(shared, {"slack"}, now)
    assert shared.unsaved == dict.fromkeys(["notifier/told/slack/a1", "silence/s"])
    assert list(shared.situation.incidents) == ["open"]


def test_a_clock_that_was_a_year_ahead_hides_nothing_afterwards(slack, bus, settings_with):
    bus.publish([Outgoing(Topic.CONTROL, "notifier/horizon/slack", Horizon(at=time.time() + 364 * DAY).encode())])
    with serving(service.run, settings_with(slack={"webhook": slack.webhook}), bus):
        publish(bus, ended(incident()))
        until(lambda: slack.about("Already over"), 30)


def test_a_fault_that_returns_after_resolved_is_no_longer_acknowledged(slack, bus, settings_with):
    publish(bus, first := incident(severity="critical"))
    view = View.of(bus)
    taken = Actions(bus, view).acknowledge(view.incidents.outline("a1"), "dave")
    with serving(service.run, settings_with(slack={"webhook": slack.webhook}, notify={"remind_every": 1}), bus):
        until(lambda: slack.posts)
        publish(bus, over := ended(first))
        until(lambda: slack.about("Resolved"))
        assert not slack.about("Still open")
        publish(bus, revised(over, ended_at=None, occurrences=2))
        until(lambda: slack.about("Still open"), 30)
    view = View.of(bus)
    back = view.incidents.outline("a1")
    assert view.acknowledgement_of(back) is None
    assert Actions(bus, view).acknowledge(back, "erin").first_at == taken.at


def test_every_message_about_an_open_fault_says_what_must_not_be_done(slack, bus, settings_with):
    with serving(service.run, settings_with(slack=slack.bot_settings()), bus):
        change = Change(type="reboot", host="ap1", at=1, summary="It was rebooted.")
        first = incident(do_not="Do not restart the schedd.", affected={"user": ["bob"]}, changes=[change])
        publish(bus, first)
        until(lambda: slack.posts)
        publish(bus, revised(first, severity="critical"))
        until(lambda: len(slack.posts) == 2)
    assert slack.about("Do not restart the schedd.") == slack.posts
    assert ("user bob" in slack.posts[0].words, "It was rebooted." in slack.posts[0].words) == (True, True)
