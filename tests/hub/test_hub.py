"""Who may send what to a `watch`, over real TLS."""

import socket
import ssl
import tomllib
from contextlib import ExitStack, closing

import httpx
import pytest
import trustme
import zstandard
from click.testing import CliRunner

from condor_triage.bus.hub import MAX_REQUEST_BYTES
from condor_triage.bus.interface import BusError, Outgoing, Topic
from condor_triage.bus.log_records import outgoing
from condor_triage.bus.opening import open_bus
from condor_triage.bus.rule_feed import RuleFeed
from condor_triage.cli.main import main
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.hub import service
from condor_triage.hub.checks import checks
from condor_triage.hub.intake import RateLimit
from condor_triage.messages.control import RULE_SETTINGS_KEY
from condor_triage.messages.observations import Forget, Heartbeat, Tick
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.runtime import web_server
from tests.support.buses import read_all
from tests.support.ports import free_port
from tests.support.stages import Unwritable, counted, serving

AP2 = "ap2.example.org"


class Hub:
    def __init__(self, directory, stack, more=""):
        self.port, self.config, self._stack = free_port(), directory / "settings.toml", stack
        top = f'pool = "campus"\nhost = "127.0.0.1"\nmin_free = 0\nstate = "{directory}/state"'
        self.config.write_text(f'{top}\n[hub]\nlisten = "127.0.0.1:{self.port}"\n{more}')
        self.settings = load_settings(self.config)
        self.bus = Unwritable(stack.enter_context(closing(open_bus(self.settings))))
        self.stage = stack.enter_context(serving(service.run, self.settings, self.bus))

    def command(self, *arguments):
        return CliRunner().invoke(main, ["enroll", *arguments, "--config", self.config])

    def enroll(self, host=AP2):
        return Settings.model_validate(tomllib.loads(self.command(host).stdout))

    def shipper(self, settings):
        return self._stack.enter_context(closing(open_bus(settings)))

    def received(self):
        return [record.value for record in read_all(self.bus, Topic.OBSERVATIONS)]


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda more="", name=".": Hub(tmp_path / name, stack, more)


def heartbeat(host=AP2, **changes):
    fields = {"pool": "campus", "source": f"shipper@{host}", "host": host, "at": 1, "through": 1}
    return outgoing(Heartbeat(**fields | changes))


def test_records_arrive_unchanged_and_in_order_and_the_sites_signatures_come_back(start):
    hub = start()
    shipper = hub.shipper(hub.enroll())
    sent = [heartbeat(at=number).value[:-1] + b',"newer":"%b"}' % (b"x" * 800_000) for number in range(12)]
    shipper.publish([Outgoing(Topic.OBSERVATIONS, "campus", value) for value in sent])
    assert hub.received() == sent
    feed, rules = RuleFeed(shipper, RuleSettings()), RuleSettings(signatures={"tape_jam": {"match": "tape is jammed"}})
    assert feed.current() == RuleSettings()
    hub.bus.publish([Outgoing(Topic.CONTROL, RULE_SETTINGS_KEY, rules.model_dump_json().encode())])
    assert feed.current() == rules


def test_a_host_speaks_only_for_itself(start, caplog):
    hub = start()
    settings = hub.enroll()
    own = {"pool": "campus", "source": f"shipper@{AP2}", "at": 1}
    foreign = [
        heartbeat("ap1.example.org"),
        heartbeat(source="shipper@ap1.example.org"),
        heartbeat(pool="other"),
        outgoing(Tick(**own)),
        outgoing(Forget(**own, host=AP2)),
        Outgoing(Topic.OBSERVATIONS, "campus", b"not JSON"),
    ]
    hub.shipper(settings).publish([*foreign, heartbeat()])
    assert (hub.received(), counted(hub.stage, "dropped")) == ([heartbeat().value], len(foreign))
    assert "not its own" in caplog.text
    with pytest.raises(BusError, match="answered 4"):
        hub.shipper(settings).publish([Outgoing(Topic.CONTROL, "silence/x", heartbeat().value)])
    with pytest.raises(BusError, match=f"the token is for {AP2} of pool campus"):
        hub.shipper(settings.model_copy(update={"host": "ap1.example.org"})).publish([heartbeat("ap1.example.org")])


