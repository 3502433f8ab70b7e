"""Against a real SMTP server."""

import email
import email.policy
import ssl
import time
from contextlib import contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.config.notifier import EmailSettings
from condor_triage.messages.control import Horizon
from condor_triage.notifier import service
from condor_triage.notifier.checks import checks
from condor_triage.notifier.digest import last_due
from tests.notifier.incidents import HUNG, ended, incident, publish
from tests.support.buses import until
from tests.support.ports import free_port
from tests.support.stages import serving

PASSWORD = "correct horse"
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")


class Inbox:
    def __init__(self):
        self.mails, self.recipients, self.answers, self.full = [], [], [], set()
        self.greetings = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.full:
            return "452 mailbox full"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.answers:
            return self.answers.pop(0)
        self.greetings.append(session.host_name)
        self.recipients.append(envelope.rcpt_tos)
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def smtp(tmp_path, security="none"):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    (tmp_path / "password").write_text(PASSWORD + "\n")
    login = {
        "authenticator": lambda *call: AuthResult(success=call[-1].password == PASSWORD.encode(), handled=False),
        "auth_required": True,
    }
    options = {
        "none": {},
        "starttls": login | {"tls_context": context, "require_starttls": True},
        "tls": login | {"ssl_context": context, "auth_require_tls": False},
    }
    inbox, port = Inbox(), free_port()
    server = Controller(inbox, "127.0.0.1", port, ready_timeout=60, server_hostname="smtp", **options[security])
    server.start()
    own = {"to": "ops@example.org", "host": "127.0.0.1", "port": port, "security": security}
    if security != "none":
        own |= {"user": "triage", "password_file": tmp_path / "password", "ca_file": tmp_path / "ca.pem"}
    try:
        yield inbox, own
    finally:
        server.stop()


@pytest.mark.parametrize("security", ["none", "starttls", "tls"])
def test_mail_has_both_parts_and_is_threaded(security, tmp_path, bus, settings_with):
    with smtp(tmp_path, security) as (inbox, own), serving(service.run, settings_with(email=own), bus):
        inbox.answers.append("451 try again later")
        publish(bus, first := incident())
        until(lambda: inbox.mails)
        publish(bus, ended(first))
        until(lambda: len(inbox.mails) == 2)
    opened, resolved = inbox.mails
    assert inbox.recipients == [["ops@example.org"]] * 2
    assert opened["Subject"] == "[HTCondor] Warning: Shadows hang on a filesystem on ap1.example.org"
    assert resolved["Subject"].startswith("[HTCondor] Resolved: ")
    assert resolved["In-Reply-To"] == resolved["References"] == opened["Message-ID"] != resolved["Message-ID"]
    for part in ("plain", "html"):
        assert HUNG.format(72) in opened.get_body([part]).get_content()
    assert "<code>stat /nfs/home</code>" in opened.get_body(["html"]).get_content()


def test_a_full_mailbox_holds_up_no_other_and_gets_its_mail_later(tmp_path, bus, settings_with):
    with smtp(tmp_path) as (inbox, own):
        inbox.full.add("full@example.org")
        with serving(service.run, settings_with(email=own | {"to": "full@example.org, ops@example.org"}), bus):
            publish(bus, incident())
            until(lambda: inbox.mails)
            inbox.full.clear()
            until(lambda: len(inbox.mails) == 2)
    assert inbox.recipients == [["ops@example.org"], ["full@example.org"]]
    assert {mail["To"] for mail in inbox.mails} == {"full@example.org, ops@example.org"}


def test_names_stay_text_in_headers_and_html(tmp_path, bus, settings_with):
    name = "é\r\nBcc: x@evil.example =?utf-8?q?=0D=0ABcc:_y@evil.example?= <script>"
    with smtp(tmp_path) as (inbox, own), serving(service.run, settings_with(email=own), bus):
        publish(bus, incident(host=name, summary=name, advice=[f"`{name}`"]))
        (mail,) = until(lambda: inbox.mails)
    assert "Bcc" not in mail
    assert "é  Bcc: x@evil.example" in mail["Subject"]
    assert "<script>" not in mail.get_body(["html"]).get_content()


