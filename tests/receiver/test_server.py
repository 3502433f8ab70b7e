import contextlib
import os
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
import trustme
from click.testing import CliRunner
from fluent.sender import FluentSender

from condor_triage.bus.interface import BusError, Outgoing, Topic
from condor_triage.bus.opening import open_bus
from condor_triage.cli.main import main
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.control import RULE_SETTINGS_KEY
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.observations import Tick, decode_observation
from condor_triage.messages.raw import RawLines
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.receiver import connection, memory_budget, server, service
from tests.support.buses import read_all, until
from tests.support.forward import KEY, MODES, Agent, encode, event_time
from tests.support.ports import free_port
from tests.support.processes import DECISIVE_LINES, Service, listed_incidents
from tests.support.stages import Unwritable, counted, gauged

HUNG = "01/02/27 06:16:55 ERROR: Child pid 7 appears hung! Killing it hard."
ACK = {b"ack": b"c1"}


def chunk(line=HUNG, mode="forward", id="c1"):
    return encode(mode, "condor", [[event_time(time.time()), {"log": line, "path": "/var/log/condor/SchedLog"}]], id)


def batches(bus):
    return [item for item in observations(bus) if isinstance(item, LogBatch)]


def observations(bus):
    return [decode_observation(record.value) for record in read_all(bus, Topic.OBSERVATIONS)]


def test_in_every_mode_the_bus_has_the_line_by_the_time_of_the_acknowledgement(receiver, bus):
    with Agent(receiver()[0]) as agent:
        for count, mode in enumerate(MODES, 1):
            assert agent.send(b"\xc0" + chunk(mode=mode)) == ACK
            assert len(batches(bus)) == count
    for batch in batches(bus):
        assert (batch.pool, batch.host, batch.log.daemon, batch.lines) == ("physics", "ap1.example.org", "schedd", 1)
        assert HUNG in [sample.text for events in batch.events.values() for sample in events.samples]
    assert [RawLines.model_validate_json(record.value).text for record in read_all(bus, Topic.RAW)] == [HUNG + "\n"] * 5


def test_fluent_loggers_own_client_feeds_the_command_to_an_incident(tmp_path):
    port, state = free_port(), ["--state", tmp_path / "state"]
    arguments = ["receive", "--listen", f"127.0.0.1:{port}", *state]
    receive = Service(tmp_path / "receive.log", *arguments, env={"CONDOR_TRIAGE_RECEIVER_SHARED_KEY": KEY})
    with receive, Service(tmp_path / "correlate.log", "correlate", *state):
        until(lambda: receive.said("listening"))
        with FluentSender("condor", "127.0.0.1", port, nanosecond_precision=True) as sender:
            sender.socket = Agent(port).socket  # the library has no handshake of its own
            log, message = DECISIVE_LINES[0]
            assert sender.emit(log, {"message": time.strftime("%m/%d/%y %H:%M:%S ", time.gmtime()) + message})
        (found,) = until(lambda: listed_incidents(*state))
        assert receive.stop() == 0
    assert (found.kind, found.pool, found.host) == ("job_queue_corrupt", "campus", "ap1.example.org")


def test_while_the_bus_fails_nothing_is_acknowledged_and_nothing_unacknowledged_is_lost(receiver, bus, monkeypatch):
    monkeypatch.setattr(server, "UNREADY_FOR", 2)
    failing = Unwritable(bus, broken=True)
    port, stage = receiver(failing)
    with Agent(port) as waits, Agent(port) as does_not_wait:
        assert waits.send(chunk()) is None
        does_not_wait.socket.sendall(chunk(mode="message", id=None) * 50)
    until(lambda: counted(stage, "bus_errors") >= 2 and gauged(stage, "lag") and not stage.ready)
    failing.broken = False
    until(lambda: sum(batch.lines for batch in batches(bus)) == 50)
    until(lambda: stage.ready and gauged(stage, "lag") == 0)


def test_an_idle_receiver_is_not_ready_while_the_bus_is_away(receiver, bus, monkeypatch):
    monkeypatch.setattr(service, "RULES_EVERY", 0.1)
    _, stage = receiver()
    with monkeypatch.context() as patch:
        patch.setattr(bus, "latest", Mock(side_effect=BusError("no broker answers")))
        until(lambda: not stage.ready)
    until(lambda: stage.ready)


def test_every_acknowledged_line_outlives_a_kill(tmp_path):
    port, state = free_port(), tmp_path / "state"
    arguments = ["receive", "--listen", f"127.0.0.1:{port}", "--state", state]
    line, acknowledged = "01/02/27 06:16:55 line {}".format, 0
    with Service(tmp_path / "receive.log", *arguments, env={"CONDOR_TRIAGE_RECEIVER_SHARED_KEY": KEY}) as receive:
        for life in range(1, 4):
            until(lambda life=life: receive.said("listening") == life)
            with Agent(port) as agent, contextlib.suppress(ConnectionError):
                assert agent.send(chunk(line(acknowledged))) == ACK  # however slow the machine
                acknowledged += 1
                threading.Timer(0.1 * life, receive.kill).start()
                while agent.send(chunk(line(acknowledged))) == ACK:
                    acknowledged += 1
            receive.kill()
            receive.start()
    with contextlib.closing(open_bus(Settings(state=state, min_free=0))) as bus:
        stored = {RawLines.model_validate_json(record.value).text.strip() for record in read_all(bus, Topic.RAW)}
    assert acknowledged
    assert stored >= set(map(line, range(acknowledged)))


