"""Settings of the form HOST:PORT."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator


def address_of(listen: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{listen}")
        if parts.hostname and parts.port is not None and parts.netloc == listen:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise ValueError("must be HOST:PORT, such as 127.0.0.1:8000 or [::1]:8000")


def _checked(listen: str) -> str:
    address_of(listen)
    return listen


Listen = Annotated[str, AfterValidator(_checked)]
