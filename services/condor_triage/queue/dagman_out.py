"""What a dagman.out says of its DAG's latest run."""

import re
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple, TextIO

from condor_triage.logs.stamps import Calendar

MAX_LINE = 2000
MAX_NODES = 50_000
_NODE, _ID = r"(?P<node>\S+)", r"\((?P<id>\d+\.\d+)"
_LINES = {
    "start": r"\*\* (?:condor_scheduniv_exec\.(?P<id>\d+\.\d+)|\S+) \(CONDOR_DAGMAN\) STARTING UP",
    "exit": r"\*{4} (?:condor_scheduniv_exec\.(?P<id>\d+\.\d+)|\S+) .* EXITING WITH STATUS (?P<status>\d{1,3})",
    "batch": r"Workflow batch-id: <(?P<id>\d+\.\d+)>",
    "outermost": r"Warning: failed to get attribute DAGNodeName",
    "own_id": r"Running: \S*condor_rm -const .?DAGManJobId\W+(?P<id>\d+)",
    "file": r"(?:DAG Input file is|Parsing) (?P<name>\S+)(?: \.\.\.)?$",
    "total": r"Of (?P<total>\d{1,9}) nodes total",
    "counts": r"(?P<done>\d{1,9}) +\d+ +(?P<queued>\d{1,9}) +\d+ +\d+ +\d+ +\d+",
    "status": r"DAG status: \d+ \(DAG_STATUS_(?P<status>\w+)\)",
    "submit": rf"Submitting (?:\w+ )?[Nn]ode {_NODE} (?:job|from)",
    "event": rf"Event: ULOG_(?P<type>\w+) for \w+ Node {_NODE} {_ID}",
    "hold_reason": r"Hold reason: (?P<reason>.*)",
    "script": rf"Running (?P<type>PRE|POST) script of Node {_NODE}\.\.\.",
    "script_over": rf"(?:PRE|POST) Script of [Nn]ode {_NODE} (?:completed|failed|died)",
    "retry": rf"Retrying node {_NODE} \(retry #(?P<number>\d{{1,9}})",
    "completed": rf"Node {_NODE} job proc \S+ completed successfully",
    "job_failed": rf"Node {_NODE} job proc {_ID}\S* (?P<error>failed with .*?)\.?$",
    "failed_name": rf"Node Name: {_NODE}",
    "failed_error": r"Error: (?P<error>.*)",
    "halt": r"(?:DAG (?:is )?(?P<on>halted)|.*DAG going from halted to not halted|DAG (?:unhalted|resumed))",
    "rescue": r"Writing Rescue DAG to (?P<name>\S+?)\.\.\.",
    "error": r"ERROR:? (?!the following|submit attempt failed)|could not open |Processing error |Aborting DAG because",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _LINES.items()}
_ANY = re.compile("|".join(f"(?P<{name}>{re.sub(r'[(][?]P<[a-z]+>', '(?:', line)})" for name, line in _LINES.items()))
_MARGIN = re.compile(r"(?:\s*+\((?:pid:|fd:|D_)[^)]*+\))*+\s*+")


class DagLine(NamedTuple):
    at: int
    number: int
    text: str


@dataclass
class DagNode:
    name: str
    job: str = ""
    state: str = ""
    """`queued`, `held`, `PRE`, `POST`, or empty."""
    line: DagLine | None = None
    """The one that put it in that state, or that says why it failed."""
    reason: str = ""
    retries: int = 0
    complaint: DagLine | None = None
    """The last error since it was submitted."""


@dataclass
class DagLog:
    path: str
    name: str
    job: str = ""
    batch: str = ""
    """The id of the outermost DAG's job."""
    first: int = 0
    last: int = 0
    status: str = ""
    exit: DagLine | None = None
    exit_code: int = 0
    total: int = 0
    done: int = 0
    halted: DagLine | None = None
    rescue: str = ""
    nodes: dict[str, DagNode] = field(default_factory=dict)
    """Those that have begun and not succeeded."""
    failed: list[DagNode] = field(default_factory=list)
    errors: list[DagLine] = field(default_factory=list)
    current: DagNode = field(default_factory=lambda: DagNode(""))

    def node(self, name: str) -> DagNode:
        if len(self.nodes) > MAX_NODES:
            del self.nodes[next(iter(self.nodes))]
        self.current = self.nodes.setdefault(name, DagNode(name))
        return self.current


def read_dag_log(stream: TextIO, path: str, calendar: Calendar) -> DagLog:
    name = re.split(r"(?i)\.dagman\.out", PurePath(path).name)[0]
    log, at = DagLog(path, name), 0
    for number, text in enumerate(iter(lambda: stream.readline(MAX_LINE), ""), 1):
        stamp = calendar.read(text, at or None)
        at = stamp.time if stamp else at
        rest = text[stamp.end if stamp else 0 :].rstrip()
        message = rest[margin.end() :] if (margin := _MARGIN.match(rest)) else rest
        if found := _ANY.match(message):
            kind = found.lastgroup or ""
            log = DagLog(path, name) if kind == "start" else log
            fields = _PATTERNS[kind].match(message)
            _take(log, kind, fields.groupdict("") if fields else {}, DagLine(at, number, text.strip()), message)
        log.first, log.last = log.first or at, at
    return log


def _take(log: DagLog, kind: str, fields: dict[str, str], line: DagLine, message: str) -> None:
    node = log.node(fields["node"]) if "node" in fields else log.current
    match kind:
        case "start" | "own_id":
            log.job = log.job or (fields["id"] and f"{fields['id'].partition('.')[0]}.0")
        case "exit":
            log.job, log.exit, log.exit_code = log.job or fields["id"], line, int(fields["status"])
        case "batch":
            log.batch = fields["id"]
        case "outermost":
            log.job = log.job or log.batch
        case "file":
            log.name = PurePath(fields["name"]).name
        case "total":
            log.total = int(fields["total"])
        case "counts":
            log.done = int(fields["done"])
        case "status":
            log.status = fields["status"]
        case "submit":
            node.state, node.line = "queued", line
        case "event":
            node.job = fields["id"]
            state = {"JOB_HELD": "held", "JOB_RELEASED": "queued", "SUBMIT": "queued"}.get(fields["type"])
            if state or fields["type"] in ("JOB_TERMINATED", "JOB_ABORTED"):
                node.state, node.line = state or "", line
        case "hold_reason":
            node.reason = fields["reason"]
        case "script":
            node.state, node.line = fields["type"], line
        case "script_over":
            node.state = ""
        case "completed":
            del log.nodes[node.name]
        case "retry":
            node.retries = int(fields["number"])
        case "job_failed":
            node.job, node.reason, node.line = fields["id"], f"its job {fields['error']}", line
        case "failed_name":
            log.failed += [node] * (len(log.failed) < MAX_NODES)
        case "failed_error" if log.failed:
            node.reason, node.line = fields["error"], line
        case "halt":
            log.halted = line if fields["on"] else None
        case "rescue":
            log.rescue = fields["name"]
        case "error":
            node.complaint = line._replace(text=message)
            log.errors = [*log.errors[:2], line._replace(text=message)]
