"""Why idle jobs have not started."""

from condor_triage.diagnosis.evidence import duration, plural
from condor_triage.messages.incident import Evidence
from condor_triage.messages.queue import Answer
from condor_triage.queue import unmatched
from condor_triage.queue.ads import as_number, text, time_of, whole
from condor_triage.queue.expressions import NO_EVALUATOR, Unparsable, amount, has_evaluator
from condor_triage.queue.groups import SCHEDULER_UNIVERSE, Group
from condor_triage.queue.limits import Limits, limited
from condor_triage.queue.match import Match
from condor_triage.queue.pool import Pool
from condor_triage.queue.usage import Usage
from condor_triage.queue.wording import listed, quantity, short

GRID_UNIVERSE, PARALLEL_UNIVERSE, LOCAL_UNIVERSE = 9, 11, 12
SOON = 300
"""A job that a free slot would take starts within this long, on all but the largest pools."""


class IdleJobs:
    def __init__(self, pool: Pool, limits: Limits, brief: bool) -> None:
        """`brief` spares jobs that can start now the account of all nodes."""
        self._brief = brief
        self._pool, self._limits, self.usage = pool, limits, Usage(pool)
        self.matches: list[tuple[Group, Match, Answer]] = []
        """Those that were judged against the slots."""

    def answer(self, group: Group) -> Answer:
        if withheld := self._not_offered(group):
            return withheld
        limit = self._limits.on(group)
        if not self._pool.can_match or "requirements" not in group.job:
            return limited(group, limit, None) if limit else self._unknown(group, self._what_is_missing(group))
        match = Match(group.job, self._pool)
        try:
            if not (match.now or match.fitting):
                answer = unmatched.never(group, match)
            elif not (match.now or match.willing):
                answer = unmatched.refused(group, match)
            else:
                answer = limited(group, limit, match.now.bit_count()) if limit else self._waiting(group, match)
        except Unparsable as error:
            return self._unknown(group, f"the ad is damaged: `{short(str(error))}` is no expression")
        self.matches.append((group, match, answer))
        return answer

    def _not_offered(self, group: Group) -> Answer | None:
        job, now = group.job, group.now
        universe, advice = whole(job, "jobuniverse"), []
        deferred = (amount(job, "deferraltime") or 0) - whole(job, "deferralpreptime", 300) - SOON
        if universe in (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE):
            setting = f"START_{'LOCAL' if universe == LOCAL_UNIVERSE else 'SCHEDULER'}_UNIVERSE"
            if not group.since or now - group.since < SOON:
                return group.answer("waiting_turn", f"{group.name} will start on the access point itself shortly.")
            summary = (
                f"{group.name} would run on the access point itself, where the schedd's {setting} holds back more."
            )
            look = f"See the limits: `condor_config_val -v {setting} MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER`."
            return group.answer("limited", summary, advice=[look], cause=setting, whose="site")
        if text(job, "managed") == "External" and universe != GRID_UNIVERSE:
            copy = text(job, "routedtojobid")
            reason = "the job router has taken over" + (f", and runs {copy} instead" if copy else "")
            advice = [f"Ask about the copy, on the schedd to which it went: `condor-triage why {copy}`."] * _is_id(copy)
        elif universe == GRID_UNIVERSE:
            reason = f"the gridmanager passes such jobs to {short(text(job, 'gridresource')) or 'another system'}"
            advice = [f"See how that goes: {group.command('condor_q', '-af:j', 'GridJobStatus', 'GridJobId')}."]
        elif deferred > now:
            reason = f"DeferralTime is {duration((amount(job, 'deferraltime') or 0) - now)} away"
        elif (until := time_of(job, "jobcooldownexpiration")) > now:
            reason = f"after a failed run, the schedd waits another {duration(until - now)}"
            advice = ["See the policy: `condor_config_val -v SYSTEM_ON_VACATE_COOL_DOWN`."]
        elif universe == PARALLEL_UNIVERSE and self._pool.can_match and not self._pool.slots.has("dedicatedscheduler"):
            summary = (
                f"{group.name} will never start: parallel jobs need nodes with DedicatedScheduler, and none has it."
            )
            advice = ["Use the vanilla universe with `request_cpus`, or have the administrator dedicate nodes."]
            return group.answer("never_matches", summary, slots_now=0, advice=advice, cause="parallel", whose="user")
        else:
            return None
        summary = f"{group.name} {group.verb('is', 'are')} not offered to the negotiator: {reason}."
        return group.answer("not_offered", summary, advice=advice)

    def _waiting(self, group: Group, match: Match) -> Answer:
        pool, slots_now = self._pool, match.now.bit_count()
        asks = listed(quantity(key, group.asks(key)) for key in ("cpus", "memory", "gpus") if group.asks(key))
        start = f"{group.name} {group.verb('waits its', 'wait their')} turn for {asks}"
        evidence = [] if slots_now and self._brief else [unmatched.account_of_nodes(group, match), *_last_word(group)]
        advice = []
        if slots_now:
            summary = f"{start}; {plural(slots_now, 'slot')} could take {group.verb('it', 'one')} now."
            if group.since and group.now - group.since > 4 * SOON:
                advice = ["If those slots stay free, matchmaking is in trouble: run `condor-triage analyze`."]
        else:
            resource = self.usage.shortage(match)
            holders = self.usage.holders(resource, match.willing)
            summary = f"{start}: {self.usage.scarce(resource, match.willing)}" + (f" ({holders})." if holders else ".")
            if refusing := pool.count_nodes(match.fitting) - pool.count_nodes(match.willing):
                refusal = unmatched.refusals(match, match.fitting)[0][0]
                summary += (
                    f" {plural(refusing, 'more node')} would fit, but refuse{'s' * (refusing == 1)}: {refusal.reason}."
                )
                advice = refusal.advice if refusal.whose == "node" else []
            advice = advice or ["Wait, or ask for less. `condor_userprio` shows whose turn is next."]
        return group.answer("waiting_turn", summary, slots_now=slots_now, evidence=evidence, advice=advice)

    def _what_is_missing(self, group: Group) -> str:
        if not has_evaluator():
            return NO_EVALUATOR
        if not self._pool.slots.ads:
            return (
                "the pool lists no slots" if self._pool.daemons["Collector"] else "there are no slots' ads to judge by"
            )
        return "the slots' ads are incomplete" if "requirements" in group.job else "its Requirements are not known"

    def _unknown(self, group: Group, why: str) -> Answer:
        waited = f" for {duration(group.now - group.since)}" if 0 < group.since < group.now else ""
        summary = f"{group.name} {group.verb('has', 'have')} been idle{waited}; why cannot be told, since {why}."
        advice = ["Give both `condor_q -allusers -long` and `condor_status -any -long`."] * has_evaluator()
        return group.answer("unknown", summary, evidence=_last_word(group), advice=advice)


def _last_word(group: Group) -> list[Evidence]:
    told = [job for job in group.ads[:100] if "lastrejmatchreason" in job]
    said = [(time_of(job, "lastrejmatchtime"), text(job, "lastrejmatchreason").strip()) for job in told]
    return [group.fact(f"The negotiator's last word: {words}", "attribute", at) for at, words in sorted(said)[-1:]]


def _is_id(words: str) -> bool:
    return as_number(words) is not None
