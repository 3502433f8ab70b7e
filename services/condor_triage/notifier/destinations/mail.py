"""Email over SMTP, in text and HTML, threaded by headers."""

import contextlib
import re
import smtplib
import ssl
from collections.abc import Iterator
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid

from jinja2 import PackageLoader

from condor_triage.config.notifier import EmailSettings
from condor_triage.config.secrets import secret_of
from condor_triage.errors import UserError
from condor_triage.notifier.destinations.http import without
from condor_triage.notifier.destinations.interface import TIMEOUT, Refused, Unavailable
from condor_triage.notifier.notice import Notice
from condor_triage.notifier.wording import MessageText, Wording, clipped
from condor_triage.report.templating import environment

PORTS = {"starttls": 587, "tls": 465, "none": 25}
LOCAL = ("localhost", "127.0.0.1", "::1")
QUALIFIED = re.compile(r"([a-z0-9-]+\.)+(?!local(domain)?$)[a-z][a-z0-9-]*", re.IGNORECASE)
MAX_SUBJECT = 180
MAX_PARAGRAPH = 2000


class Mail:
    """To one recipient, so that a mailbox that is full or greylisted holds up no other and misses nothing."""

    def __init__(
        self, settings: EmailSettings, recipient: str, everyone: list[str], host: str, wording: Wording
    ) -> None:
        self._settings, self._recipient, self._everyone, self._wording = settings, recipient, everyone, wording
        self._password = secret_of("email.password", settings.password, settings.password_file)
        if not (settings.user + self._password).isascii():
            raise UserError("email.user and email.password must be ASCII")
        self._own_name = host
        self._sender = settings.sender or f"condor-triage@{host}"
        local = settings.host in LOCAL and not settings.user
        usual = "tls" if settings.port == PORTS["tls"] else "none" if local else "starttls"
        self._security = settings.security or usual
        self._port = settings.port or PORTS[self._security]
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise UserError(f"email.ca_file: {settings.ca_file}: {error.strerror}") from None
        self._templates = environment(wording.zone, PackageLoader("condor_triage.notifier"))
        self._templates.filters["line"] = lambda text: clipped(text, MAX_PARAGRAPH)

    def send(self, notice: Notice, now: float) -> dict[str, str]:
        message_id = self.send_text(self._wording.message(notice, now), now, notice.handle.get("id", ""))
        return notice.handle or {"id": message_id}

    def send_text(self, text: MessageText, now: float, reply_to: str = "") -> str:
        plain, html = (self._templates.get_template(name).render(text=text) for name in ("mail.txt", "mail.html"))
        return self.send_parts(text.headline, plain, html, now, reply_to)

    def send_parts(self, subject: str, plain: str, html: str, now: float, reply_to: str = "") -> str:
        """Returns the message's id."""
        message = EmailMessage(SMTP.clone(cte_type="7bit"))
        message["From"] = Address("condor-triage", addr_spec=self._sender)
        message["To"] = ", ".join(self._everyone)
        message["Date"] = formatdate(now)
        message["Message-ID"] = make_msgid(domain=self._sender.rpartition("@")[2])
        message["Auto-Submitted"] = "auto-generated"
        # The mail library would decode "=?...?=" in a name, line breaks and all.
        message["Subject"] = clipped(f"[HTCondor] {subject}", MAX_SUBJECT).replace("=?", "= ?")
        if reply_to:
            message["In-Reply-To"] = message["References"] = reply_to
        message.set_content(plain)
        message.add_alternative(html, subtype="html")
        with self._session() as smtp:
            smtp.send_message(message, self._sender, self._recipient)
        return str(message["Message-ID"])

    def verify(self) -> None:
        with self._session() as smtp:
            smtp.noop()

    @contextlib.contextmanager
    def _session(self) -> Iterator[smtplib.SMTP]:
        host, own_name = self._settings.host, self._own_name
        try:
            if self._security == "tls":
                smtp: smtplib.SMTP = smtplib.SMTP_SSL(host, self._port, own_name, timeout=TIMEOUT, context=self._tls)
            else:
                smtp = smtplib.SMTP(host, self._port, own_name, timeout=TIMEOUT)
            with contextlib.closing(smtp):
                if smtp.sock and not QUALIFIED.fullmatch(own_name):
                    smtp.local_hostname = _address_literal(smtp.sock.getsockname()[0])
                if self._security == "starttls":
                    smtp.starttls(context=self._tls)
                if self._settings.user:
                    smtp.login(self._settings.user, self._password)
                yield smtp
                with contextlib.suppress(OSError):  # the server has the message: a failed goodbye must not repeat it
                    smtp.quit()
        except smtplib.SMTPRecipientsRefused as error:
            raise self._failure(*error.recipients[self._recipient]) from None
        except smtplib.SMTPResponseException as error:
            raise self._failure(error.smtp_code, error.smtp_error) from None
        except smtplib.SMTPNotSupportedError as error:
            raise Refused(f"{host}:{self._port}: {error} See email.security and email.user.") from None
        except ssl.SSLCertVerificationError as error:
            raise Refused(f"{host}:{self._port}: {error.verify_message}; see email.ca_file") from None
        except OSError as error:
            raise Unavailable(f"{host}:{self._port}: {without([self._password], str(error))}") from None

    def _failure(self, code: int, answer: bytes | str) -> Refused | Unavailable:
        words = answer.decode(errors="replace") if isinstance(answer, bytes) else answer
        return (Refused if code >= 500 else Unavailable)(f"SMTP {code} {without([self._password], words)}")


def _address_literal(address: str) -> str:
    """What a host without a fully qualified name greets with (RFC 5321, 4.1.1.1)."""
    return f"[IPv6:{address.partition('%')[0]}]" if ":" in address else f"[{address}]"
