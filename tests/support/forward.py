"""The agent's side of the Forward protocol, written from its specification."""

import gzip
import hashlib
import socket
import struct

import msgpack

KEY = "a-shared-key-for-the-tests"
MODES = ("message", "forward", "packed", "packed_as_str", "compressed")


def event_time(seconds):
    return msgpack.ExtType(0, struct.pack(">II", int(seconds), 123))


def encode(mode, tag, entries, chunk=None):
    options = {"chunk": chunk} if chunk else {}
    packed = b"".join(map(msgpack.packb, entries))
    match mode:
        case "message":
            return b"".join(msgpack.packb([tag, *entry, *([options] if chunk else [])]) for entry in entries)
        case "forward":
            return msgpack.packb([tag, entries, options])
        case "packed" | "packed_as_str":
            return msgpack.packb([tag, packed, options], use_bin_type=mode == "packed")
    half = len(packed) // 2
    members = gzip.compress(packed[:half], 1, mtime=0) + gzip.compress(packed[half:], 1, mtime=0)
    return msgpack.packb([tag, members, options | {"compressed": "gzip"}])


class Agent:
    def __init__(self, port, key=KEY, tls=None, host="ap1.example.org"):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self._unpacker = msgpack.Unpacker(raw=True)
        self.welcome = key is not None and self._shake_hands(key.encode(), host.encode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, data):
        """The answer, or None if the receiver hung up."""
        try:
            self.socket.sendall(data)
        except OSError:
            return None
        return self.answer()

    def answer(self):
        while (answer := next(self._unpacker, None)) is None:
            try:
                data = self.socket.recv(4096)
            except TimeoutError:
                raise
            except OSError:
                return None
            if not data:
                return None
            self._unpacker.feed(data)
        return answer

    def _shake_hands(self, key, host):
        def proof(name):
            return hashlib.sha512(b"salt" + name + nonce + key).hexdigest().encode()

        nonce = self.answer()[1][b"nonce"]
        _, welcome, _, server, its_proof = self.send(msgpack.packb(["PING", host, b"salt", proof(host), "", ""]))
        assert not welcome or its_proof == proof(server)
        return welcome
