"""Settings that hold jobs back though nodes would take them."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from condor_triage.diagnosis.evidence import plural
from condor_triage.messages.queue import Answer
from condor_triage.queue.ads import Ad, as_number, flag, text, time_of, whole
from condor_triage.queue.groups import RUNNING, Group, count_of
from condor_triage.queue.pool import Pool
from condor_triage.queue.wording import listed, short

MAX_JOBS_RUNNING = "MAX_JOBS_RUNNING"
_REACHED = re.compile(r"concurrency limit (.+?) reached")


class Limit(NamedTuple):
    cause: str
    words: str
    """Follows `held back by`."""
    advice: list[str]
    evidence: str


class Limits:
    def __init__(self, jobs: Iterable[Ad], pool: Pool) -> None:
        self._pool = pool
        self._groups = [ad for ad in pool.daemons["Accounting"].values() if flag(ad, "isaccountinggroup")]
        self._in_use: Counter[str] = Counter()
        self._reached: dict[str, Ad] = {}
        """The last job that the negotiator turned down for each; it tells only the first of a group."""
        for job in jobs:
            if "concurrencylimits" not in job and "concurrencylimitsexpr" not in job:
                continue
            if whole(job, "jobstatus") == RUNNING:
                self._in_use.update({name: round(weight * count_of(job)) for name, weight in _named(job).items()})
            for name in _rejected_for(job):
                self._reached[name] = max(job, self._reached.get(name, job), key=_rejected_at)

    def on(self, group: Group) -> Limit | None:
        return self._concurrency(group) or self._ceiling(group) or self._quota(group) or self._schedd(group)

    def _concurrency(self, group: Group) -> Limit | None:
        for name, weight in (_named(group.job) or dict.fromkeys(_rejected_for(group.job), 1.0)).items():
            setting, value = self._setting(name)
            limit, used = as_number(value), self._in_use[name]
            rejected = name in self._reached and _rejected_at(self._reached[name]) >= group.since
            if not rejected and (limit is None or used + weight <= limit):
                continue
            own = f"{name.upper()}_LIMIT"
            words, advice = f"the concurrency limit {short(name)} ({used:,} in use here)", []
            if setting:
                words = f"the concurrency limit {short(name)} ({setting} = {value}, {used:,} in use here)"
            if setting and setting != own:
                defined = [key.removesuffix("_LIMIT").lower() for key in self._pool.settings if key.endswith("_LIMIT")]
                words += f", for which no {short(own)} is set"
                for meant in [known for known in defined if known in name or name in known][:1]:
                    edit = group.command("condor_qedit", "ConcurrencyLimits", f'"{meant}"')
                    advice.append(f"If the limit {meant} was meant: {edit}.")
            advice.append(
                "On the central manager, see the limit: "
                f"`condor_config_val -v {shlex.quote(own)} CONCURRENCY_LIMIT_DEFAULT`. If more may run at once, "
                f"raise {short(own)} there and run `condor_reconfig`."
            )
            said = text(self._reached.get(name, {}), "lastrejmatchreason").strip()
            evidence = f"The negotiator's last word: {said}" if said else f"{setting} = {value}"
            return Limit(f"concurrency limit {short(name)}", words, advice, evidence)
        return None

    def _setting(self, name: str) -> tuple[str, str]:
        family = [f"CONCURRENCY_LIMIT_DEFAULT_{name.partition('.')[0].upper()}"] * ("." in name)
        names = (f"{name.upper()}_LIMIT", *family, "CONCURRENCY_LIMIT_DEFAULT")
        return next(((key, self._pool.settings[key]) for key in names if key in self._pool.settings), ("", ""))

    def _ceiling(self, group: Group) -> Limit | None:
        account = self._account(group)
        ceiling, used = whole(account, "ceiling", -1), whole(account, "weightedresourcesused")
        if ceiling < 0 or used + group.asks("cpus") <= ceiling:
            return None
        name = text(account, "name")
        return Limit(
            "ceiling",
            f"the ceiling of {name} ({plural(ceiling, 'core')}, {used:,} in use)",
            [f"An administrator can lift it: `condor_userprio -setceiling {shlex.quote(name)} -1`."],
            f"Accounting ad {name}: Ceiling = {ceiling}, WeightedResourcesUsed = {used}",
        )

    def _quota(self, group: Group) -> Limit | None:
        """Its own group's, or that of one above it."""
        parts = (text(self._account(group), "accountinggroup") or text(group.job, "acctgroup")).split(".")
        names = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
        return next(filter(None, (self._quota_of(name, group) for name in names)), None)

    def _quota_of(self, name: str, group: Group) -> Limit | None:
        account = self._pool.daemons["Accounting"].get(name.lower(), {})
        own = account.get("effectivequota")
        quota = as_number(own if name == "<none>" else account.get("subtreequota", own))
        below = (ad for ad in self._groups if text(ad, "name").lower().startswith(f"{name.lower()}."))
        used = sum(whole(ad, "weightedresourcesused") for ad in (account, *below))
        if quota is None or text(account, "surpluspolicy") != "no" or used + group.asks("cpus") <= quota:
            return None
        if name == "<none>":
            if len(self._groups) < 2 or quota >= self._pool.cpus:
                return None
            words = f"the groups' quotas, which leave {plural(quota, 'core')} for jobs without an accounting group"
            advice = "Submit with an `accounting_group`, or have the administrator lower the groups' quotas."
        else:
            share = as_number(account.get("configquota")) or 0
            setting = f"GROUP_QUOTA_{'DYNAMIC_' * (0 < share < 1)}{name} = {share:g}"
            words = f"the quota of {name} ({setting}, which is {plural(quota, 'core')}; {used:,} in use)"
            advice = (
                f"To let the group use idle cores, set `GROUP_ACCEPT_SURPLUS_{name} = true` on the central manager, "
                "or raise its quota, and run `condor_reconfig`."
            )
        evidence = f'Accounting ad {name}: quota {quota:g}, {used} in use, SurplusPolicy = "no"'
        return Limit(f"quota of {name}", words, [advice], evidence)

    def _account(self, group: Group) -> Ad:
        name = text(group.job, "accountinggroup") or group.user
        domain = text(group.job, "user").partition("@")[2]
        return self._pool.daemons["Accounting"].get(f"{name}@{domain}".lower(), {})

    def _schedd(self, group: Group) -> Limit | None:
        schedd = self._pool.schedd_of(group.job)
        limit, running = whole(schedd, "maxjobsrunning", -1), whole(schedd, "totalrunningjobs")
        if not 0 <= limit <= running:
            return None
        return Limit(
            MAX_JOBS_RUNNING,
            f"the schedd's limit on running jobs ({MAX_JOBS_RUNNING} = {limit:,})",
            [f"If the access point has the memory, raise {MAX_JOBS_RUNNING} there and run `condor_reconfig`."],
            f"Scheduler ad {text(schedd, 'name')}: MaxJobsRunning = {limit}, TotalRunningJobs = {running}",
        )


