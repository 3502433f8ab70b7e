"""Values that HTCondor cannot evaluate, or that can never be true."""

import difflib
import re
from collections.abc import Iterator

from condor_triage.condor_config.macros import words
from condor_triage.queue.expressions import STRING, Unparsable, conditions, parsed, references
from condor_triage.review.host import ConfigurationFinding, ReviewedHost

EXPRESSIONS = (
    r"START|RANK|SUSPEND|CONTINUE|PREEMPT|KILL|IS_OWNER|MAXJOBRETIREMENTTIME|WANT_(SUSPEND|VACATE|HOLD)|SLOT_WEIGHT"
    r"|SLOT_TYPE_\d+_START|START_(LOCAL|SCHEDULER|VANILLA)_UNIVERSE|PREEMPTION_(REQUIREMENTS|RANK)|APPEND_REQUIREMENTS"
    r"|NEGOTIATOR_(\w+_CONSTRAINT|(PRE|POST)_JOB_RANK)|(COLLECTOR|DEFRAG)_REQUIREMENTS|DAEMON_SHUTDOWN(_FAST)?"
    r"|(SYSTEM_PERIODIC|SUBMIT_REQUIREMENT)_(?!\w*NAMES$)\w+|JOB_DEFAULT_REQUEST\w+|MODIFY_REQUEST_EXPR_\w+"
)
NUMBERS = r"MAX_JOBS_\w+|MAX_CONCURRENT_\w+|\w+_(INTERVAL|TIMEOUT|DELAY|WORKERS|WORKLIFE|MAX_FILE_DESCRIPTORS)"
OF_ANY_JOB = frozenset(
    """owner user jobuniverse jobstatus requestcpus requestmemory requestdisk requestgpus imagesize diskusage qdate
    clusterid procid cmd iwd niceuser jobprio numjobstarts accountinggroup acctgroup acctgroupuser submittergroup
    submitteruserprio wantdocker wantcontainer currenttime""".split()  # noqa: SIM905
)
"""What a job has, or may well have, also while the queue is empty."""
_SLIPS = (
    ("[\u201c\u201d]", '"'),
    (r"(?<![=!<>?])=(?![=?!])", "=="),
    (r"(?i)\band\b", "&&"),
    (r"(?i)\bor\b", "||"),
    (r"\s+#.*", ""),
)


def unparsable(host: ReviewedHost) -> Iterator[ConfigurationFinding]:
    published = "|".join(map(re.escape, words(host.value("STARTD_ATTRS")) | words(host.value("SUBMIT_ATTRS"))))
    for name, value in host.matching(f"{EXPRESSIONS}|{published}"):
        if value and not _parses(value):
            problem = (
                f"It comes to `{value[:300]}`, which is no expression: a daemon will ignore it, or refuse to start."
            )
            yield host.finding("critical", "expression", name, problem, _mended(value))
    for name, value in host.matching(NUMBERS):
        default = host.defaults.get(name.rpartition(".")[2], "")
        if value and default.isdigit() and not _parses(value):
            problem = "It is no number, and the daemon that reads it will exit. Units are not understood here."
            yield host.finding("critical", "expression", name, problem, default)
    for name, value in host.matching(r"\w+"):
        default = host.defaults.get(name.rpartition(".")[2], "").lower()
        if default in ("true", "false") and re.fullmatch(STRING, value):
            bare = value.strip('"').lower()
            problem = "It must be true or false, without quotes. The daemon that reads it will exit."
            yield host.finding("critical", "expression", name, problem, bare if bare in ("true", "false") else default)


def _parses(expression: str) -> bool:
    try:
        parsed(expression, 0)
    except Unparsable:
        return False
    return True


def _mended(expression: str) -> str:
    for slip, right in _SLIPS:
        pieces = re.split(f"({STRING})", expression)
        expression = "".join(piece if index % 2 else re.sub(slip, right, piece) for index, piece in enumerate(pieces))
    opened = re.sub(STRING, "", expression)
    unclosed = opened.count("(") - opened.count(")")
    expression = "(" * -unclosed + expression.strip(" &|;") + ")" * unclosed
    return expression if _parses(expression) else "<an expression that `classad_eval` accepts>"


def named_by_start(host: ReviewedHost) -> set[str]:
    return {reference.key for reference in references(host.value("START") or "")}


def unknown_attributes(host: ReviewedHost) -> Iterator[ConfigurationFinding]:
    """An attribute that is only tested for, in a part that another can stand in for, is meant to be optional."""
    start, seen = host.value("START"), host.attributes
    if not (start and seen.of_slots and _parses(start)):
        return
    own = seen.of_slots | {name.lower() for name in words(host.value("STARTD_ATTRS"))}
    jobs = seen.of_jobs | OF_ANY_JOB | {name.lower() for name in words(host.value("SUBMIT_ATTRS"))}
    for condition in conditions(start):
        optional = re.search(r"\|\||=!=|\?[ :]|\bisnt\b|(?:is)?undefined|^!", condition, re.IGNORECASE)
        for scope, key in dict.fromkeys(references(condition)):
            known = own if scope == "my" else jobs if scope == "target" else own | jobs
            if key in known or (scope == "target" and not seen.of_jobs):
                continue
            close = difflib.get_close_matches(key, sorted(known), 1, 0.85)
            if optional and not close:
                continue
            name = re.findall(rf"(?i)\b{key}\b", condition)[0]
            problem = f"It names {name}, which no slot and no job has" + ("." if optional else ", so no job can start.")
            if close:
                yield host.finding("warning", "attribute", "START", problem, re.sub(rf"(?i)\b{key}\b", close[0], start))
            elif key.upper() in host.values:
                yield host.finding("warning", "attribute", "START", problem, f"$(STARTD_ATTRS) {name}", "STARTD_ATTRS")
            else:
                rest = " && ".join(f"({other})" for other in conditions(start) if other != condition)
                yield host.finding("warning", "attribute", "START", problem, rest or "true")
