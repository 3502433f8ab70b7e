"""Against a real SMTP server."""

import email
import email.policy
import ssl
from contextlib import contextmanager

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from condor_triage.notifier import service
from condor_triage.notifier.checks import checks
from tests.notifier.incidents import HUNG, ended, incident, publish
from tests.support.buses import until
from tests.support.ports import free_port
from tests.support.stages import serving

PASSWORD = "correct horse"
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")


class Inbox:
    def __init__(self):
        self.mails, self.recipients, self.answers, self.full = [], [], [], set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.full:
            return "452 mailbox full"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.answers:
            return self.answers.pop(0)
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
