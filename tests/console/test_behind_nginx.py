"""The shipped nginx configuration, in a real nginx."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.buses import until
from tests.support.console import coverage, incident, running_console, silences_on
from tests.support.needs import unavailable
from tests.support.ports import free_port

SHIPPED = Path(__file__).parents[2] / "deploy/nginx/triage.conf"
SECRET, USER, PASSWORD = "what-only-the-proxy-knows", "zoë", "password"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(folder, port, upstream):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or unavailable("no nginx on PATH")
    (folder / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n", encoding="utf-8")
    location = SHIPPED.read_text().replace("/etc/nginx/triage.htpasswd", str(folder / "users"))
    location = location.replace("REPLACE-WITH-THE-SECRET", SECRET).replace("http://127.0.0.1:8618", upstream)
    paths = "".join(f"{name}_temp_path {folder};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f" http {{ access_log off; {paths} server {{ listen 127.0.0.1:{port};\n{location} }} }}"
    )
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            until(lambda: listens(port))
            yield
        finally:
            process.terminate()


@pytest.mark.parametrize("strips_the_path", [False, True])
def test_people_and_scripts_work_under_a_path_with_basic_authentication(strips_the_path, browser, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}/triage"
    proxy = {"url": url, "proxy_user_header": "X-Forwarded-User", "proxy_secret": SECRET}
    with (
        running_console(tmp_path / "state", **proxy) as console,
        nginx(tmp_path, port, console.url + "/" * strips_the_path),
        browser.new_context(http_credentials={"username": USER, "password": PASSWORD}) as context,
        httpx.Client(base_url=f"{url}/api/v1", auth=(USER, PASSWORD), trust_env=False, timeout=60) as script,
    ):
        console.show(incident(), coverage())
        page = context.new_page()
        page.goto(url)
        page.get_by_role("link", name="Shadows hang").click()
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.get_by_text(f"Acknowledged by {USER}")).to_be_visible(timeout=30_000)
        expect(page.locator(".card").first).to_have_css("border-radius", "10px")
        assert page.url == f"{url}/incidents/a1"

        body = {"match": {"host": ["ap1"]}, "hours": 1}
        assert script.post("/silences", json=body, headers={"Origin": "https://example.net"}).status_code == 403
        assert script.post("/silences", json=body, auth=None).status_code == 401
        assert script.post("/silences", json=body).status_code == 201
        assert [silence.by for silence in silences_on(console.bus)] == [USER]
