"""Takes secrets out of text: whatever jobs are given to run with, and then what has the shape of a secret."""

import re
from typing import NamedTuple

REDACTED = "[redacted]"


class Secret(NamedTuple):
    hints: tuple[str, ...]
    """Lower-case text, one of which is in every match. Text without any is not searched."""
    pattern: re.Pattern[str]
    """Its first group is kept, and the rest of the match replaced."""

    def taken_from(self, text: str) -> str:
        return self.pattern.sub(lambda found: found[1] + REDACTED, text)


def _secret(hints: str, pattern: str) -> Secret:
    return Secret(tuple(hints.split("|")), re.compile(pattern, re.ASCII | re.IGNORECASE))


def _each(names: str, *endings: str) -> str:
    return "|".join(name + ending for name in names.split("|") for ending in endings)


COMMAND_LEADS = (
    "About to exec ",
    " to exec ",
    "Create_Process(",
    " with arguments ",
    "Attempting to run: ",
    "executing with singularity: ",
    "singularity test job: ",
    "singularity test of ",
    "Runnning: ",
    "Failed to read job arguments",
    "Failed to read job environment",
    "Failed to read environment from JobAd",
    "Env = ",
    "New env: ",
    "JavaProc: Args=",
    "FILETRANSFER: and environment: ",
)
"""The messages that show a job's arguments or environment as they are, line breaks and all."""
_PROGRAM = r"(?:About|wrapper \S+) to exec \S+ |Create_Process\([^,\n]*,"
_REST = r"[^\r\n]+"
_JOB_SETTINGS = "args|arguments|env|environment"
_NAMES = "token|password|passwd|pass|pwd|secret|key|sig|signature|credential|credentials|auth|authz"
_KEYS = "claimid|claimids|claimidlist|capability|transferkey|transkey"
_VALUE = r"""(?!\[redacted\])[^\s"'&;,]+"""

SECRETS = (
    # Arguments and environments go whole. The system's error after them stays.
    _secret(
        "|".join(COMMAND_LEADS).lower(),
        rf"((?-i:{_PROGRAM}| with arguments |{'|'.join(map(re.escape, COMMAND_LEADS[4:]))}))"
        rf"(?:{_REST}(?=, \.\.\.\) failed)|{_REST}(?=: \(errno=\d)|{_REST})",
    ),
    # As an attribute of an ad, or in a record of the job queue's log.
    _secret(
        _each(_JOB_SETTINGS, " = ", '="', ' "', '": "', ', "'),
        r'((?-i:Args|Arguments|Env|Environment)(?: = |(?:=| |": |, )(?=")))' + _REST,
    ),
    _secret("://", r"(://)(?:[^\s/]{1,4000}|[^\s/:@]{1,100}:(?!\d{1,5}/)[^\s@]{1,200})(?=@)"),
    _secret("://", r"""(://[^\s?#]{0,2000}+[?#])(?!\.\.\.)[^\s"'<>|]+"""),
    # A claim id is <address>#birth#sequence#[session info]key. HTCondor's own public form ends in "#...".
    _secret(">#", r"(>#\d{1,20}#\d{1,20}#)(?!\.\.\.|\[redacted\])(?:\[[^\[\]\n]{0,1000}\])?[\w+/=#]+"),
    _secret("#[", r"(#)\[(?!redacted\])[^\[\]\n]{0,1000}\][\w+/=]+"),
    _secret(_each(_KEYS, " = ", "="), rf'((?:{_KEYS}) ?= ?\{{? ?"?)(?![<"{{ ]|\[redacted\])[^\s",]+'),
    _secret("eyj", r"()(?<![\w-])(?-i:eyJ)[\w-]{8,}(?:\.[\w-]*){0,4}"),
    _secret("authorization: ", r"(\bauthorization: (?:basic|bearer|digest|token|negotiate) )" + _VALUE),
    _secret("bearer ", r"(\bbearer )(?=[\w.~+/-]{16})[\w.~+/=-]+"),
    _secret("hooks.slack.com/", r"(hooks\.slack\.com/)[\w/-]+"),
    _secret("xoxb-|xoxp-", r"()\bxox[bp]-[\w-]+"),
    _secret(
        _each(_NAMES, "=", ' = "', '":', '\\":'),
        rf"""((?:{_NAMES})(?:=["']?| = "|\\?": ?\\?"))""" + _VALUE,
    ),
    _secret(_each("-token|-key", ": "), r"(\bx-[\w-]{0,40}-(?:token|key): )" + _VALUE),
    _secret(
        _each("-password|-passwd|-token|-secret|-key", " "), rf"""(--(?:[\w-]{{0,40}}-)?(?:{_NAMES}) ["']?)""" + _VALUE
    ),
    _secret(" -u |--user ", r"""((?: -u|--user) ["']?[^\s:]{1,100}:)""" + _VALUE),
)


def redact(text: str) -> str:
    """For any text that is kept or shown. Line breaks stay where they are."""
    lowered = text.lower()
    for secret in SECRETS:
        if any(map(lowered.__contains__, secret.hints)):
            text = secret.taken_from(text)
    return text
