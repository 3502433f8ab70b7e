"""Tells the files that are about jobs."""

import re
from itertools import islice
from typing import Literal

from condor_triage.analyze.files import File
from condor_triage.logs import naming

Content = Literal["job ads", "event log", "DAG log"]
_JOB = re.compile(r'(?:^[ \t]*+|")(clusterid|procid)(?: = |"\s*:\s*)\d', re.MULTILINE)
_EVENT = re.compile(r"\n[ \t]*+\d{3} \(-?\d++\.-?\d++\.-?\d++\) \d++[-/]\d\d")
_STAMPED = re.compile(r"^(?:\d[\d/-]+[ T]\d\d:\d\d|\d{10}[ .]|[A-Z][a-z]{2} [ \d]\d \d\d:)", re.MULTILINE)
# Apart, because a pattern that begins with plain text is found ten times as fast.
_DAGMAN = (
    r"\((?:CONDOR|condor)_DAGMAN\) (?:STARTING UP|pid \d+ EXITING)",
    r"DAG status: \d \(DAG_STATUS_",
    r"Event: ULOG_\w+ for \w+ Node ",
    r"Submitting (?:HTCondor |Condor )?[Nn]ode \S+ (?:job|from file)",
    r"ERROR: the following \w+\(s\) failed",
)


def content_of(file: File, head: bytes) -> Content | None:
    text = head.decode("utf-8-sig", errors="replace")
    stamped = len(list(islice(_STAMPED.finditer(text, 0, 20_000), 2)))
    if stamped and naming.from_file_name(file.name):
        return None
    if ".dagman.out" in file.name or any(re.search(pattern, text) for pattern in _DAGMAN):
        return "DAG log"
    if stamped >= 2:
        return None
    if _EVENT.search(f"\n{text}"):
        return "event log"
    return "job ads" if "procid" in (lowered := text.lower()) and len(set(_JOB.findall(lowered))) == 2 else None
