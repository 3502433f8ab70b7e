"""Tells the files that are about jobs."""

import re
from typing import Literal

from condor_triage.analyze.files import File
from condor_triage.logs import naming

Content = Literal["job ads", "event log", "DAG log"]
_JOB = re.compile(r'(?:^[ \t]*+|")(ClusterId|ProcId)(?: = |"\s*:\s*)\d', re.IGNORECASE | re.MULTILINE)
_EVENT = re.compile(r"^[ \t]*+\d{3} \(-?\d++\.-?\d++\.-?\d++\) \d++[-/]\d\d", re.MULTILINE)
_STAMPED = re.compile(r"^(?:\d[\d/-]+[ T]\d\d:\d\d|\d{10}[ .]|[A-Z][a-z]{2} [ \d]\d \d\d:)", re.MULTILINE)
_DAGMAN = re.compile(
    r"\((?:CONDOR|condor)_DAGMAN\) (?:STARTING UP|pid \d+ EXITING)|DAG status: \d \(DAG_STATUS_"
    r"|Event: ULOG_\w+ for \w+ Node |Submitting (?:HTCondor |Condor )?[Nn]ode \S+ (?:job|from file)"
    r"|ERROR: the following \w+\(s\) failed"
)


def content_of(file: File, head: bytes) -> Content | None:
    text = head.decode("utf-8-sig", errors="replace")
    stamped = len(_STAMPED.findall(text[:20_000]))
    if stamped and naming.from_file_name(file.name):
        return None
    if ".dagman.out" in file.name or _DAGMAN.search(text):
        return "DAG log"
    if _EVENT.search(text) and stamped < 2:
        return "event log"
    return "job ads" if stamped < 2 and len({name.lower() for name in _JOB.findall(text)}) == 2 else None
