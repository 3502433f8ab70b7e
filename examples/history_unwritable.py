"""A whole rule, to copy into services/condor_triage/diagnosis/rules/. See docs/writing-a-rule.md."""

from collections.abc import Iterator

from condor_triage.diagnosis.causes import Layer, disk
from condor_triage.diagnosis.evidence import lines, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "history_unwritable"
FAILED = Signature(
    name="history_open_failed",
    anchor="ERROR opening history file (",
    example="ERROR opening history file (/var/lib/condor/spool/history): Permission denied",
    pattern=r"ERROR opening history file \((?P<path>[^)]{1,300})\)",
    daemons=("schedd",),
)


def find(view: View) -> Iterator[Finding]:
    for log in view.logs("schedd"):
        failures = log[FAILED].between(view.since)
        for span in spans_at_rate(failures, count=view.thresholds["failures"], within=600, through=log.through):
            yield Finding(
                kind=KIND,
                host=log.host,
                subject=log.subject,
                **span.times,
                layer=Layer.LOAD,
                needs=[disk(log.host)],
                severity="warning",
                confidence="high",
                summary=f"The schedd lost the history of {plural(span.events.total(), 'job')}.",
                culprits={"path": span.events.column("path")[-1:]},
                evidence=lines(log, span.events),
            )


RUNBOOK = Runbook(
    kind=KIND,
    title="History file cannot be written",
    meaning="Finished jobs are missing from condor_history.",
    signs="Repeated errors in SchedLog.",
    look_alikes="A full SPOOL.",
    advice=(Advice("Give the HISTORY file back to the condor user."),),
    checked="25.14 source",
)
RULE = Rule(name=KIND, find=find, triggers=(FAILED,), thresholds={"failures": 5}, runbooks=(RUNBOOK,))
