"""Carries loopback connections between two network namespaces."""

import contextlib
import ctypes
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

CLONE_NEWNET = 0x40000000


def socket_in(namespace):
    """A socket keeps the namespace in which it was made, so a short-lived thread goes there to make it."""

    def make():
        with open(namespace) as handle:
            if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), f"cannot enter {namespace}")
        made = socket.socket()
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return made

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


class Relay:
    def __init__(self, listen_in, listen_port, connect_in, connect_port):
        self._target = connect_in, connect_port
        self._listener = socket_in(listen_in)
        self._listener.bind(("127.0.0.1", listen_port))
        self._listener.listen()
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=(self._listener.accept()[0],), daemon=True).start()

    def _carry(self, client):
        namespace, port = self._target
        with client, contextlib.suppress(OSError), socket_in(namespace) as server:
            server.connect(("127.0.0.1", port))
            threading.Thread(target=_pump, args=(client, server), daemon=True).start()
            _pump(server, client)


def _pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
