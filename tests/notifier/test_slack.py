import logging
from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_triage.messages.incident import Evidence
from condor_triage.notifier import service
from condor_triage.notifier.checks import checks
from condor_triage.notifier.destinations import slack_blocks
from condor_triage.notifier.destinations.interface import Unavailable
from condor_triage.notifier.destinations.slack import SlackBot
from condor_triage.notifier.notice import Notice
from condor_triage.notifier.policy import records_after
from condor_triage.notifier.wording import Wording
from tests.notifier.incidents import HUNG, ended, incident, moment, publish, revised
from tests.support.buses import until
from tests.support.slack import HOOK_PATH, TOKEN, broken_limit, live_markup
from tests.support.stages import serving

LINK = "<https://triage.example.org/incidents/a1|Open in the console>"
TRICKS = ["<!channel>", "<https://evil.example|bank>", "@here", "```", "&", "&lt;", "😀", "\n", "\u202e", "x", " "]
hostile = st.builds(
    lambda parts, times: "".join(parts) * times, st.lists(st.sampled_from(TRICKS)), st.sampled_from([1, 900])
)


def test_a_webhook_message_says_what_where_since_when_who_why_and_what_to_do(slack, bus, settings_with):
    own = settings_with(slack={"webhook": slack.webhook}, console={"url": "https://triage.example.org/"})
    with serving(service.run, own, bus):
        publish(bus, incident(at=1_900_000_000))
        (post,) = until(lambda: slack.posts)
    assert post.body["text"].startswith("Warning: Shadows hang on a filesystem on ap1.example.org. 12 shadows")
    for words in ("pool physics", "2030-03-17 17:46:40 UTC", "user alice; path /nfs/home", "stat /nfs/home", LINK):
        assert words in post.words
    assert [HUNG.format(pid) in post.words for pid in range(70, 74)] == [True, True, True, False]


def test_a_bot_edits_one_message_and_tells_the_rest_in_its_thread_across_restarts(slack, bus, settings_with):
    first = incident()
    worse = revised(first, severity="critical")
    over = ended(worse)
    for count, revision in enumerate([first, worse, over, revised(over, ended_at=None)], 1):
        with serving(service.run, settings_with(slack=slack.bot_settings()), bus):
            publish(bus, revision)
            until(lambda count=count: len(slack.posts) >= count)
    parent, *replies = slack.posts
    assert [(post.body["thread_ts"], post.body["reply_broadcast"]) for post in replies] == [
        (parent.ts, True),
        (parent.ts, False),
        (parent.ts, True),
    ]
    assert [edit["text"].split(":")[0] for edit in parent.edits] == ["Critical", "Resolved", "Critical"]
    assert "from warning to critical" in replies[0].words


def test_a_deleted_message_is_replaced_by_a_whole_one(slack, bus, settings_with):
    with serving(service.run, settings_with(slack=slack.bot_settings()), bus):
        publish(bus, first := incident())
        until(lambda: slack.posts).clear()
        publish(bus, revised(first, severity="critical"))
        (post,) = until(lambda: slack.posts)
    assert "thread_ts" not in post.body
    assert HUNG.format(70) in post.words


@pytest.mark.parametrize("way", ["webhook", "bot"])
def test_each_incident_arrives_once_through_429s_500s_and_a_restart(way, slack, bus, settings_with, caplog):
    caplog.set_level(logging.DEBUG)
    own = settings_with(slack=slack.bot_settings() if way == "bot" else {"webhook": slack.webhook})
    slack.faults += [(500, f"cannot POST {HOOK_PATH if way == 'webhook' else TOKEN}", {}), (502, "<html>", {})]
    slack.faults += [(429, '{"ok": false, "error": "ratelimited"}', {"Retry-After": "1"})]
    slack.faults += [(200, '{"ok": false, "error": "internal_error"}', {})] * (way == "bot")
    with serving(service.run, own, bus):
        publish(bus, incident("i1"), incident("i2"))
        until(lambda: len(slack.posts) == 2)
        slack.faults += [(500, "rollup_error", {})] * 1000
        publish(bus, incident("i3"))
        until(lambda: len(slack.faults) < 999)
    slack.faults.clear()
    with serving(service.run, own, bus):
        publish(bus, incident("i4"))
        until(lambda: slack.about("incident i4"))
    assert [len(slack.about(f"incident i{number}")) for number in range(1, 5)] == [1, 1, 1, 1]
    assert (len(slack.posts), slack.too_early) == (4, 0)
    assert "HTTP 429" in caplog.text
    assert "secretOfTheHook" not in caplog.text
    assert TOKEN not in caplog.text


