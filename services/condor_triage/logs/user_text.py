"""Where in a line the daemon's own words end, and those that a user chose begin."""

import os
import re
from functools import cache
from itertools import groupby
from operator import itemgetter

from condor_triage.logs.redaction import COMMAND_LEADS
from condor_triage.logs.signature import Signature

_BY_USER = r" \(by user [^\s)]+\)"
REASON_LEADS = {
    " put on hold: ": _BY_USER,
    " released from hold: ": _BY_USER,
    " aborted: ": _BY_USER,
    " is being removed: ": _BY_USER,
    " is being put back in the job queue: ": "",
    " on hold - ": "",
    " on hold. (Reason: ": "",
    "Problem parsing user policy for job: ": "",
    " received invalid attribute value ": r"' for job \d+\.-?\d+, ignoring",
    "WARNING: Failed to set ": r"\" for job \d+\.-?\d+",
    "ERROR: Failed to set ": "",
    "SetAttribute security violation: ": "",
    "can't parse constraint: ": "",
    "can't evaluate constraint: ": "",
    " by constraint ": "",
    " submit digest ": "",
    "Failing Materialize of ": "",
    "ExportJobs(": "",
    "ImportExportedJobResults(": "",
    ") IWD: ": "",
    ") Input file: ": "",
    ") Output file: ": "",
    ") Error file: ": "",
}
"""The rest of such a message is a user's. With each, the words by which the daemon closes it, if it does."""
SHADOW_HOLD = " Hold state (code "
PATH_LEADS = {
    "initialize: safe_open_wrapper(": r'"\) failed - errno \d+.*',
    "initialize: mkdir_and_parents_if_needed(": r'"\) failed - errno \d+.*',
    "initialize: failed to open file ": "",
    "Error: chdir(": "",
    ") Open of ": r" failed \(.*errno=\d+\)\.",
    "Path does not exist": "",
    "Cannot access specified executable ": "",
    "Failed to stat file ": "",
    "Failed to open '": "",
    "reading from file ": "",
    "write to file ": "",
    "writing to file ": "",
}
"""A job's file is named next, and the system's error after that."""
LEADS = (*REASON_LEADS, SHADOW_HOLD, *PATH_LEADS, *COMMAND_LEADS)
"""What follows any of these is logged as it is, so it may hold line breaks and false headers."""
QUOTES = (' "', " '", '("', "('", '="', "='", "{", " /", "(/", "=/", "://")
"""In any message, a quotation, an expression or a path may be a user's."""


def _any_of(*literals: str) -> str:
    """Those that begin alike are tried together, which is several times as fast. The longest wins."""
    groups = groupby(sorted(literals, reverse=True), itemgetter(0))
    return "|".join(f"{re.escape(first)}(?:{'|'.join(re.escape(text[1:]) for text in own)})" for first, own in groups)


_ORDERED_HOLD = rf"{re.escape(SHADOW_HOLD)}(?:1|3|26),-?\d+\): "  # by condor_hold, the job's policy, the system's
_REASON = re.compile(f"{_any_of(*REASON_LEADS, *COMMAND_LEADS)}|{_ORDERED_HOLD}")
MAY_GIVE_REASON = re.compile(_any_of(*REASON_LEADS, *COMMAND_LEADS, SHADOW_HOLD))
_QUOTE = re.compile(f"{_any_of(*PATH_LEADS)}|(?<!ERROR)(?={_any_of(*QUOTES)}).")
_QUOTATION = re.compile(r'.?".*"|\{.*\}')
_LEAD = re.compile(_any_of(*LEADS))
_COMMAND = re.compile(_any_of(*COMMAND_LEADS))
_CLOSINGS = {
    lead: re.compile(rf"{closing}[ \t\r]*$", re.MULTILINE)
    for lead, closing in {**REASON_LEADS, **PATH_LEADS, SHADOW_HOLD: _BY_USER}.items()
    if closing
}
_FATAL_ERROR_ENDS = re.compile(r'" at line \d+ in file \S+\s*$')
_DIGITS = re.compile(r"\d+")


def lead_of(line: str) -> str:
    found = _LEAD.search(line)
    return found[0] if found else ""


def awaited_closing(line: str) -> re.Pattern[str] | None:
    """The daemon's words after the user's text in this line, if they are yet to come."""
    closing = _CLOSINGS.get(lead_of(line))
    return None if closing is None or closing.search(line) else closing


def shows_command(line: str) -> bool:
    return bool(_COMMAND.search(line))


def before_reason(line: str) -> str:
    reason = _REASON.search(line)
    return line[: reason.end()] if reason else line


def users_part(line: str) -> range:
    """Empty if the whole line is the daemon's. It runs on as far as it could, since a user can close a quotation."""
    reason, quote = _REASON.search(line), _QUOTE.search(line)
    if reason:
        return range(min(reason.end(), quote.end() if quote else len(line)), len(line))
    if quote:
        is_fatal = 'ERROR "' in line[: quote.start()]  # else its closing words are a user's
        quotation = _QUOTATION.match(_FATAL_ERROR_ENDS.sub("", line) if is_fatal else line, quote.start())
        errors = [error.start() for error in _system_error().finditer(line, (quotation or quote).end())]
        return range(quote.end(), errors[-1] if errors else len(line))
    return range(0)


def daemons_part(line: str) -> str:
    users = users_part(line)
    return line[: users.start] + line[users.stop :]


def is_daemons(signature: Signature, pattern: re.Pattern[str] | None, line: str) -> bool:
    """Whether the signature's words, which the line has, are the daemon's own."""
    users = users_part(line)
    if line.find(signature.anchor) in users and line.rfind(signature.anchor) in users:
        return not _REASON.search(line) and _quotes_as_in_example(signature, line[: users.start])
    match = pattern and pattern.search(line)
    return not (match and match.start() in users and match.end() <= users.stop and match[0])


def _quotes_as_in_example(signature: Signature, opening: str) -> bool:
    """Some messages name a path of the daemon's own before the words that matter."""
    users = users_part(signature.example)
    expected = _DIGITS.sub("0", signature.example[: users.start])
    return signature.example.find(signature.anchor) in users and _DIGITS.sub("0", opening).endswith(expected)


@cache
def _system_error() -> re.Pattern[str]:
    """By number, text or both. The last in a line is the daemon's, whatever the file was called."""
    text = _DIGITS.sub(r"\\d+", f"(?:{_any_of(*map(os.strerror, range(1, 134)))})")
    return re.compile(rf"errno\W{{1,3}}\d+(?:\W{{1,3}}{text})?|{text}(?:\W{{1,3}}errno\W{{1,3}}\d+)?")
