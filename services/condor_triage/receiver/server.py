"""Accepts agents, a thread for each, and puts what they send on the bus."""

import contextlib
import logging
import math
import socket
import threading
import time
from collections import Counter
from collections.abc import Sequence

from condor_triage.bus.interface import Bus, BusError
from condor_triage.config.receiver import ReceiverSettings
from condor_triage.receiver.access import AgentCredentials
from condor_triage.receiver.chunk_parser import ChunkParser, ParsedChunk
from condor_triage.receiver.connection import AgentHungUp, Connection
from condor_triage.receiver.forward import ForwardMessage, ProtocolError
from condor_triage.receiver.heartbeats import AgentHeartbeats
from condor_triage.receiver.memory_budget import MemoryBudget
from condor_triage.runtime.stage import Stage

MAX_STRANGERS_PER_ADDRESS = 32
"""Connections that have not authenticated yet, so that one host cannot take every place."""
MAX_PUBLISHING = 8
COMPLAIN_EVERY = 60
MAX_COMPLAINTS = 100
RETRY_AFTER = 1
UNREADY_FOR = 10
"""Seconds after a failed write. It must end by itself, since a load balancer sends nothing meanwhile."""
log = logging.getLogger(__name__)


class Server:
    def __init__(
        self,
        settings: ReceiverSettings,
        access: AgentCredentials,
        parser: ChunkParser,
        bus: Bus,
        stage: Stage,
        host: str,
    ) -> None:
        self._settings, self._access, self._parser = settings, access, parser
        self._bus, self._stage, self._host = bus, stage, host
        self._lock = threading.Lock()
        self._threads: set[threading.Thread] = set()
        self._strangers: Counter[str] = Counter()
        self._publishing = threading.Semaphore(MAX_PUBLISHING)
        self._memory = MemoryBudget()
        self._heartbeats = AgentHeartbeats()
        self._complaints: dict[str, float] = {}
        self._failed_at = -math.inf
        self.unpublished = 0
        """Records that wait for the bus."""

    def lately_failed(self) -> bool:
        return time.monotonic() - self._failed_at < UNREADY_FOR

    def admit(self, link: socket.socket, address: str) -> None:
        with self._lock:
            full = len(self._threads) >= self._settings.max_connections
            if not (full or self._strangers[address] >= MAX_STRANGERS_PER_ADDRESS):
                self._strangers[address] += 1
                link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                thread = threading.Thread(target=self._attend, args=(link, address), name=self._stage.name, daemon=True)
                self._threads.add(thread)
                thread.start()
                return
        link.close()
        reason = "receiver.max_connections is reached" if full else "too many of its connections await a handshake"
        self._complain("connections_refused", f"turned {address} away: {reason}")

    def finish(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        with self._lock:
            threads = list(self._threads)
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _attend(self, link: socket.socket, address: str) -> None:
        metric = "connections_refused"
        try:
            with contextlib.closing(Connection(link, address, self._host, self._stage, self._memory)) as connection:
                try:
                    connection.authenticate(self._access)
                finally:
                    with self._lock:
                        self._strangers -= Counter([address])
                metric = "messages_refused"
                connection.serve(self._settings.max_message, self._store)
        except (AgentHungUp, ConnectionError):
            pass
        except (ProtocolError, OSError) as error:
            self._complain(metric, f"closed the connection from {address}: {error}")
        except BusError as error:
            self._complain("bus_errors", f"the bus is failing, so agents get no acknowledgement: {error}")
        except Exception:
            self._stage.count("crashes")
            log.exception("closed the connection from %s after a fault in the receiver", address)
        finally:
            with self._lock:
                self._threads.discard(threading.current_thread())

    def _store(self, messages: Sequence[ForwardMessage], agent: str) -> None:
        with self._publishing:
            parsed = self._parser.parse(messages, agent, int(time.time()))
            with self._lock:
                parsed.records += self._heartbeats.due(parsed.hosts)
                self.unpublished += len(parsed.records)
            try:
                self._publish(parsed, agent, comes_again=messages[0].chunk is not None)
            finally:
                with self._lock:
                    self.unpublished -= len(parsed.records)
        with self._lock:
            self._stage.count("lines", parsed.lines)
            self._stage.count("lines_ignored", parsed.ignored)
            self._stage.count("events_over_cap", parsed.overflow)
        if parsed.skipped:
            self._complain("records_skipped", f"{agent} sent records without a `log` or `message` text", parsed.skipped)

    def _publish(self, parsed: ParsedChunk, agent: str, comes_again: bool) -> None:
        """An agent that waits for an acknowledgement will send again. Any other has only this copy."""
        while parsed.records:
            try:
                self._bus.publish(parsed.records)
                return
            except BusError as error:
                self._failed_at = time.monotonic()
                if comes_again:
                    raise
                self._complain("bus_errors", f"the bus is failing, so agents have to wait: {error}")
                if self._stage.stopping.wait(RETRY_AFTER):
                    self._complain("lines_lost", f"stopped with {parsed.lines} lines of {agent} unsent", parsed.lines)
                    raise

    def _complain(self, metric: str, words: str, amount: int = 1) -> None:
        """Always counted, but logged only now and then, so that a stranger cannot fill the disk."""
        now = time.monotonic()
        with self._lock:
            self._stage.count(metric, amount)
            self._complaints = {text: at for text, at in self._complaints.items() if now - at < COMPLAIN_EVERY}
            if words not in self._complaints and len(self._complaints) < MAX_COMPLAINTS:
                self._complaints[words] = now
                log.warning("%s", words)
