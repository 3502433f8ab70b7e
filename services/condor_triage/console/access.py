"""Decides who may read and change things. Loopback proves nothing: every user has a shell on an access point."""

import hmac
import secrets
import time
from collections.abc import Container
from typing import NamedTuple
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from condor_triage.config.console import ConsoleSettings

PROXY_SECRET_HEADER = "X-Triage-Proxy-Secret"
SESSION_SECONDS = 7 * 86400
LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}
TOKEN_HOLDER = "console"


class Session(NamedTuple):
    expires: int
    id: str
    name: str
    """As its holder gave it when signing in."""


class Access:
    def __init__(self, settings: ConsoleSettings, token: str, signed_out: Container[str]) -> None:
        self._settings, self._token, self._signed_out = settings, token, signed_out
        self._public = urlsplit(settings.url)
        named = [settings.address()[0], self._public.hostname, *map(_host_name, settings.allowed_hosts)]
        self._hosts = LOOPBACK_NAMES.union(filter(None, named))
        # Browsers share cookies between ports, so two consoles on one host need different names.
        self.cookie = f"triage-session-{self._sign('cookie')[:8]}"

    def check_host(self, request: Request) -> None:
        """Stops a web page that has pointed its own DNS name at this address."""
        if _host_name(request.headers.get("host", "")) not in self._hosts:
            raise HTTPException(400, "The console does not answer to this name: add it to console.allowed_hosts.")

    def check_origin(self, request: Request) -> None:
        """Stops changes that another site, or another port of this one, asks a browser to make."""
        headers = request.headers
        if request.method in ("GET", "HEAD") or self._has_bearer_token(request):
            return
        if "sec-fetch-site" in headers:
            own = headers["sec-fetch-site"] == "same-origin"
        elif "origin" not in headers:  # every browser sends it with a change, so this is a script
            own = self._proxy_user(request) != ""
        else:  # browsers send Sec-Fetch-Site only over HTTPS and to localhost
            origins = (f"http://{headers['host']}", f"https://{headers['host']}")
            own = headers.get("origin") in (*origins, f"{self._public.scheme}://{self._public.netloc}")
        if not own:
            raise HTTPException(403, "A change must come from the console's own pages, or carry the bearer token.")

    def user(self, request: Request) -> str:
        if name := self._proxy_user(request):
            return name
        if self._has_bearer_token(request):
            return TOKEN_HOLDER
        if session := self.session(request):
            return session.name or TOKEN_HOLDER
        raise HTTPException(401, "Send the console's token as a bearer token.", {"WWW-Authenticate": "Bearer"})

    def is_token(self, text: str) -> bool:
        return _same(text.strip(), self._token)

    def new_session(self, name: str) -> str:
        """It expires, and does not reveal the token. A new token ends every session."""
        content = f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(12)}.{name.encode().hex()}"
        return f"{content}.{self._sign(f'session {content}')}"

    def session(self, request: Request) -> Session | None:
        content, _, signature = request.cookies.get(self.cookie, "").rpartition(".")
        if content.count(".") != 2 or not _same(signature, self._sign(f"session {content}")):
            return None
        expires, session_id, name = content.split(".")
        is_valid = int(expires) > time.time() and session_id not in self._signed_out
        return Session(int(expires), session_id, bytes.fromhex(name).decode()) if is_valid else None

    def is_secure(self, request: Request) -> bool:
        return request.headers.get("origin", "").startswith("https:")

    def _proxy_user(self, request: Request) -> str:
        secret = self._settings.proxy_secret
        if not (secret and _same(request.headers.get(PROXY_SECRET_HEADER, ""), secret.get_secret_value())):
            return ""
        names = request.headers.getlist(self._settings.proxy_user_header)
        if len(names) != 1:  # with two, one is the client's own
            return ""
        try:
            return names[0].encode("latin-1").decode()  # the server takes headers for Latin-1; proxies send UTF-8
        except UnicodeDecodeError:
            return names[0]

    def _has_bearer_token(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self.is_token(token)

    def _sign(self, text: str) -> str:
        return hmac.new(self._token.encode(), text.encode(), "sha256").hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _host_name(host_and_port: str) -> str | None:
    try:
        return urlsplit(f"//{host_and_port}").hostname
    except ValueError:
        return None
