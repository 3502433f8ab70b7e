import hmac
import json
import logging
import socket
from contextlib import closing

import msgpack
import pytest
from click.testing import CliRunner

from condor_triage.cli.main import main
from condor_triage.config.notifier import FluentdSettings
from condor_triage.notifier import service
from condor_triage.notifier.log_forwarding import FluentdHandler
from tests.notifier.incidents import ended, incident, publish
from tests.support.buses import until
from tests.support.ports import free_port
from tests.support.stages import counted, serving


def forwarded(port):
    """What the next client that connects sends."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.settimeout(60)
        with listener.accept()[0] as link, link.makefile("rb") as stream:
            return list(msgpack.Unpacker(stream))


def test_webhook_requests_are_signed_and_their_url_is_never_logged(slack, bus, settings_with, caplog):
    caplog.set_level(logging.DEBUG)
    slack.faults.append((503, "no route to /hook/hush-hush", {}))
    with serving(service.run, settings_with(webhook={"url": slack.url + "/hook/hush-hush", "secret": "key"}), bus):
        publish(bus, first := incident())
        until(lambda: slack.others)
        publish(bus, ended(first))
        until(lambda: len(slack.others) == 2)
    for _, headers, body in slack.others:
        signed = headers["X-Triage-Timestamp"].encode() + b"." + body
        assert headers["X-Triage-Signature"] == "sha256=" + hmac.digest(b"key", signed, "sha256").hex()
    opened, resolved = (json.loads(body) for _, _, body in slack.others)
    assert (opened["event"], resolved["event"], resolved["thread"]) == ("opened", "resolved", "a1")
    assert opened["id"] != resolved["id"]
    assert opened["incidents"][0]["culprits"]["user"] == ["alice"]
    assert "HTTP 503 no route" in caplog.text
    assert "hush" not in caplog.text


def test_fluentd_gets_once_what_was_due_while_it_was_down(bus, settings_with):
    port = free_port()
    with serving(service.run, settings_with(fluentd={"host": "127.0.0.1", "port": port}), bus) as stage:
        publish(bus, incident())
        until(lambda: counted(stage, "attempts_failed") >= 3)
        ((tag, _, record),) = forwarded(port)
    assert (tag, record["event"], record["id"]) == ("condor-triage.incident", "opened", "a1")


def test_what_fluentd_hung_up_on_unread_is_sent_again(bus, settings_with):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with serving(service.run, settings_with(fluentd={"host": "127.0.0.1", "port": port}), bus):
            publish(bus, incident())
            listener.settimeout(30)
            with listener.accept()[0] as dying:
                dying.recv(1)
            with listener.accept()[0] as link, link.makefile("rb") as stream:
                assert [record["id"] for _, _, record in msgpack.Unpacker(stream)] == ["a1"]


def test_a_services_log_waits_for_fluentd():
    port, logger = free_port(), logging.Logger("service")
    with closing(FluentdHandler(FluentdSettings(host="127.0.0.1", port=port, logs=True))) as handler:
        logger.addHandler(handler)
        logger.warning("the disk is %s", "full")
        ((tag, _, record),) = forwarded(port)
    assert (tag, record["level"], record["message"]) == ("condor-triage.log", "warning", "the disk is full")


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("", "nobody to notify: set CONDOR_TRIAGE_SLACK_WEBHOOK"),
        ("slack.webhook = 'hooks.example/SECRET'", "must be a URL"),
        ("slack.webhook_file = 'https://hooks.example/SECRET'", "cannot read that file"),
        ("slack.token = 'xoxb-SECRET'", "set slack.channel"),
        ("slack.channel = '#ops'", "needs slack.token"),
        ("webhook.url = 'http://127.0.0.1:1/SECRET'", "needs webhook.secret"),
        ("email.to = 'ops'", "not a plain mail address"),
        ("email = {to='a@b.example', user='u', password='SECRET', security='none'}", "never sent in the clear"),
        ("notify.routes = [{to='owner'}]", "needs email.owner_domain"),
        ("email.digest = 'daily'", "digest needs digest_to or to"),
        ("notify.routes = [{to='slak'}]", "'slak' is no destination"),
        ("notify.routes = [{to='slack:https://hooks.example/SECRET'}]", "named_webhook_files"),
        ("notify.routes = [{severity='crit', to='slack'}]", "'crit' is not a severity"),
        ("notify.routes = [{pools='a', to='slack'}]", "notify.routes.1.pools: no such setting"),
    ],
)
def test_a_mistake_in_the_settings_is_named_without_the_secret(toml, words, tmp_path):
    (tmp_path / "settings.toml").write_text(toml)
    result = CliRunner().invoke(main, ["notify", "--config", tmp_path / "settings.toml", "--state", tmp_path])
    assert result.exit_code == 2
    assert words in result.output
    assert "SECRET" not in result.output
