"""Opens a service's listening socket."""

import socket

from condor_triage.config.listening import address_of
from condor_triage.errors import UserError

BACKLOG = 512


def listen(address: str, part: str) -> socket.socket:
    """`part` is the section of the settings whose `listen` gave the address."""
    host, port = address_of(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG, dualstack_ipv6=host == "::")
    except (OSError, ValueError) as error:
        reason = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise UserError(f"the {part} cannot listen on {address}: {reason}; set {part}.listen") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a page waits 40 ms between head and body
    return listener