def test_a_summary_edits_each_message_once_though_slack_interrupts_it(slack):
    bot, opened = SlackBot(TOKEN, "#htcondor", slack.api_url, Wording(UTC)), [incident(f"i{n}") for n in range(3)]
    told = {}
    for notice in (Notice("opened", [item], item.id) for item in opened):
        told |= records_after(notice, bot.send(notice, 0), told, 0)
    parts = [Notice("resolved", [ended(item)], item.id, told[item.id]) for item in opened]
    summary = Notice("summary", [part.incidents[0] for part in parts], parts=parts)
    slack.spacing = 3600
    with pytest.raises(Unavailable):
        bot.send(summary, 0)
    slack.spacing = 0
    bot.send(summary, 0)
    assert [[edit["text"][:8] for edit in post.edits] for post in slack.posts] == [["Resolved"]] * 3 + [[]]


def test_a_refused_layout_still_delivers_the_gist(slack, bus, settings_with):
    slack.faults.append((400, "invalid_blocks", {}))
    with serving(service.run, settings_with(slack={"webhook": slack.webhook}), bus):
        publish(bus, incident())
        assert "12 shadows of alice" in until(lambda: slack.posts)[0].body["text"]


def test_routes_reach_other_channels_and_named_webhooks(slack, bus, settings_with, tmp_path):
    (tmp_path / "hook").write_text(f"\ufeff{slack.webhook}\r\n")
    own = settings_with(
        slack=slack.bot_settings() | {"named_webhook_files": {"lab": tmp_path / "hook"}},
        notify={"routes": [{"pool": "cms", "to": ["slack:#cms", "slack:lab"]}]},
    )
    with serving(service.run, own, bus):
        publish(bus, incident("i1"), incident("i2", pool="cms"))
        until(lambda: len(slack.posts) == 3)
    assert [sorted(post.channel for post in slack.about(f"incident i{n}")) for n in (1, 2)] == [
        ["C01"],
        ["C02", "hook"],
    ]


def test_check_names_the_cause_of_a_refusal(slack, settings_with):
    def outcome(send_test=True, **own):
        (check,) = checks(settings_with(slack=own), send_test)
        return f"{check.status}: {check.detail}"

    assert outcome(False, **slack.bot_settings()).startswith("ok")
    assert outcome(False, **slack.bot_settings() | {"token": "xoxb-old"}) == "failed: invalid_auth (check the token)"
    assert outcome(**slack.bot_settings("#gone")).startswith("failed: channel_not_found (check the channel")
    assert outcome(webhook=slack.webhook + "x") == "failed: HTTP 403 invalid_token (check the webhook's URL)"
    slack.faults.append((200, "<!DOCTYPE html>", {}))
    assert outcome(webhook=slack.webhook).startswith("failed: the answer is a web page")
    assert slack.posts == []
    assert outcome(webhook=slack.webhook) == "ok: took a test message"
    assert slack.about("A test of condor-triage")


@settings(max_examples=40)
@given(hostile, st.sampled_from(["opened", "updated", "summary"]))
def test_no_text_breaks_a_limit_mentions_anyone_or_makes_a_link(text, event):
    names = dict.fromkeys(("kind", "title", "pool", "host", "subject", "summary", "external_cause"), text)
    evidence = [Evidence(type="line", time=moment(0), text=text, host=text, file=text)] * 3
    first = incident(**names, evidence=evidence, advice=[text], alternatives=[text], culprits={"user": [text] * 5})
    incidents = [first, *(first.model_copy(update={"id": f"b{n}", "kind": f"{text}{n}"}) for n in range(20))]
    parts = [Notice("opened", [item]) for item in incidents] if event == "summary" else []
    wording = Wording(UTC, "https://triage.example.org")
    words = wording.message(Notice(event, incidents, changes=[text], parts=parts), 0)
    for body in (slack_blocks.whole(words), slack_blocks.reply(words, [text])):
        assert broken_limit(body) == ""
        assert set(live_markup(body)) <= {LINK, LINK.replace("/incidents/a1", "")}
        code = [block["text"]["text"] for block in body["blocks"] if block.get("text", {}).get("type") == "mrkdwn"]
        assert all(line.count("`") == 6 for line in code)
