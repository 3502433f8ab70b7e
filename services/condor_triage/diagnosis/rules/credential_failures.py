"""Proxies and tokens of jobs that cannot be read, delegated or refreshed."""

import re
from collections import Counter
from collections.abc import Iterator
from shlex import quote

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.evidence import lines, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import (
    MANY_USERS,
    AccessPoint,
    access_points,
    chief_owner,
    commonest_reason,
    victims,
)
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.spans import storms
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline import job_runs
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "credential_failures"
NAME = "credential_failed"
DAEMONS = ("schedd", "shadow", "starter", "credd", "job_router", "gridmanager")
OF_THE_CREDD = ("CONDOR_getcreds", "CRED", "credmon", "Job credentials")
OF_THE_PROXY = ("xpired", "unable to read proxy")
CHECK_CREDMON = (
    "For tokens and tickets, check that the credd and the credmon run (`condor_who -quick`), read the credmon's log, "
    "and look for fresh `.use` or `.cc` files in SEC_CREDENTIAL_DIRECTORY_OAUTH or _KRB."
)
_WORDINGS = {
    "_x509_delegation(): delegation failed": "ReliSock::put_x509_delegation(): delegation failed: unable to read proxy",
    "Failed to read job proxy": "Failed to read job proxy: unable to read proxy file",
    "failed to get proxy expiration time": "setRemoteProxyRenewTime: failed to get proxy expiration time for /tmp/x509",
    "X509Proxy failed to ": "DCStarter::delegateX509Proxy failed to delegate proxy file /tmp/x509up_u501 (size=0)",
    "Attempt to refresh X509 proxy FAILED": "Attempt to refresh X509 proxy FAILED.",
    "CONDOR_getcreds: ERROR reading": "CONDOR_getcreds: ERROR reading contents of /var/lib/oauth/alice/storage.use",
    "CONDOR_getcreds doesn't have": "ERROR: CONDOR_getcreds doesn't have SEC_CREDENTIAL_DIRECTORY_OAUTH defined.",
    "CREDMON: credmon failed to ": "CREDMON: credmon failed to produce file : /var/lib/krb/alice.cc",
    "credmon never created ": "CREDMON: FAILURE: credmon never created /var/lib/krb/alice.cc after 20 seconds!",
    "failed to get KRB cred": "getUserCredential failed to get KRB cred from the shadow",
    "CREDS: failed to read securely": "CREDS: failed to read securely from /var/lib/krb/alice.cred",
    "Job credentials are not available": "Job 4.0 going into Hold state (code 4,0): Job credentials are not available",
}
_PATTERNS = {
    r"(?i:proxy (?:has )?expired)": ("xpired", "Job 4.0 going into Hold state (code 4,0): Proxy has expired"),
    r"updateGSICred\(\d+\): failed": ("updateGSICred(", "updateGSICred(499): failed, couldn't rename the proxy"),
    r"Refresh GSI cred for job \S+ failed": ("Refresh GSI cred ", "Refresh GSI cred for job 4.0 failed"),
}


def _signature(anchor: str, example: str, pattern: str) -> Signature:
    # The message from the start of its first word, which leaves out the header.
    return Signature(
        NAME, anchor, example, rf"(?<![^ ])(?P<reason>[^ ]{{0,40}}?{pattern}.{{0,200}})", DAEMONS, with_job=True
    )


SIGNS = (
    *(_signature(anchor, example, re.escape(anchor)) for anchor, example in _WORDINGS.items()),
    *(_signature(anchor, example, pattern) for pattern, (anchor, example) in _PATTERNS.items()),
)


def find(view: View) -> Iterator[Finding]:
    failing = [log for log in view.logs(*DAEMONS) if log[NAME].count(view.since, log.through)]
    points = {point.host: point for point in access_points(view)}
    for host in sorted({log.host for log in failing}):
        logs, point = [log for log in failing if log.host == host], points.get(host)
        usual = sum(log.usual_per_hour(NAME, view.since) or 0 for log in logs)
        bar = storms.Bar.of(view.thresholds, usual, point.starts_per_hour(view.since) if point else 0)
        # Shadow and starter tell of the same failure, and only the shadow names the job.
        told = [log for log in logs if log.daemon != "starter"] or logs
        events = storms.merged(told, NAME, view.since)
        attempts = events.once_per(zip(events.times, events.column("job"), strict=True))  # each writes several lines
        for storm in storms.storms(attempts, bar, max(log.through for log in view.logs(host=host))):
            yield _finding(host, storm, logs, point)