def limited(group: Group, limit: Limit, slots_now: int | None) -> Answer:
    beside = f", while {plural(slots_now, 'slot')} could take {group.verb('it', 'them')} now" if slots_now else ""
    return group.answer(
        "limited",
        f"{group.name} {group.verb('is', 'are')} held back by {limit.words}{beside}.",
        slots_now=slots_now,
        evidence=[group.fact(limit.evidence), *group.shown("concurrencylimits", "accountinggroup")],
        advice=limit.advice,
        cause=limit.cause,
        # In a full pool they would wait anyway.
        whose="site" if slots_now != 0 else "",
    )


def not_yet_made(groups: Iterable[Group]) -> list[Answer]:
    """Late materialization: the jobs of a cluster that the schedd has yet to create."""
    clusters: dict[int, Group] = {}
    for group in groups:
        for job in group.ads if "jobmaterializenextprocid" in group.job else ():
            clusters.setdefault(whole(job, "clusterid"), Group([job], group.now, group.path))
    answers = []
    for cluster, group in clusters.items():
        made, settings = whole(group.job, "jobmaterializenextprocid"), _throttles(group.job)
        if (left := whole(group.job, "totalsubmitprocs") - made) > 0:
            summary = f"{plural(left, 'more job')} of cluster {cluster} will be created only as others start or end"
            details: dict[str, Any] = {"job": f"{cluster}.{made}", "jobs": left, "user": group.user}
            advice = [
                f"To have more at once: `condor_qedit {cluster} {name} {2 * value}`." for name, value in settings[:1]
            ]
            shown = listed(f"{name} = {value:,}" for name, value in settings)
            summary += f" ({shown})." if shown else "."
            answers.append(
                Answer(verdict="limited", summary=summary, advice=advice, cause="late materialization", **details)
            )
    return answers


def _throttles(job: Ad) -> list[tuple[str, int]]:
    values = [(name, whole(job, name.lower())) for name in ("JobMaterializeMaxIdle", "JobMaterializeLimit")]
    return [(name, value) for name, value in values if 0 < value < 2**31 - 1]


def _named(job: Ad) -> dict[str, float]:
    parts = (limit.partition(":") for limit in text(job, "concurrencylimits").lower().replace(",", " ").split())
    return {name: as_number(weight) or 1.0 for name, _, weight in parts}


def _rejected_at(job: Ad) -> int:
    return time_of(job, "lastrejmatchtime") or time_of(job, "enteredcurrentstatus", "qdate")


def _rejected_for(job: Ad) -> list[str]:
    found = _REACHED.search(text(job, "lastrejmatchreason")[:1000].lower())
    return [name.partition(":")[0] for name in found[1].replace(",", " ").split()] if found else []
