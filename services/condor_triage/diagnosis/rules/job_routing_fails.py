"""A job router, as in an HTCondor-CE, that does not get jobs to the batch system."""

from collections.abc import Iterator

from condor_triage.diagnosis.causes import Component, Layer, disk, jobs_of
from condor_triage.diagnosis.evidence import lines, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.spans.events import spans_of_events
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "job_routing_fails"
ROUTER = ("job_router",)
FAILURES_APART = 900
"""It gives up on a job that it cannot see after ten minutes."""
FAILED = Signature(
    "routing_failed",
    "JobRouter failure (src=",
    "JobRouter failure (src=66.1,route=Local): failed to submit job",
    r"JobRouter failure \(src=(?P<job>[\d.]+)(?:,dest=[\d.]+)?(?:,route=(?P<route>[^)]{0,100}))?\): "
    r"(?P<what>giving up|failed to submit|candidate job could not be claimed|[Ff]ailed to [^:.]{1,40}"
    r"|unknown IDTOKEN)",
    ROUTER,
)
REFUSED = tuple(
    Signature("routed_job_refused", anchor, f"{anchor}: reason", rf"(?P<reason>{anchor}.{{0,200}})", ROUTER)
    for anchor in (
        "Failed to commit job submission",
        "Can't find address of schedd",
        "Unable to connect",
        "Failed to create a new",
    )
)
BAD_ROUTE = (
    *(
        Signature("bad_route", anchor, f"{anchor} x", rf"(?P<error>{anchor}.{{0,200}})", ROUTER)
        for anchor in ("JobRouter CONFIGURATION ERROR", "JobRouter WARNING: JOB_ROUTER_ROUTE_NAMES is not defined")
    ),
    Signature(
        "bad_route", " is not valid: ", "JobRouter: route A is not valid: x", r"(?P<error>route .{1,300})", ROUTER
    ),
    Signature(
        "bad_route", " load error: ", "JOB_ROUTER_ROUTE_A load error: x", r"(?P<error>JOB_ROUTER_.{1,300})", ROUTER
    ),
    Signature(
        "bad_route",
        "not found in the routing table",
        "route 'A' from JOB_ROUTER_ROUTE_NAMES not found in the routing table",
        r"(?P<error>route '.{1,300})",
        ROUTER,
    ),
)
TRANSFORM_FAILED = tuple(
    Signature("route_transform_failed", anchor, example, pattern, ROUTER)
    for anchor, example, pattern in (
        ("JobRouter failure (route=", "JobRouter failure (route=A): x", r"\(route=(?P<route>[^)]{1,100})\)"),
        (
            "-route transform ",
            "JobRouter failure in pre-route transform A: x",
            r"failure in \w+-route transform (?P<route>\w+)",
        ),
    )
)
FINISHED = Signature(
    "routed_job_finished",
    "): finalized job",
    "JobRouter (src=16.1,dest=18.0,route=Local): finalized job",
    r"route=(?P<route>[^)]{0,100})\): finalized job",
    ROUTER,
    routine=True,
    quoted=False,
)
ROUTES_READ = Signature(
    "routes_read",
    "Routes will be matched in this order",
    "Routes will be matched in this order: A",
    "",
    ROUTER,
    quoted=False,
)
EMPTY_ERROR = Signature(
    "empty_route_error",
    "ERROR in ",
    "ERROR in route Local : ",
    r"ERROR in (?:route|transform) \S+ : \s*$",
    ROUTER,
    True,
    quoted=False,
)
"""HTCondor 25 writes this for every job that it routes without any error."""

_STEPS = {
    "giving up": (
        "it never sees the copies that it submits in the batch system's queue",
        "JOB_ROUTER_SCHEDD2_SPOOL (or JOB_ROUTER_SCHEDD2_JOB_QUEUE_LOG) must be that schedd's own. Compare "
        "`condor_ce_config_val JOB_ROUTER_SCHEDD2_SPOOL` with `condor_config_val SPOOL JOB_QUEUE_LOG`.",
    ),
    "failed to submit": (
        "it cannot submit their copies",
        "Check that the schedd in `condor_ce_config_val JOB_ROUTER_SCHEDD2_NAME JOB_ROUTER_SCHEDD2_POOL` is up, has "
        "QUEUE_SUPER_USER_MAY_IMPERSONATE set, and that its submit requirements take the routed job.",
    ),
}
_READ_LOG = "Read the lines just above the failure in JobRouterLog."
_CHECK_ROUTES = "Correct the route, check it with `condor_ce_job_router_info -config`, and run `condor_ce_reconfig`."