def test_without_the_key_nothing_is_taken(receiver, bus, caplog, monkeypatch):
    port, stage = receiver()
    with Agent(port, key="not-the-key-of-this-site") as wrong, Agent(port, key=None) as keyless:
        assert (wrong.welcome, wrong.send(chunk())) == (False, None)
        assert (keyless.answer()[0], keyless.send(chunk())) == (b"HELO", None)
    with Agent(port, key=None) as verbose:
        assert (verbose.answer()[0], verbose.send(chunk("x" * 5000))) == (b"HELO", None)
    monkeypatch.setattr(connection, "HANDSHAKE_WITHIN", 0.1)
    with Agent(port, key=None) as mute:
        assert (mute.answer()[0], mute.answer()) == (b"HELO", None)
    until(lambda: counted(stage, "connections_refused") == 4)
    assert batches(bus) == []
    assert "its shared key is wrong" in caplog.text
    assert "give the agent the shared key" in caplog.text


def test_a_client_certificate_is_required_and_names_the_host(receiver, bus, tmp_path):
    site, other = trustme.CA(), trustme.CA()
    site.cert_pem.write_to_path(tmp_path / "ca.pem")
    site.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    port, _ = receiver(shared_key=None, cert_file=tmp_path / "own.pem", client_ca_file=tmp_path / "ca.pem")
    for issuer, answer in ((None, None), (other, None), (site, ACK)):
        context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
        if issuer:
            issuer.issue_cert("ap7.example.org").configure_cert(context)
        with Agent(port, key=None, tls=context) as agent:
            assert agent.send(chunk()) == answer
    with Agent(port, key=None) as plain:
        assert plain.send(chunk()) != ACK
    assert [batch.host for batch in batches(bus)] == ["ap7.example.org"]


def test_a_message_or_a_connection_past_the_limit_is_refused_and_others_go_on(receiver, bus, caplog):
    port, stage = receiver(max_message="64KiB", max_connections=2)
    with Agent(port) as modest, Agent(port) as greedy:
        with Agent(port, key=None) as third:
            assert third.answer() is None
        assert greedy.send(chunk(os.urandom(40_000).hex())) is None
        assert modest.send(chunk()) == ACK
    until(lambda: counted(stage, "messages_refused"))
    assert "larger than 65,536 bytes" in caplog.text
    assert len(batches(bus)) == 1


def test_agents_in_the_middle_of_large_messages_wait_for_memory_and_all_get_through(receiver, bus, monkeypatch):
    monkeypatch.setattr(memory_budget, "SHARED_BYTES", 2**18)
    held, hold = {}, memory_budget.MemoryBudget.hold
    monkeypatch.setattr(
        memory_budget.MemoryBudget, "hold", lambda *given: held.update({given[1]: given[2]}) or hold(*given)
    )
    port, _ = receiver()
    large = chunk(HUNG + " " + "x" * 900_000)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(10) as threads:
        agents = [stack.enter_context(Agent(port)) for _ in range(10)]
        started = [threads.submit(agent.socket.sendall, large[:-1]) for agent in agents]
        until(lambda: max(held.values(), default=0) == len(large) - 1 and sum(map(bool, held.values())) == 10)
        with Agent(port) as modest:
            assert modest.send(chunk()) == ACK
        assert sum(held.values()) < 2 * len(large) + 2**18
        answers = threads.map(lambda agent, sending: sending.result() or agent.send(large[-1:]), agents, started)
        assert list(answers) == [ACK] * 10


def test_an_agent_that_dies_is_reported_but_an_idle_host_is_not(receiver, bus):
    with Agent(receiver()[0]) as agent:
        assert agent.send(chunk("01/02/27 06:16:55 TransferQueueManager stats: active up=0/100")) == ACK
    engine, sent = Engine("physics"), observations(bus)

    def lost_after(seconds):
        ticks = [Tick(pool="physics", source="test", at=sent[0].at + second) for second in seconds]
        return [(found.kind, found.host, found.severity) for tick in ticks for found in engine.feed(tick)]

    lost_after([0])
    for observation in sent:
        engine.feed(observation)
    assert lost_after(range(10, 700, 10)) == []
    assert lost_after(range(700, 1100, 10))[:1] == [("source_lost", "ap1.example.org", "warning")]


def test_site_signatures_come_from_the_control_topic(receiver, bus):
    rules = RuleSettings(signatures={"tape_jam": {"match": "the tape robot is jammed"}})
    bus.publish([Outgoing(Topic.CONTROL, RULE_SETTINGS_KEY, rules.model_dump_json().encode())])
    with Agent(receiver()[0]) as agent:
        assert agent.send(chunk("01/02/27 06:16:55 the tape robot is jammed")) == ACK
    assert any("tape_jam" in name for name in batches(bus)[0].events)


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("", "set CONDOR_TRIAGE_RECEIVER_SHARED_KEY"),
        ("shared_key = 'short'", "at least 16 characters"),
        ("client_ca_file = 'ca.pem'", "need cert_file"),
        (f"shared_key = '{KEY}'\ncert_file = 'missing.pem'", "No such file"),
        ("listen = '24224'", "HOST:PORT"),
    ],
)
def test_it_does_not_start_unprotected_or_half_set_up(toml, words, tmp_path):
    (tmp_path / "settings.toml").write_text(f"[receiver]\n{toml}")
    result = CliRunner().invoke(main, ["receive", "--config", tmp_path / "settings.toml", "--state", tmp_path])
    assert result.exit_code == 2
    assert words in result.output
