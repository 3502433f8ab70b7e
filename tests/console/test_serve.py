"""Starting up: the token, the link and the port."""

import pty
import socket
import subprocess

import httpx
import pytest

from condor_triage.config.settings import Settings
from condor_triage.console.checks import checks
from condor_triage.console.token import load_token, token_path
from condor_triage.errors import UserError
from tests.support.buses import until
from tests.support.ports import free_port, free_ports
from tests.support.processes import TRIAGE, Service


def serve(state, port, *more):
    return [*TRIAGE, "serve", "--state", state, "--listen", f"127.0.0.1:{port}", *more]


def on_a_terminal(command):
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as output:
        subprocess.run(command, stdout=output, check=True)
        return shown.read(999).decode().strip()


def test_the_token_is_private_and_shown_only_on_a_terminal(tmp_path):
    port, log, state = free_port(), tmp_path / "log", tmp_path / "state"
    with log.open("w") as output, subprocess.Popen(serve(state, port), stdout=output, stderr=output) as process:
        try:
            until(lambda: "the console is at" in log.read_text())
            token = (state / "console" / "token").read_text().strip()
            bearer = {"Authorization": f"Bearer {token}"}
            assert httpx.get(f"http://127.0.0.1:{port}/", headers=bearer, trust_env=False, timeout=60).is_success
        finally:
            process.terminate()
    assert process.returncode == 0
    assert (state / "console" / "token").stat().st_mode & 0o077 == 0
    piped = subprocess.run(serve(state, port, "--link"), capture_output=True, text=True)
    assert piped.returncode == 2
    assert token not in log.read_text() + piped.stdout + piped.stderr
    assert on_a_terminal(serve(state, port, "--link")) == f"http://127.0.0.1:{port}/sign-in#token={token}"


def test_the_link_leads_to_where_a_watch_was_told_to_listen(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for port in free_ports(2):
        flags = ["--logs", logs, "--state", tmp_path, "--listen", f"127.0.0.1:{port}"]
        with Service(tmp_path / f"{port}.log", "watch", *flags) as watch:
            until(lambda: watch.said("the console is at"))
            link = on_a_terminal([*TRIAGE, "serve", "--link", "--state", tmp_path])
        assert link.startswith(f"http://127.0.0.1:{port}/sign-in#token=")


def test_a_busy_port_ends_serve_but_is_waited_out_beside_other_stages(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        alone = subprocess.run(serve(tmp_path, port), capture_output=True, text=True)
        assert (alone.returncode, "Address already in use" in alone.stderr) == (2, True)
        settings = Settings(state=tmp_path, console={"listen": f"127.0.0.1:{port}"})
        assert [check.status for check in checks(settings)] == ["ok", "warning"]
        flags = ["--logs", logs, "--state", tmp_path, "--listen", settings.console.listen]
        with Service(tmp_path / "log", "watch", *flags) as watch:
            until(lambda: watch.said("Address already in use"))
            holder.close()
            until(lambda: watch.said("the console is at"))
            assert httpx.get(f"http://127.0.0.1:{port}/sign-in", trust_env=False, timeout=60).is_success


@pytest.mark.parametrize(("content", "mode", "cause"), [("x" * 30, 0o644, "every user"), ("\n", 0o600, "at least 16")])
def test_a_weak_token_file_is_refused(tmp_path, content, mode, cause):
    settings = Settings(state=tmp_path)
    assert load_token(settings) == load_token(settings)
    token_path(settings).write_text(content)
    token_path(settings).chmod(mode)
    with pytest.raises(UserError, match=cause):
        load_token(settings)
