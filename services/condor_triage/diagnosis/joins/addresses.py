"""Reads HTCondor's addresses, such as <192.0.2.1:9618?alias=ap1.example.org&sock=schedd_32_871e>."""

import re
from functools import lru_cache
from typing import NamedTuple

_ENDPOINT = re.compile(r"<(\[[^\]]*\]|[^:?>]*):(\d+)")
_PARAMETER = re.compile(r"[?&](alias|sock)=([^&>]*)")


class Address(NamedTuple):
    ip: str
    port: str
    alias: str
    sock: str

    @property
    def host(self) -> str:
        return self.alias or self.ip

    @property
    def daemon(self) -> str:
        return daemon_of(self.sock)


@lru_cache(maxsize=1024)
def address_in(text: str) -> Address | None:
    endpoint = _ENDPOINT.search(text)
    if endpoint is None:
        return None
    parameters = dict(_PARAMETER.findall(text))
    return Address(endpoint[1].strip("[]"), endpoint[2], parameters.get("alias", ""), parameters.get("sock", ""))


def daemon_of(sock: str) -> str:
    """The daemon behind a shared port id, such as `schedd_32_871e`. Before 8.6 most ids are only numbers."""
    name = re.match(r"[a-z]+(?:_[a-z]+(?![a-z0-9]))*", sock)
    return name[0] if name else ""
