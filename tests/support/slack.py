"""A local stand-in for Slack that enforces its documented limits and errors. Other paths take any request."""

import json
import re
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "xoxb-for-the-tests"
HOOK_PATH = "/services/T000/B000/secretOfTheHook"
CHANNELS = {"#htcondor": "C01", "#cms": "C02"}


@dataclass
class Post:
    at: float
    channel: str
    ts: str
    body: dict
    edits: list = field(default_factory=list)

    @property
    def words(self):
        return json.dumps(self.body, ensure_ascii=False)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def broken_limit(body):
    blocks = body.get("blocks") or []
    if not (body.get("text") or blocks):
        return "no_text"
    if units(body.get("text", "")) > 40_000:
        return "msg_too_long"
    if len(json.dumps(blocks, ensure_ascii=False)) > 13_000:
        return "msg_blocks_too_long"
    return "" if len(blocks) <= 50 and all(map(_valid, blocks)) else "invalid_blocks"


def _valid(block):
    def fits(element, limit):
        return element["type"] in ("plain_text", "mrkdwn") and 1 <= units(element["text"]) <= limit

    if block["type"] == "header":
        return block["text"]["type"] == "plain_text" and fits(block["text"], 150)
    if block["type"] == "context":
        return 1 <= len(block["elements"]) <= 10 and all(fits(element, 3000) for element in block["elements"])
    if "fields" in block:
        return 1 <= len(block["fields"]) <= 10 and all(fits(element, 2000) for element in block["fields"])
    return block["type"] == "section" and fits(block["text"], 3000)


def live_markup(body):
    """All that Slack would turn into a mention or a link."""
    elements = [{"type": "mrkdwn" if body.get("mrkdwn", True) else "plain_text", "text": body["text"]}]
    for block in body["blocks"]:
        elements += block.get("fields") or block.get("elements") or [block["text"]]
    found = []
    for element in elements:
        found += re.findall(r"<[^>]*>", element["text"])
        if element["type"] == "mrkdwn" and not element.get("verbatim"):
            found += re.findall(r"[@#]\w+|https?://\S+", element["text"])
    return found


class Slack(ThreadingHTTPServer):
    """`faults` holds (status, text, headers) for the next requests. With `spacing`, faster posts get a 429."""

    def __init__(self, port=0, spacing=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.webhook, self.api_url = self.url + HOOK_PATH, self.url + "/api/"
        self.posts, self.others, self.faults = [], [], deque()
        self.spacing, self.not_before, self.too_early, self.limited = spacing, 0, 0, 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def bot_settings(self, channel="#htcondor"):
        return {"token": TOKEN, "channel": channel, "api_url": self.api_url}

    def about(self, words):
        return [post for post in self.posts if words in post.words]

    def answer(self, path, headers, data):
        self.too_early += time.monotonic() < self.not_before
        if self.faults:
            return self.faults.popleft()
        if path == HOOK_PATH:
            body = json.loads(data)
            error = broken_limit(body)
            return (400, error, {}) if error else self._limit("hook") or self._post("hook", body) or (200, "ok", {})
        if path.startswith("/services/"):
            return 403, "invalid_token", {}
        if not path.startswith("/api/"):
            self.others.append((path, headers, data))
            return 200, "", {}
        result = self._call(path.removeprefix("/api/"), headers, json.loads(data or "{}"))
        return result if isinstance(result, tuple) else (200, json.dumps({"ok": "error" not in result} | result), {})

    def _call(self, method, headers, body):
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return {"error": "invalid_auth"}
        if method == "auth.test":
            return {}
        channel = body["channel"] if method == "chat.update" else CHANNELS.get(body["channel"], body["channel"])
        if channel not in CHANNELS.values():
            return {"error": "channel_not_found"}
        if error := broken_limit(body):
            return {"error": error}
        if method == "chat.postMessage":
            return self._limit(channel) or self._post(channel, body) or {"channel": channel, "ts": self.posts[-1].ts}
        for post in self.posts:
            if (post.channel, post.ts) == (channel, body["ts"]):
                post.edits.append(body)
                return {}
        return {"error": "message_not_found"}

    def _limit(self, channel):
        if any(post.channel == channel and time.monotonic() - post.at < self.spacing for post in self.posts):
            self.limited += 1
            return 429, '{"ok": false, "error": "ratelimited"}', {"Retry-After": "1"}
        return None

    def _post(self, channel, body):
        self.posts.append(Post(time.monotonic(), channel, f"{time.time():.6f}", body))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            status, text, headers = self.server.answer(self.path, self.headers, data)
            if "Retry-After" in headers:
                self.server.not_before = time.monotonic() + int(headers["Retry-After"])
        self.send_response(status)
        kind = "application/json" if text.startswith("{") else "text/html"
        for name, value in {"Content-Type": kind, "Content-Length": len(text.encode()), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass
