"""One list of what was done to hosts: settings, reconfigurations, upgrades, restarts and reboots."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from condor_triage.diagnosis.causes import ANY
from condor_triage.diagnosis.evidence import plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.signatures.daemons import LONG_LIVED
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.signature import Signature
from condor_triage.messages.host_report import Change

JUST_BEFORE = 2 * 3600
"""How long before an incident a change is worth listing."""
SAME_ACTION = 10
"""A master passes a command on to its daemons within this."""
SAME_PUSH = 3600
"""Configuration management reaches all hosts within this."""
MANY_HOSTS = 4
MAX_OF_INCIDENT = 12
MAX_OF_POOL = 200
MAX_NODES = 10
"""Of an incident's nodes, those whose changes are looked up."""
ORDERS = {"condor_off": "after condor_off", "condor_restart": "by condor_restart", "shutdown": "after a shutdown"}

RECONFIGURED = Signature("reconfigured", "Got SIGHUP.", "Got SIGHUP.  Re-reading config files.", "", LONG_LIVED)
MASTER_RECONFIGURED = Signature(
    "master_reconfigured",
    "Reconfiguring all ",
    "Reconfiguring all managed daemons.",
    r"Reconfiguring all (?:managed|running) daemons",
    ("master",),
    lasting=True,
)
SIGNATURES = (RECONFIGURED, MASTER_RECONFIGURED, *lives.SIGNATURES)


def reconfigurations(view: View, host: str) -> list[int]:
    logs = [log for name in lives.hosts(view, host) for log in view.logs(host=name)]
    times = [time for log in logs for time in (*log[RECONFIGURED].times, *log[MASTER_RECONFIGURED].times)]
    return [group[0] for group in group_by_gaps(times, SAME_ACTION, int)]


def readings_of(view: View, change: Change) -> list[int]:
    """When daemons may have read a changed setting: at each reconfiguration or start in its time, or else the next."""
    starts = [start.time for start in lives.starts(view, change.host) if start.subject == "master"]
    times = sorted(time for time in (*reconfigurations(view, change.host), *starts))
    since = change.at - 1 if change.earliest is None else change.earliest + 1
    return [time for time in times if since <= time <= change.at] or [time for time in times if time > change.at][:1]


def changes_on(view: View, host: str) -> Iterator[Change]:
    for history in view.timeline.hosts.named(host):
        yield from (_dated(view, change) for change in history.changes)
    yield from _from_logs(view, host)


def changes_before(view: View, findings: list[Finding]) -> list[Change]:
    """Those just before the first of these findings, on the hosts that they concern, the latest first."""
    cause = findings[0]
    hosts = [finding.host for finding in findings]
    hosts += [node for finding in findings for node in finding.culprits.get("node", ())][:MAX_NODES]
    for part in (part for finding in findings for part in finding.needs if ":" not in part.name):
        hosts += [log.host for log in view.logs(part.name)][:MAX_NODES] if part.host == ANY else [part.host]
    concerned: list[str] = []
    for host in filter(None, hosts):
        if host != ANY and not any(same_host(host, known) for known in concerned):
            concerned.append(host)
    since, until = cause.started - JUST_BEFORE, cause.started + cause.started_within
    found = [
        change
        for host in concerned
        for change in changes_on(view, host)
        if change.at >= since and (change.earliest or change.at) <= until
    ]
    return _collapsed(found)[:MAX_OF_INCIDENT]


def changes_of_pool(view: View) -> list[Change]:
    """The latest first."""
    found = [change for host in view.timeline.hosts.by_name.values() for change in host.changes]
    for host in lives.hosts(view, None):
        found += _from_logs(view, host)
    dated = (_dated(view, change) for change in _collapsed(found)[:MAX_OF_POOL])
    return sorted(dated, key=lambda change: -change.at)


def _dated(view: View, change: Change) -> Change:
    """Between two dumps, a lone reconfiguration tells when."""
    if change.type == "setting" and change.earliest is not None:
        times = readings_of(view, change)
        if len(times) == 1 and times[0] <= change.at:
            return change.model_copy(update={"at": times[0], "earliest": None})
    return change


def _from_logs(view: View, host: str) -> Iterator[Change]:
    for time in reconfigurations(view, host):
        yield Change(type="reconfiguration", host=host, at=time, summary="HTCondor was reconfigured.")
    yield from _restarts(view, host)


def _restarts(view: View, host: str) -> Iterator[Change]:
    """Those of a master stand for those of its daemons."""
    found = [
        Change(
            type="upgrade",
            host=host,
            at=start.time,
            daemon=start.subject,
            old=start.earlier_version,
            new=start.version,
            summary=f"The {start.subject} went from HTCondor {start.earlier_version} to {start.version}.",
        )
        for start in lives.starts(view, host)
        if start.version and start.earlier_version not in ("", start.version)
    ]
    for stop in lives.stops(view, host):
        if stop.back and stop.order != "upgrade":
            summary = f"The {stop.subject} was started again {ORDERS.get(stop.order, 'after an ordered stop')}."
            found.append(Change(type="restart", host=host, at=stop.back, daemon=stop.subject, summary=summary))
    masters = [change.at for change in found if change.daemon == "master"]
    for change in found:
        if change.daemon == "master" or not any(0 <= change.at - at <= lives.SAME_OUTAGE for at in masters):
            yield change


def _collapsed(changes: Iterable[Change]) -> list[Change]:
    """One push to many hosts is one change, that of the first host."""
    alike: dict[tuple[str, ...], list[Change]] = defaultdict(list)
    for change in changes:
        alike[change.type, change.summary].append(change)
    kept = []
    for same in alike.values():
        for push in group_by_gaps(same, SAME_PUSH, lambda change: change.at):
            if (hosts := len({change.host for change in push})) >= MANY_HOSTS:
                summary = f"{push[0].summary} So too on {plural(hosts - 1, 'other host')}."
                push = [push[0].model_copy(update={"summary": summary})]
            kept += push
    return sorted(kept, key=lambda change: (-change.at, change.type != "setting", change.host, change.summary))
