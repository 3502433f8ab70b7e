"""The secret that signs in to the console."""

import secrets
from pathlib import Path

from condor_triage.config.console import MIN_SECRET_LENGTH
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.disk import create_whole, state_dir


def token_path(settings: Settings) -> Path:
    return settings.console.token_file or settings.state / "console" / "token"


def load_token(settings: Settings) -> str:
    """Generates one at first use."""
    if settings.console.token:
        return settings.console.token.get_secret_value()
    path = token_path(settings)
    try:
        if not settings.console.token_file:
            state_dir(settings, "console")
        if not path.exists():
            create_whole(path, f"{secrets.token_urlsafe(32)}\n".encode())
        token, mode = path.read_text(encoding="utf-8-sig").strip(), path.stat().st_mode
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; the console keeps its token there") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    if mode & 0o006:
        raise UserError(f"{path}: open to every user; delete it to get a new token, or chmod 600 it")
    if len(token) < MIN_SECRET_LENGTH or len(token.split()) > 1:
        raise UserError(f"{path}: must hold one word of at least {MIN_SECRET_LENGTH} characters; delete it to get one")
    return token