def _finding(host: str, storm: Span[Series], logs: list[Log], point: AccessPoint | None) -> Finding:
    events = storm.events
    jobs = set(events.column("job")) - {""}
    owners = point.owners(jobs) if point else Counter()
    users, culprit = worst(owners), chief_owner(owners)
    whose = f" for {users[0]}" if len(users) == 1 else f" for {len(+owners)} users" if users else ""
    runs = point.runs.between(storm.started, storm.last_seen + job_runs.SAME_ENDING) if point else []
    nodes = point.nodes_to_blame((run.node for run in runs if run.job in jobs), storm) if point else []
    reason = commonest_reason(events.column("reason"))
    return Finding(
        kind=KIND,
        host=host,
        subject="credentials",
        **storm.times,
        severity="info" if point and culprit and len(point.users_at_work(storm)) >= MANY_USERS else "warning",
        confidence="high",
        summary=f"Job credentials{whose} failed {plural(events.total(), 'time')} on {host}"
        + (f", in {plural(len(jobs), 'job')}" if 0 < len(jobs) < events.total() else "")
        + f": {reason}",
        layer=Layer.JOB_NEEDS,
        breaks=[Component(host, f"credentials:{user}") for user in users or [""]],
        needs=[Component(host, "credd"), *(Component(node, "startd") for node in nodes[:1])],
        culprits={"user": [culprit] if culprit else [], "daemon": sorted(log.subject for log in logs), "node": nodes},
        affected=victims(owners, culprit),
        evidence=[line for log in logs for line in lines(log, log[NAME].between(storm.started, storm.last_seen), 2)],
        ruled_out={"auth_failure_storm": "These are the jobs' own credentials, not those with which a client logs in."},
        advice=_advice(reason, culprit, min(jobs, default="JOB")),
    )


def _advice(reason: str, user: str, job: str) -> list[str]:
    if reason.startswith(OF_THE_CREDD):
        step = CHECK_CREDMON + (f" If only {user}'s are missing, {user} must fetch them again." if user else "")
    elif user and any(words in reason for words in OF_THE_PROXY):
        step = f"Ask {user} to renew the proxy that `condor_q {job} -af x509userproxy` names."
    else:
        return []
    return [step, f"Then release the jobs that were held for it: `condor_release {quote(user) if user else 'USER'}`."]


def blind_spots(view: View) -> dict[str, str]:
    return {} if view.logs("schedd", "shadow") else {KIND: "Needs SchedLog or ShadowLog: no ad counts these failures."}


RUNBOOK = Runbook(
    kind=KIND,
    title="Job credentials fail",
    meaning="A job's X.509 proxy, OAuth token or Kerberos ticket cannot be read, delegated or refreshed. Remote "
    "submissions fail, and jobs are held or go back to idle as they start.",
    signs="Failed delegations, proxy refreshes or token reads in the logs of the schedd, shadows, starters or credd: 5 "
    "in five minutes or 8 across an hour, a share of all starts, and well above the usual rate.",
    look_alikes="A client that cannot log in is auth_failure_storm. One user's expired proxy, while many others run "
    "well, is `info`.",
    advice=(
        Advice("For one user, check the file that the job names: `voms-proxy-info -all -file PROXY`, and renew it."),
        Advice(CHECK_CREDMON),
        Advice(
            "If every delegation fails, look for a recent update of OpenSSL or of the crypto policy, and upgrade "
            "HTCondor to match. DELEGATE_JOB_GSI_CREDENTIALS = false copies the proxy instead, private key and all."
        ),
        Advice("Then release the jobs that were held for it."),
    ),
    do_not="Do not release the jobs before the credentials are renewed: they would only be held again.",
    checked="23.9.6 daemons for proxies and OAuth tokens; Kerberos and refresh wordings from the source of 25.14",
    charts=(EventChart("Credential failures", NAME),),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=SIGNS,
    consults=job_runs.SIGNATURES,
    thresholds=storms.thresholds(count=5, share=0.1),
    lookback=storms.HOUR,
    blind_spots=blind_spots,
)
