"""Secrets that a setting holds itself, or in the file that its `_file` twin names."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import SecretStr

from condor_triage.errors import UserError

SHORTEST_HIDDEN = 4


def secret_of(name: str, value: SecretStr | None, file: Path | None) -> str:
    """Empty if neither is set. `name` is the setting's, for errors."""
    if value is not None or file is None:
        return value.get_secret_value().strip() if value else ""
    try:
        text = file.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        # Not the path: it may be the secret itself, put into the wrong setting.
        raise UserError(f"{name}_file: cannot read that file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{name}_file: {file} is not UTF-8 text; save it as UTF-8") from None
    if not text or not text.isprintable():
        raise UserError(f"{name}_file: {file} must hold the secret alone, on one line")
    return text


def hidden(secrets: Iterable[str], text: str) -> str:
    """The longest first, since one may hold another."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_HIDDEN:
            text = text.replace(secret, "[redacted]")
    return text