def test_a_token_ends_when_it_is_revoked_or_replaced_and_is_not_stored(start, tmp_path):
    hub = start()
    first, second, other = hub.enroll(), hub.enroll(), hub.enroll("ap3.example.org")
    assert [[check.status for check in checks(each)] for each in (first, second)] == [["failed"], ["ok"]]
    assert [line.split()[0] for line in hub.command().stdout.splitlines()] == [AP2, "ap3.example.org"]
    assert hub.command("--revoke", AP2).exit_code == 0
    with pytest.raises(BusError, match="unknown or revoked"):
        hub.shipper(second).publish([heartbeat()])
    assert [check.status for check in checks(other)] == ["ok"]
    assert "is not enrolled" in hub.command("--revoke", AP2).stderr
    stored = b"".join(path.read_bytes() + bytes(path) for path in (tmp_path / "state/hub").iterdir())
    assert other.hub.token.get_secret_value().encode() not in stored


def test_a_shipper_sends_to_the_pinned_certificate_alone(start, tmp_path):
    (tmp_path / "other").mkdir()
    hub, impostor = start(), start(name="other")
    settings = hub.enroll()
    settings.hub.url = impostor.enroll().hub.url
    (found,) = checks(settings)
    assert (found.status, "CERTIFICATE_VERIFY" in found.detail, "pin" in found.remedy) == ("failed", True, True)


def test_a_sites_own_certificate_is_verified_by_its_authority(start, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    settings = start(f'cert_file = "{tmp_path}/own.pem"').enroll()
    assert (settings.hub.pinned_certificate, [check.status for check in checks(settings)]) == ("", ["failed"])
    settings.hub.ca_file = tmp_path / "ca.pem"
    assert [check.status for check in checks(settings)] == ["ok"]


def test_nothing_is_confirmed_while_the_bus_fails(start):
    hub = start()
    hub.bus.broken = True
    with pytest.raises(BusError, match="503: no space left"):
        hub.shipper(hub.enroll()).publish([heartbeat()])


def test_a_host_past_its_rate_waits_and_others_do_not(start, monkeypatch):
    monkeypatch.setattr(service, "RateLimit", lambda _: RateLimit(1000))
    hub = start()
    greedy, modest = hub.shipper(hub.enroll()), hub.shipper(hub.enroll("ap3.example.org"))
    greedy.publish([heartbeat()] * 5000)
    with pytest.raises(BusError, match=r"past hub\.max_rate"):
        greedy.publish([heartbeat()])
    modest.publish([heartbeat("ap3.example.org")])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda: zstandard.compress(bytes(MAX_REQUEST_BYTES + 1)), "when decompressed"),
        (lambda: zstandard.compress(b"\n" * MAX_REQUEST_BYTES), "more than 50,000 records"),
        (lambda: bytes(MAX_REQUEST_BYTES + 1), "larger than"),
        (lambda: zstandard.compress(heartbeat().value)[:-5], "not whole zstd"),
    ],
)
def test_a_body_past_a_limit_is_refused_with_the_cause(start, body, words):
    hub = start()
    own = hub.enroll().hub
    headers = {"Authorization": f"Bearer {own.token.get_secret_value()}"}
    url = f"{own.url}/v1/observations?pool=campus&host={AP2}"
    response = httpx.post(url, content=body(), headers=headers, verify=False, trust_env=False, timeout=60)
    assert (response.status_code, words in response.text, hub.received()) == (400, True, [])


def test_a_connection_that_asks_nothing_is_closed(start, monkeypatch):
    monkeypatch.setattr(web_server, "REQUEST_WITHIN", 0.1)
    trusting = ssl.create_default_context()
    trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
    with trusting.wrap_socket(socket.create_connection(("127.0.0.1", start().port), 60)) as mute:
        assert mute.recv(1) == b""


def test_it_is_off_unless_set_and_only_ship_uses_it(tmp_path):
    assert "listen = " in CliRunner().invoke(main, ["enroll", AP2, "--state", tmp_path]).stderr
    env = {"CONDOR_TRIAGE_HUB_URL": "https://127.0.0.1:1", "CONDOR_TRIAGE_HUB_TOKEN": "secret"}
    for command in "incidents", "correlate":
        assert "run this on the watch host" in CliRunner().invoke(main, [command, "--state", tmp_path], env=env).stderr
