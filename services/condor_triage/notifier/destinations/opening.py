"""Makes the destinations that the settings and routes name."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import SecretStr

from condor_triage.config.notifier import mail_address, web_address
from condor_triage.config.secrets import secret_of
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.notifier.destinations.alertmanager import Alertmanager
from condor_triage.notifier.destinations.fluentd import Fluentd
from condor_triage.notifier.destinations.interface import Destination
from condor_triage.notifier.destinations.mail import Mail
from condor_triage.notifier.destinations.slack import SlackBot, SlackWebhook
from condor_triage.notifier.destinations.webhook import Webhook
from condor_triage.notifier.routing import OWNER, router_for
from condor_triage.notifier.wording import Wording
from condor_triage.runtime.condor_host import host_name

HOW_TO_SET_UP = "set CONDOR_TRIAGE_SLACK_WEBHOOK, or one of [slack], [email], [alertmanager], [webhook] and [fluentd]"


@dataclass(frozen=True)
class NamedDestination:
    name: str
    """Under which its deliveries are recorded."""
    route: str
    """What routes call it. Alertmanager's replicas share one, and so do the recipients of email."""
    destination: Destination


def open_destinations(settings: Settings) -> list[NamedDestination]:
    """Contacts nobody. Raises UserError for a destination that is named but not set up."""
    wording = Wording(settings.zone(), settings.console.url)
    router = router_for(settings)
    names = router.destinations
    _require(settings.email.owner_domain or not router.to_owners, OWNER, "email.owner_domain")
    if (settings.slack.token or settings.slack.token_file) and not any(name.startswith("slack") for name in names):
        raise UserError("slack.token is set, but nothing says where to post: set slack.channel")
    return [named for name in sorted(names) for named in _named(name, settings, wording)]


def url_of(name: str, value: SecretStr | None, file: Path | None) -> str:
    url = secret_of(name, value, file)
    try:
        return url and web_address(SecretStr(url)).get_secret_value()
    except ValueError as error:
        raise UserError(f"{name}_file: what the file holds {error}") from None


def _named(name: str, settings: Settings, wording: Wording) -> list[NamedDestination]:
    kind, _, detail = name.partition(":")
    destination: Destination
    if kind == "slack":
        destination = _slack(detail, settings, wording)
    elif kind == "email":
        try:
            recipients = [mail_address(detail)] if detail else settings.email.to
        except ValueError as error:
            raise UserError(f"notify: {error}") from None
        _require(recipients, name, "email.to")
        return [
            NamedDestination(
                name if detail else f"email to {one}",
                name,
                Mail(settings.email, one, recipients, host_name(settings), wording),
            )
            for one in dict.fromkeys(recipients)
        ]
    elif name == "alertmanager":
        own = settings.alertmanager
        _require(own.urls, name, "alertmanager.urls")
        token = _token("alertmanager.token", own.token, own.token_file)
        urls = {url.get_secret_value().rstrip("/").removesuffix("/api/v2/alerts") for url in own.urls}
        return [
            NamedDestination(f"{name}:{_place(url)}", name, Alertmanager(url, token, wording)) for url in sorted(urls)
        ]
    elif name == "webhook":
        url = url_of("webhook.url", settings.webhook.url, settings.webhook.url_file)
        secret = secret_of("webhook.secret", settings.webhook.secret, settings.webhook.secret_file)
        _require(url, name, "webhook.url")
        _require(secret, name, "webhook.secret, with which requests are signed")
        destination = Webhook(url, secret, wording)
    elif name == "fluentd":
        _require(settings.fluentd.host, name, "fluentd.host")
        destination = Fluentd(settings.fluentd)
    else:
        raise UserError(
            f"notify: {kind!r} is no destination: use slack, slack:CHANNEL, email, email:ADDRESS, owner,"
            " alertmanager, webhook or fluentd"
        )
    return [NamedDestination(name, name, destination)]


def _slack(detail: str, settings: Settings, wording: Wording) -> Destination:
    own = settings.slack
    if "/" in detail:
        raise UserError("notify: a route cannot hold a webhook's URL; name its file in slack.named_webhook_files")
    if detail in own.named_webhook_files:
        return SlackWebhook(url_of("slack.webhook", None, own.named_webhook_files[detail]), wording)
    if channel := detail or own.channel:
        token = _token("slack.token", own.token, own.token_file)
        _require(token, f"slack:{channel}", "slack.token (a webhook has its own fixed channel)")
        return SlackBot(token, channel, own.api_url.get_secret_value(), wording)
    url = url_of("slack.webhook", own.webhook, own.webhook_file)
    _require(url, "slack", "slack.webhook, or slack.token and slack.channel")
    return SlackWebhook(url, wording)


def _token(name: str, value: SecretStr | None, file: Path | None) -> str:
    token = secret_of(name, value, file)
    if not (token.isascii() and token.isprintable()):
        raise UserError(f"{name} holds characters that no token has: copy it again")
    return token


def _place(url: str) -> str:
    parts = urlsplit(url)
    return parts.netloc.rpartition("@")[2] + parts.path


def _require(value: object, destination: str, setting: str) -> None:
    if not value:
        raise UserError(f"the destination {destination} needs {setting}")
