"""Slack, by incoming webhook or as a bot."""

import contextlib
import logging
import re
from collections.abc import Iterator
from http import HTTPStatus
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError, SlackClientError

from condor_triage.notifier.destinations import slack_blocks
from condor_triage.notifier.destinations.http import failure, secrets_in, without
from condor_triage.notifier.destinations.interface import TIMEOUT, DeliveryError, Refused, Unavailable
from condor_triage.notifier.notice import Notice
from condor_triage.notifier.wording import Wording

PASSING_ERRORS = {
    "ratelimited",
    "rate_limited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
}
LAYOUT_ERRORS = re.compile("invalid_blocks|msg_too_long|msg_blocks_too_long")
THREAD_GONE = re.compile("message_not_found|thread_not_found|cannot_reply_to_message")
REMEDIES = {
    "not_in_channel": "invite the bot to the channel",
    "channel_not_found": "check the channel's name, and invite the bot if it is private",
    "missing_scope": "give the bot the scope chat:write",
    "invalid_auth": "check the token",
    "token_revoked": "make a new token",
    "no_service": "the webhook was removed: make a new one",
    "invalid_token": "check the webhook's URL",
}
BROADCAST = ("reopened", "reminder")


def _mute_logger() -> logging.Logger:
    """slack_sdk logs URLs and answers; what matters of them is in our errors."""
    logger = logging.getLogger(f"{__name__}.sdk")
    logger.disabled = True
    return logger


class SlackWebhook:
    """Slack tells a webhook nothing of the message that it posted, so each one stands alone."""

    def __init__(self, url: str, wording: Wording) -> None:
        self._client = WebhookClient(url, timeout=TIMEOUT, logger=_mute_logger(), retry_handlers=[])
        self._secrets = secrets_in(url)
        self._wording = wording

    def send(self, notice: Notice, now: float) -> dict[str, str]:
        message = slack_blocks.whole(self._wording.message(notice, now))
        try:
            self._post(message)
        except Refused as error:
            if not LAYOUT_ERRORS.search(str(error)):
                raise
            self._post(_text_only(message))
        return {}

    def _post(self, message: dict[str, Any]) -> None:
        with _connection(self._secrets):
            response = self._client.send_dict(message)
        answer = without(self._secrets, response.body or "")
        # Slack answers a mistyped URL with a redirect to a web page.
        if answer.startswith("<") and response.status_code == HTTPStatus.OK:
            raise Refused("the answer is a web page: check the webhook's URL")
        if response.status_code >= HTTPStatus.MULTIPLE_CHOICES or re.search(r'"ok":\s*false', answer):
            raise failure(response.status_code, response.headers, _with_remedy(answer))


class SlackBot:
    """One message for each incident, edited in place, with what happens next in its thread."""

    def __init__(self, token: str, channel: str, api_url: str, wording: Wording) -> None:
        base_url = api_url.rstrip("/") + "/"
        self._client = WebClient(token, base_url, timeout=TIMEOUT, logger=_mute_logger(), retry_handlers=[])
        self._token, self._channel, self._wording = token, channel, wording
        self._edits: dict[str, dict[str, Any]] = {}
        """Made for the message that is due. Repeating them at each attempt could use up the rate limit for ever."""

    def send(self, notice: Notice, now: float) -> dict[str, str]:
        """Edits come first: if the attempt fails half way, it can be repeated without a second post."""
        edited = [self._edit(part) for part in notice.each() if "ts" in part.handle]
        handle = self._post(notice, now, in_thread="ts" in notice.handle and all(edited))
        self._edits.clear()
        return handle

    def verify(self) -> None:
        self._call("auth.test", {})

    def _post(self, notice: Notice, now: float, in_thread: bool) -> dict[str, str]:
        text = self._wording.message(notice, now)
        if in_thread:
            graver = notice.told is not None and notice.told.peak != "critical" and text.tone == "critical"
            place = {"channel": notice.handle["channel"], "thread_ts": notice.handle["ts"]}
            message = slack_blocks.reply(text, self._wording.news(notice, now))
            self._call("chat.postMessage", message | place | {"reply_broadcast": graver or notice.event in BROADCAST})
            return notice.handle
        answer = self._call("chat.postMessage", slack_blocks.whole(text) | {"channel": self._channel})
        return {key: str(answer[key]) for key in ("channel", "ts")} if answer.keys() >= {"channel", "ts"} else {}

    def _edit(self, notice: Notice) -> bool:
        """False if the message is gone. Where edits are merely forbidden, the thread still tells."""
        edit = slack_blocks.whole(self._wording.state(notice.incidents)) | notice.handle
        try:
            if self._edits.get(notice.thread) != edit:
                self._call("chat.update", edit)
                self._edits[notice.thread] = edit
        except Refused as error:
            return not THREAD_GONE.search(str(error)) and "channel_not_found" not in str(error)
        return True

    def _call(self, method: str, message: dict[str, Any]) -> dict[str, Any]:
        try:
            with _connection([self._token]):
                answer = self._client.api_call(method, json=message).data
        except SlackApiError as error:
            problem = self._problem(error)
            if message.get("blocks") and LAYOUT_ERRORS.search(str(problem)):
                return self._call(method, _text_only(message))
            raise problem from None
        return answer if isinstance(answer, dict) else {}

    def _problem(self, error: SlackApiError) -> DeliveryError:
        response = error.response
        data = getattr(response, "data", None)
        if not isinstance(data, dict):
            return Unavailable("the answer is not from Slack's API")
        code = without([self._token], str(data.get("error", "")))
        if response.status_code != HTTPStatus.OK:
            return failure(response.status_code, response.headers, code)
        if code in PASSING_ERRORS or not code.isidentifier():
            return failure(HTTPStatus.SERVICE_UNAVAILABLE, response.headers, code)
        return Refused(_with_remedy(code))


@contextlib.contextmanager
def _connection(secrets: list[str]) -> Iterator[None]:
    try:
        yield
    except SlackApiError:
        raise
    except (OSError, HTTPException, SlackClientError, ValueError) as error:
        raise Unavailable(without(secrets, f"no answer from Slack: {getattr(error, 'reason', error)}")) from None


def _text_only(message: dict[str, Any]) -> dict[str, Any]:
    """Should Slack tighten its limits, the gist still arrives."""
    return message | {"blocks": []}


def _with_remedy(code: str) -> str:
    return f"{code} ({REMEDIES[code]})" if code in REMEDIES else code