@pytest.mark.parametrize(
    ("server", "change", "cause"),
    [
        ("starttls", {"password": "wrong horse"}, "SMTP 535"),
        ("starttls", {"ca_file": None}, "see email.ca_file"),
        ("none", {"security": "starttls"}, "STARTTLS extension not supported"),
    ],
)
def test_check_says_why_mail_cannot_go(server, change, cause, tmp_path, settings_with):
    with smtp(tmp_path, server) as (inbox, own):
        (check,) = checks(settings_with(email=own | change), send_test=True)
    assert (check.status, inbox.mails) == ("failed", [])
    assert cause in check.detail
    assert "horse" not in check.detail


@pytest.mark.parametrize(("host", "greeting"), [("monitor.example.org",) * 2, ("monitor", "[127.0.0.1]")])
def test_the_greeting_is_a_qualified_name_or_an_address(host, greeting, tmp_path, settings_with):
    with smtp(tmp_path) as (inbox, own):
        settings = settings_with(email=own).model_copy(update={"host": host})
        assert [check.status for check in checks(settings, send_test=True)] == ["ok"]
    assert inbox.greetings == [greeting]


def test_the_digest_covers_all_since_the_last_one_with_info_incidents_and_goes_once(tmp_path, bus, settings_with):
    began = time.time() - 2 * 86400
    publish(bus, ended(incident(at=began, severity="info", summary="A large removal."), began + 60))
    key = "notifier/horizon/digest to ops@example.org"
    bus.publish([Outgoing(Topic.CONTROL, key, (last := Horizon(at=began - 60).encode()))])
    with smtp(tmp_path) as (inbox, own):
        settings = settings_with(email=own | {"digest": "daily"})
        with serving(service.run, settings, bus):
            until(lambda: bus.latest(Topic.CONTROL, key)[key] != last)
        with serving(service.run, settings, bus):
            publish(bus, incident("i2"))
            until(lambda: len(inbox.mails) > 1)
    digest, _ = inbox.mails
    assert "1 incident: 1 info." in digest["Subject"]
    assert ["A large removal." in part.get_content() for part in digest.iter_parts()] == [True, True]


@pytest.mark.parametrize(
    ("every", "now", "due"),
    [
        ("daily", "2027-03-28T07:59+02:00", "2027-03-27T08:00+01:00"),
        ("daily", "2027-03-28T08:00+02:00", "2027-03-28T08:00+02:00"),
        ("weekly", "2027-03-29T07:59+02:00", "2027-03-22T08:00+01:00"),
        ("weekly", "2027-03-31T07:59+02:00", "2027-03-29T08:00+02:00"),
    ],
)
def test_a_digest_is_due_by_the_sites_clock(every, now, due):
    settings = EmailSettings(to="ops@example.org", digest=every)
    moment = datetime.fromisoformat(now).timestamp()
    assert last_due(settings, ZoneInfo("Europe/Rome"), moment) == datetime.fromisoformat(due)


def test_owners_hear_of_their_own_jobs_only_and_once_a_day(tmp_path, bus, settings_with):
    def never_match(id, *users, **changes):
        fields = {"kind": "jobs_never_match", "severity": "info", "summary": f"Jobs of {id} ask too much."}
        return incident(id, culprits={"user": list(users)}, **fields | changes)

    def to(address):
        return [mail for mail, recipients in zip(inbox.mails, inbox.recipients, strict=False) if address in recipients]

    publish(
        bus,
        never_match("i1", "alice", severity="warning"),
        never_match("shared", "bob", "carol"),
        never_match("odd", "dave@example.net\nBcc: x"),
        never_match("fault", "erin", kind="query_storm"),
    )
    with smtp(tmp_path) as (inbox, own):
        settings = settings_with(email=own | {"owner_domain": "example.org"}, notify={"routes": [{"to": "owner"}]})
        with serving(service.run, settings, bus):
            until(lambda: to("alice@example.org") and to("ops@example.org"))
        publish(bus, never_match("i2", "alice"), never_match("i3", "frank"))
        with serving(service.run, settings, bus):
            until(lambda: to("frank@example.org"))
    assert sorted(inbox.recipients) == [["alice@example.org"], ["frank@example.org"], ["ops@example.org"]]
    words = to("alice@example.org")[0].get_body(("plain",)).get_content()
    assert ("Jobs of i1 ask too much." in words, "Then hold the jobs." in words, "hung" in words) == (True, True, False)
