"""Decides who may read and change things. Loopback proves nothing: every user has a shell on an access point."""

import hmac
import time
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from condor_triage.config.console import ConsoleSettings

PROXY_SECRET_HEADER = "X-Triage-Proxy-Secret"
SESSION_SECONDS = 7 * 86400
LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}
TOKEN_HOLDER = "console"


class Access:
    def __init__(self, settings: ConsoleSettings, token: str) -> None:
        self._settings, self._token = settings, token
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
        else:  # browsers send that header only over HTTPS and to localhost
            origins = (f"http://{headers['host']}", f"https://{headers['host']}")
            own = headers.get("origin") in (*origins, f"{self._public.scheme}://{self._public.netloc}")
        if not own:
            raise HTTPException(403, "A change must come from the console's own pages, or carry the bearer token.")

    def user(self, request: Request) -> str:
        secret = self._settings.proxy_secret
        if secret and _same(request.headers.get(PROXY_SECRET_HEADER, ""), secret.get_secret_value()):
            names = request.headers.getlist(self._settings.proxy_user_header)
            if len(names) == 1 and names[0]:  # with two, one is the client's own
                return names[0]
        if self._has_bearer_token(request) or self._has_session(request):
            return TOKEN_HOLDER
        raise HTTPException(401, "Send the console's token as a bearer token.", {"WWW-Authenticate": "Bearer"})

    def is_token(self, text: str) -> bool:
        return _same(text.strip(), self._token)

    def new_session(self) -> str:
        """It expires, and does not reveal the token. A new token ends every session."""
        expires = str(int(time.time()) + SESSION_SECONDS)
        return f"{expires}.{self._sign(f'session {expires}')}"

    def is_secure(self, request: Request) -> bool:
        return request.headers.get("origin", "").startswith("https:")

    def _has_session(self, request: Request) -> bool:
        expires, _, signature = request.cookies.get(self.cookie, "").partition(".")
        return _same(signature, self._sign(f"session {expires}")) and int(expires) > time.time()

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
