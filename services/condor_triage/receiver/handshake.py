"""The Forward protocol's proof that both ends know the shared key."""

import hashlib
import hmac
import secrets

import msgpack

from condor_triage.receiver.forward import ProtocolError, small

MAX_PING_BYTES = 4096
SERVER_NAME = "condor-triage"  # Fluentd refuses a server whose name is its own


class Handshake:
    def __init__(self, shared_key: bytes) -> None:
        self._key, self._nonce = shared_key, secrets.token_bytes(16)

    def helo(self) -> bytes:
        return pack(["HELO", {"nonce": self._nonce, "auth": "", "keepalive": True}])

    def answer(self, frame: bytes) -> tuple[bytes, str | None]:
        """The PONG for a PING, and the agent's host name if its key is right."""
        match small(frame):
            case (b"PING", bytes(host), bytes(salt), bytes(proof), *_):
                if not hmac.compare_digest(proof, self._proof(salt, host).encode()):
                    return pack(["PONG", False, "shared key mismatch", "", ""]), None
                pong = ["PONG", True, "", SERVER_NAME, self._proof(salt, SERVER_NAME.encode())]
                return pack(pong), host.decode(errors="replace")
        raise ProtocolError("it sent no PING: give the agent the shared key")

    def _proof(self, salt: bytes, host: bytes) -> str:
        return hashlib.sha512(salt + host + self._nonce + self._key).hexdigest()


def pack(value: object) -> bytes:
    """With bytes as MessagePack's `str`, the only form that every agent reads."""
    return bytes(msgpack.packb(value, use_bin_type=False))