def find(view: View) -> Iterator[Finding]:
    for log in view.logs(*ROUTER):
        for signature in (FAILED, TRANSFORM_FAILED[0]):
            events = log[signature].between(view.since)
            for span in spans_of_events(events, gap=FAILURES_APART, through=log.through):
                if span.events.total() >= view.thresholds["failures"]:
                    yield _failing(view, log, span, signature is FAILED)
        for span in spans_of_events(log[BAD_ROUTE[0]].between(view.since), gap=5, through=log.through):
            # It complains only when it reads its routes, and the fault lasts until it next does.
            error = span.events.column("error")[0]
            finding = _finding(
                log, span, f"has dropped a route, so jobs that need it stay idle: {error}", _CHECK_ROUTES
            )
            finding.ended = log[ROUTES_READ].next_time(span.last_seen + 5)
            finding.last_seen = finding.ended or log.through
            yield finding


def _failing(view: View, log: Log, span: Span[Series], of_jobs: bool) -> Finding:
    events, routes = span.events, worst(span.events.tally("route"))
    what = next(iter(worst(events.tally("what"))), "")
    words, step = _STEPS.get(what, (what, _READ_LOG)) if of_jobs else ("a transform fails", _CHECK_ROUTES)
    jobs = len(events.tally("job"))
    refusals = log[REFUSED[0]].between(span.started - 1, span.last_seen)
    said = next((f" ({reason.strip()})" for reason in worst(refusals.tally("reason"))), "")
    count = plural(jobs, "job") if of_jobs else "jobs"
    finding = _finding(log, span, f"fails to route {count}{f' by {routes[0]}' if routes else ''}: {words}{said}.", step)
    finding.evidence += lines(log, refusals)
    finding.detected = events.times[min(int(view.thresholds["failures"]), len(events.times)) - 1]
    finished = (
        log[FINISHED].between(span.started, span.ended or END_OF_TIME).where("route", routes.__contains__).total()
    )
    if of_jobs and (jobs < view.thresholds["failures"] or jobs < view.thresholds["failing_share"] * (jobs + finished)):
        finding.severity, finding.breaks = "info", []
    return finding


def _finding(log: Log, span: Span[Series], words: str, step: str) -> Finding:
    return Finding(
        kind=KIND,
        host=log.host,
        subject=log.subject,
        **span.times,
        severity="warning",
        confidence="high",
        summary=f"The job router on {log.host} {words}",
        layer=Layer.JOB_NEEDS,
        breaks=[jobs_of(host=log.host)],
        needs=[Component(log.host, log.subject), Component(log.host, "schedd"), disk(log.host)],
        culprits={"daemon": [log.subject]},
        evidence=lines(log, span.events, 2),
        advice=[step, "Outside a CE, the commands have no `_ce`."],
    )


RUNBOOK = Runbook(
    kind=KIND,
    title="The job router does not get jobs to the batch system",
    meaning="Jobs stay idle on the CE, and are held or removed in the end. That is a warning, or `info` while most "
    "jobs of the route get through.",
    signs="`JobRouter failure` for three jobs, or an error in a route's definition, in JobRouterLog.",
    look_alikes="A failure for one job that was removed meanwhile. An empty `ERROR in route` is routine.",
    advice=(Advice(_READ_LOG), Advice(_CHECK_ROUTES), *(Advice(step) for _, step in _STEPS.values())),
    do_not="Do not remove the waiting jobs: they are routed once the cause is mended.",
    checked="23.9.6 and 25.14.1 daemons; wordings from the source of 25.14",
    charts=(EventChart("Routing failures", FAILED.name),),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(FAILED, *BAD_ROUTE, *TRANSFORM_FAILED),
    consults=(*REFUSED, FINISHED, ROUTES_READ, EMPTY_ERROR),
    thresholds={"failures": 3, "failing_share": 0.2},
    lookback=2 * FAILURES_APART,
)
