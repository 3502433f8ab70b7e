"""One agent's connection, from the handshake to each acknowledgement."""

import ipaddress
import socket
import ssl
import time
from collections.abc import Callable, Sequence

from condor_triage.receiver.access import AgentCredentials
from condor_triage.receiver.forward import PIECE, ForwardMessage, MessageSplitter, ProtocolError, read_message
from condor_triage.receiver.handshake import MAX_PING_BYTES, Handshake, pack
from condor_triage.receiver.memory_budget import MemoryBudget
from condor_triage.runtime.stage import Stage

HANDSHAKE_WITHIN = 10
MESSAGE_WITHIN = 120
LINGER = 0.25
"""Messages that want no acknowledgement are gathered this long, so that each line is not a record on the bus."""
MAX_GATHERED = 2000
MAX_GATHERED_BYTES = 2**20
TLS_RECORD = b"\x16\x03"

Store = Callable[[Sequence[ForwardMessage], str], None]


class AgentHungUp(Exception):
    """The agent hung up between messages."""


class Connection:
    def __init__(self, link: socket.socket, address: str, own_host: str, stage: Stage, memory: MemoryBudget) -> None:
        self._link, self._stage, self._memory = link, stage, memory
        self._agent = own_host if ipaddress.ip_address(address).is_loopback else address
        self._framer = MessageSplitter(MAX_PING_BYTES)

    def close(self) -> None:
        self._link.close()
        self._memory.hold(self, 0)

    def authenticate(self, access: AgentCredentials) -> None:
        deadline = time.monotonic() + HANDSHAKE_WITHIN
        self._link.settimeout(HANDSHAKE_WITHIN)
        if access.tls:
            if not self._link.recv(1, socket.MSG_PEEK):
                raise AgentHungUp
            self._link = secured = access.tls.wrap_socket(self._link, server_side=True)
            self._agent = _certified_name(secured) or self._agent
        if not access.shared_key:
            return
        handshake = Handshake(access.shared_key)
        self._link.sendall(handshake.helo())
        if not access.tls and self._link.recv(2, socket.MSG_PEEK) == TLS_RECORD:
            raise ProtocolError("the agent speaks TLS, but receiver.cert_file is not set")
        try:
            ping = self._next_frame(deadline)
        except ProtocolError as error:
            raise ProtocolError(f"it sent no PING ({error}): give the agent the shared key") from None
        if ping is None:
            raise ProtocolError(f"it sent no PING within {HANDSHAKE_WITHIN} s: give the agent the shared key")
        pong, name = handshake.answer(ping)
        self._link.sendall(pong)
        if name is None:
            raise ProtocolError("its shared key is wrong")
        if name not in ("", "localhost"):  # what Fluent Bit says unless it is told its name
            self._agent = name[:255]

    def serve(self, limit: int, store: Store) -> None:
        """`store` returns once the bus has the data. A crash before the acknowledgement makes the agent send again."""
        self._framer.limit = limit
        gathered: list[ForwardMessage] = []
        size, deadline, progress = 0, 0.0, time.monotonic()

        def flush() -> None:
            nonlocal gathered, size
            messages, gathered, size = gathered, [], 0
            if messages:
                store(messages, self._agent)

        try:
            while not self._stage.stopping.is_set():
                frame = self._next_frame(deadline if gathered else time.monotonic() + 1, size)
                message = read_message(frame, limit) if frame else None
                if frame and message and message.chunk is None:
                    deadline = deadline if gathered else time.monotonic() + LINGER
                    gathered.append(message)
                    size += len(frame) if isinstance(message.entries, list) else MAX_GATHERED_BYTES
                    if len(gathered) >= MAX_GATHERED or size >= MAX_GATHERED_BYTES:
                        flush()
                else:
                    flush()
                    if message:
                        store([message], self._agent)
                        self._link.settimeout(MESSAGE_WITHIN)
                        self._link.sendall(pack({"ack": message.chunk}))
                if frame or not self._framer.held:
                    progress = time.monotonic()
                elif time.monotonic() - progress > MESSAGE_WITHIN:
                    raise ProtocolError(f"a message took more than {MESSAGE_WITHIN} s to arrive")
                del frame, message  # or an idle connection keeps its last one
        finally:
            flush()

    def _next_frame(self, deadline: float, gathered: int = 0) -> bytes | None:
        while (frame := self._framer.take()) is None:
            may_read = self._memory.hold(self, gathered + self._framer.held, deadline - time.monotonic())
            if not may_read or (left := deadline - time.monotonic()) <= 0:
                return None
            self._link.settimeout(left)
            try:
                data = self._link.recv(PIECE)
            except TimeoutError:
                return None
            except ConnectionResetError:
                data = b""
            if not data:
                raise ProtocolError("it hung up in the middle of a message") if self._framer.held else AgentHungUp
            self._framer.feed(data)
        return frame


def _certified_name(link: ssl.SSLSocket) -> str:
    names = (link.getpeercert() or {}).get("subjectAltName", ())
    return next((str(name[1]) for name in names if name[0] == "DNS" and "*" not in name[1]), "")
