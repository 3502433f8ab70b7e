"""When this host's certificates and tokens expire. Only names and dates are kept."""

import base64
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from condor_triage.messages.host_report import Credential
from condor_triage.runtime.condor_host import condor_host

MAX_BYTES = 1 << 20
TIMEOUT = 20
USERS_TOKENS = "~/.condor/tokens.d"
LAST_DATE = 253402300799
"""The end of the year 9999."""
# In a process of its own, since the library would stay in a shipper's memory for good.
_READ_CERTIFICATE = """
import sys
from cryptography import x509
leaf = x509.load_pem_x509_certificate(sys.stdin.buffer.read())
print(int(leaf.not_valid_after_utc.timestamp()), ascii(leaf.subject.rfc4514_string())[1:-1])
"""


def credentials() -> list[Credential]:
    """The daemons': those that this user can read, and that expire at all. Raises OSError on a starved host."""
    condor = condor_host()
    try:
        found = [item for path in dict.fromkeys(condor.certificates) for item in _certificate(path, _content(path))]
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"a certificate was not read within {TIMEOUT} s") from None
    return [*found, *_tokens(_files_in(condor.token_directory) if condor.token_directory else (), own=False)]


def own_tokens(token_file: Path | None) -> list[Credential]:
    """Without a file of our own, HTCondor's tools would use this user's."""
    return list(_tokens([token_file] if token_file else _files_in(Path(os.path.expanduser(USERS_TOKENS))), own=True))


def _files_in(directory: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(directory.iterdir())
    return []


def _content(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(MAX_BYTES)
    return b""


@lru_cache(maxsize=8)
def _certificate(path: Path, content: bytes) -> tuple[Credential, ...]:
    if b"-----BEGIN CERTIFICATE-----" not in content:
        return ()
    command = [sys.executable, "-c", _READ_CERTIFICATE]
    read = subprocess.run(command, input=content, capture_output=True, timeout=TIMEOUT, cwd="/")
    expires, _, name = read.stdout.decode().strip().partition(" ")
    # HTCondor's default list has the placeholder that a web server's package leaves, which nobody trusts anyway.
    if read.returncode or "CN=localhost" in name:
        return ()
    return (Credential(type="certificate", path=str(path), name=name[:200], expires=int(expires)),)


def _tokens(paths: Iterable[Path], own: bool) -> Iterator[Credential]:
    """Of each issuer's, the one that lasts longest: HTCondor passes over those that have expired."""
    longest: dict[str, Credential] = {}
    for path in paths:
        for line in _content(path).splitlines():
            with contextlib.suppress(ValueError, IndexError, AttributeError, TypeError, OverflowError, RecursionError):
                claims = json.loads(base64.urlsafe_b64decode(line.strip().split(b".")[1] + b"=="))
                expires, issuer = min(max(int(claims.get("exp", LAST_DATE)), 0), LAST_DATE), str(claims.get("iss"))
                if not line.startswith(b"#") and (issuer not in longest or expires > longest[issuer].expires):
                    name = str(claims.get("sub", ""))[:200]
                    longest[issuer] = Credential(
                        type="own token" if own else "token", path=str(path), name=name, expires=expires
                    )
    return (token for token in longest.values() if token.expires < LAST_DATE)
