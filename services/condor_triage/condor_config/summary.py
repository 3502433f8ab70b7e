"""Reads and writes the output of `condor_config_val -summary`: each setting that is not the default, under its file."""

import hmac
import re
from collections.abc import Iterator, Mapping
from itertools import groupby, takewhile

from condor_triage.logs.redaction import REDACTED, redact
from condor_triage.messages.host_report import Configuration, Setting

MAX_VALUE = 4000
"""Characters of a value that are kept. The rest only counts towards its fingerprint."""
CUT = " [...]"
_HEADER = re.compile(r"^\W{0,3}# condor_config_val \$CondorVersion: ([\d.]{1,20})", re.MULTILINE)
_SYNTAX_ERROR = re.compile(r"Configuration Error Line \d+ .*")
_FILE = re.compile(r"# from (.+)")
_SETTING = re.compile(r"([\w.+$:-]{1,200})\s*(?:@=\s*(\w+)|=\s*(.*))")
_SECRET_NAME = re.compile(r"(?:^|[_.])(?:PASSWORD|PASSWD|PASSPHRASE|PASS|PWD|SECRETS?|TOKEN|KEY|APIKEY|WEBHOOK)(?:_|$)")
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|DIR|DIRECTORY|PATH|NAME|NAMES|LIFETIME|EXPIRATION|TIMEOUT|INTERVAL|METHODS|EXPR|KEYS|ISSUER_KEY)$"
)
_PLAINLY_NO_SECRET = re.compile(r"|true|false", re.IGNORECASE)
_LONG_RANDOM_WORD = re.compile(r"(?<![\w/.-])(?=[A-Za-z+]*\d)(?=[\d+]*[A-Za-z])[A-Za-z\d+]{32,}=*(?![\w/.-])")
_SECRET_OPTION = re.compile(r"(?i)((?:^|\s)--?[\w-]{0,30}(?:password|passwd|secret|token|key)[ =])(?![/$-])\S+")


def is_summary(text: str) -> bool:
    return bool(_HEADER.search(text[:2000]))


def syntax_error(complaint: str) -> str:
    """Out of what condor_config_val said. A file that this user may not read is no fault of the configuration."""
    found = _SYNTAX_ERROR.search(" ".join(complaint[:2000].split()))
    return redact(found[0])[:300] if found and not re.search("open|ermission", found[0]) else ""


def parse_summary(text: str, key: bytes = b"") -> tuple[Configuration, list[int]]:
    """Secrets are redacted, and fingerprinted if there is a key. Also returns the numbers of lines not understood."""
    header = _HEADER.search(text)
    configuration, file, unread = Configuration(version=header[1] if header else ""), "", []
    lines = enumerate(map(str.strip, text[header.start() if header else 0 :].splitlines()), 1)
    for number, line in lines:
        if source := _FILE.fullmatch(line):
            file = redact(source[1])
        elif setting := _SETTING.fullmatch(line):
            value = setting[3] if setting[2] is None else "\n".join(_until(f"@{setting[2]}", lines))
            configuration.settings[setting[1].upper()] = _safe(setting[1].upper(), value, file, key)
        elif line and number > 1 and not line.startswith("#"):
            unread.append(number)
    return configuration, unread


def summary_text(configuration: Configuration) -> str:
    lines = [f"# condor_config_val $CondorVersion: {configuration.version} $"]
    for file, settings in groupby(configuration.settings.items(), lambda item: item[1].file):
        lines += ["", f"# from {file}", *(assignment(name, setting.value) for name, setting in settings)]
    return "\n".join(lines) + "\n"


def assignment(name: str, value: str) -> str:
    """As one would write it in a configuration file."""
    return f"{name} @=end\n{value}\n@end" if "\n" in value else f"{name} = {value}".rstrip()


def _until(end: str, lines: Iterator[tuple[int, str]]) -> Iterator[str]:
    return takewhile(end.__ne__, (line for _, line in lines))


def _safe(name: str, value: str, file: str, key: bytes) -> Setting:
    if _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name) and not _PLAINLY_NO_SECRET.fullmatch(value):
        shown = REDACTED
    else:
        shown = redact(value[: 2 * MAX_VALUE])
        shown = _LONG_RANDOM_WORD.sub(REDACTED, _SECRET_OPTION.sub(rf"\1{REDACTED}", shown))
        shown = shown[:MAX_VALUE] + CUT * (len(value) > MAX_VALUE)
    hidden = key and shown != value
    return Setting(
        value=shown, file=file, fingerprint=hmac.digest(key, value.encode(), "sha256").hex()[:12] if hidden else ""
    )


def values_of(settings: Mapping[str, Setting]) -> dict[str, str]:
    return {name: setting.value for name, setting in settings.items()}
