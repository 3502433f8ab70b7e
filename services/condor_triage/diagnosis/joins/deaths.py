"""When daemons stopped without being told to, from the master's log or, failing that, from their own."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from condor_triage.diagnosis.evidence import line_at, lines
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.joins.lives import SAME_MOMENT, subject_of
from condor_triage.diagnosis.signatures import exits
from condor_triage.diagnosis.signatures.daemons import EXITING, SERVERS, STARTING_UP
from condor_triage.diagnosis.spans.events import patience, read_through
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.lives import Death
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Line, Series
from condor_triage.diagnosis.timers import LONGEST_BACKOFF
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.log_batch import LINE, STEPPED_BACK

SHORTEST_BACKOFF = 10
STREAK_GAP = 1800
"""A daemon that dies in the same way again within this time has not recovered."""
SAME_DEATH = 120
"""Writing a core file delays the master's line."""
ORPHANS_NOTICE = 180
"""Daemons look for their master every two minutes."""
BANNER_LINES, BANNER_SECONDS = 10, 30
"""A starting daemon writes a few lines before its banner. More than that are an earlier process's."""
UNSEEN_END = 60
"""How long before its next start a daemon that was idle anyway is taken to have vanished."""
ROUNDING = 2
"""Two stamps of one event can differ by this much."""

HUNG = "was killed because it was no longer responding"
SIGKILL = "died due to signal 9 (Killed)"
CANNOT_LOG = "exited with status 44"
NOT_STARTED = "could not be started"
VANISHED = "vanished without a word in its log"
_TERMINATED = "died due to signal 15"
_REAPED, _CANNOT_START = exits.REAPED[0], exits.CANNOT_START[0]

SIGNATURES = lives.SIGNATURES


@dataclass(frozen=True)
class DeathStreak:
    """Deaths of one daemon that follow each other."""

    deaths: list[Death]
    ended: int | None


def deaths(view: View, host: str | None = None) -> list[Death]:
    """In time order, from `view.since` on."""
    found = []
    for name in lives.hosts(view, host):
        table = lives.table_of(view, name)
        if table.last_sign >= view.since - STREAK_GAP:  # a stack dump may bear a much earlier line's time
            if table.deaths is None:
                table.deaths = _deaths(replace(view, since=0), name)
            found += [death for death in table.deaths if death.time >= view.since and not _refuted(view, death)]
    return sorted(found, key=lambda death: (death.time, death.host, death.subject))


def _refuted(view: View, death: Death) -> bool:
    """Users can get text into a daemon's log, and its forked workers die too. Its ad knows whether it lived on."""
    if death.seen_by_master:
        return False
    histories = view.ads(SERVERS.get(death.subject, ""), death.host)
    later = (
        [sample for sample in histories[0].between(death.time) if sample.heard > death.time + SAME_DEATH]
        if len(histories) == 1
        else []
    )
    return bool(later) and 0 < (later[0].daemon_started or 0) < death.time - SAME_DEATH


def _deaths(view: View, host: str) -> list[Death]:
    logs = view.logs(*exits.SERVICES, host=host)
    found = [death for log in logs if log.daemon == "master" for death in _reaped(view, log)]
    known: dict[tuple[str, str], list[Death]] = defaultdict(list)
    for death in found:
        known[death.host, death.subject].append(death)
    for death in (death for log in logs for death in _own_account(view, log)):
        if not any(_same(death, other) for other in known[death.host, death.subject]):
            known[death.host, death.subject].append(death)
            found.append(death)
    for death in sorted((death for log in logs for death in _orphaned(view, log)), key=lambda death: death.time):
        masters = known[death.host, "master"]
        if not any(
            other.time - SAME_DEATH <= death.time <= other.time + ORPHANS_NOTICE or other.back == death.back
            for other in masters
        ):
            masters.append(death)
            found.append(death)
    # A host that goes down takes all daemons with it.
    return [
        death
        for death in found
        if death.how != VANISHED
        or death.subject == "master"
        or not any(_near(other.back, death.back) for other in known[death.host, "master"])
    ]


def streaks(view: View, found: Iterable[Death]) -> Iterator[DeathStreak]:
    runs: dict[tuple[str, str], list[list[Death]]] = defaultdict(list)
    for death in found:
        own = runs[death.host, death.subject]
        if not own or not _follows(own[-1][-1], death):
            own.append([])
        own[-1].append(death)
    for own in runs.values():
        for run in own:
            yield DeathStreak(run, _end(view, run) if run is own[-1] else run[-1].back or run[-1].time)


def until_back(view: View, log: Log, spell: Span[Series]) -> tuple[Span[Series], Death | None]:
    """If the trouble killed the daemon, it lasts until the daemon runs again. Also returns the first such death."""
    own = [
        death for death in deaths(view, log.host) if death.subject == log.subject and _killed_by(spell.events, death)
    ]
    if not own:
        return spell, None
    if own[-1].time < spell.last_seen - 1:
        return spell, own[0]
    return replace(spell, ended=_end(view, own)), own[0]


def last_words(view: View, log: Log, signature: Signature) -> Series:
    """Events that a dying daemon writes without a header, moved from the time of the line above to its death."""
    events = log[signature]
    times = [_time_of_death(view, log, stamped) for stamped in events.times]
    moved = dict(zip(events.times, times, strict=True))
    samples = [Line(path, replace(sample, time=moved[sample.time])) for path, sample in events.lines]
    redated = Series()
    redated.merge(Series(times, list(events.counts), {}, samples))
    return redated.between(view.since)


def _time_of_death(view: View, log: Log, stamped: int) -> int:
    following, master = log[LINE].next_time(stamped), view.beside(log, "master")
    for time, _, row in master[_REAPED].between(stamped, following or END_OF_TIME).rows() if master else ():
        if subject_of(view, log.host, row["name"]) == log.subject:
            return time
    restarted = following and log[STARTING_UP].count(following, following + 1)
    return max(stamped, following - SHORTEST_BACKOFF) if following and restarted else stamped


def log_of(view: View, host: str, subject: str) -> Log | None:
    return next((log for log in view.logs(host=host) if log.subject == subject), None)


def program_of(master: Log, pid: str, time: int) -> str:
    spawned = master[exits.SPAWNED]
    pids = spawned.column("pid")
    earlier = range(bisect_right(spawned.times, time) - 1, -1, -1)
    return next((spawned.column("program")[index] for index in earlier if pids[index] == pid), "")


def _next_start(master: Log, program: str, time: int) -> int | None:
    spawned = master[exits.SPAWNED]
    programs = spawned.column("program")
    later = range(bisect_right(spawned.times, time), len(programs))
    return next((spawned.times[index] for index in later if programs[index] == program), None)


def _killed_by(events: Series, death: Death) -> bool:
    return bool(events.count(death.time - (SAME_DEATH if "signal 6" in death.how else ROUNDING), death.time + 1))


def _reaped(view: View, master: Log) -> Iterator[Death]:
    for time, _, row in master[_REAPED].between(view.since).rows():
        ordered = row["pid"] in master[exits.STOP_ORDERED].between(time - LONGEST_BACKOFF, time).column("pid")
        if row["how"] in lives.ORDERLY or (ordered and row["how"] != HUNG):
            continue
        # systemd signals every process of a service that it stops, not only the master.
        if row["how"].startswith(_TERMINATED) and master[exits.MASTER_LEAVING].count(time, time + SAME_DEATH):
            continue
        subject = subject_of(view, master.host, row["name"])
        program = program_of(master, row["pid"], time) or f"condor_{subject.partition('@')[0]}"
        seen = master[_REAPED].between(time, time).where("name", row["name"].__eq__)
        yield _as_master_saw(view, master, subject, program, time, row["how"], seen)
    for time, _, row in master[_CANNOT_START].between(view.since).rows():
        subject, seen = subject_of(view, master.host, row["program"]), master[_CANNOT_START].between(time, time)
        yield _as_master_saw(view, master, subject, row["program"], time, NOT_STARTED, seen)


def _as_master_saw(view: View, master: Log, subject: str, program: str, time: int, how: str, seen: Series) -> Death:
    back = _next_start(master, program, time)
    evidence, reason, uncaught = lines(master, seen), "", False
    if own := log_of(view, master.host, subject):
        back = back or own[STARTING_UP].next_time(time)
        last_line = own[LINE].last_time(time) or time
        life = max(own[STARTING_UP].last_time(time) or 0, min(time - SAME_DEATH, last_line))
        uncaught = "signal 6" in how and bool(own[exits.CXX_RUNTIME_FRAME].count(last_line, time))
        errors = own[exits.FATAL_ERROR].between(life, time + 1)
        reason = errors.column("message")[-1] if errors else ""
        evidence += lines(own, own.events(exits.FATAL_ERROR, exits.STACK_DUMP, start=life, end=time + 1))
    return Death(master.host, subject, time, how, tuple(evidence), back, reason, uncaught, seen_by_master=True)


def _orphaned(view: View, log: Log) -> Iterator[Death]:
    for time in log[exits.MASTER_GONE].between(view.since).times:
        back = (view.beside(log, "master") or log)[STARTING_UP].next_time(time - 1)
        evidence = line_at(log, log[exits.MASTER_GONE], time)
        yield Death(log.host, "master", time, VANISHED, tuple(evidence), back)


def _own_account(view: View, log: Log) -> Iterator[Death]:
    endings = log.events(exits.FATAL_ERROR, exits.STACK_DUMP, EXITING, start=view.since)
    endings.merge(last_words(view, log, exits.DESCRIPTOR_PANIC))
    for stamped, _, row in endings.rows():
        if row.get("status") in ("0", "99"):
            continue
        # A stack dump has no header, so it bears the time of the line above; its own text knows better.
        epoch = int(row.get("epoch") or 0)
        time = epoch if stamped <= epoch <= (log[LINE].next_time(stamped) or stamped + STREAK_GAP) else stamped
        master = view.beside(log, "master")
        if log.daemon != "master" and master and master.covers(time, time + SAME_MOMENT):
            continue  # the master knows better: a forked worker writes such lines too
        how = f"exited with status {row['status']}" if row.get("status") else "stopped on a fatal error"
        back = log[STARTING_UP].next_time(time) or log[LINE].next_time(time + SAME_MOMENT)
        evidence = line_at(log, endings, stamped)
        how = "left a stack dump" if epoch else how
        yield Death(log.host, log.subject, time, how, tuple(evidence), back, row.get("message", ""))
    for time in dict.fromkeys(log[STARTING_UP].between(view.since).times):
        if _unannounced(view, log, time):
            died = max(log[LINE].last_time(time - ROUNDING) or time, time - UNSEEN_END)
            evidence = line_at(log, log[STARTING_UP], time)
            yield Death(log.host, log.subject, died, VANISHED, tuple(evidence), time)


def _unannounced(view: View, log: Log, banner: int) -> bool:
    """Whether the process before this banner ended without anyone logging it."""
    previous = log[STARTING_UP].last_time(banner - 1)
    start = previous or max(banner - LONGEST_BACKOFF, log.first or 0)
    if not log.covers(start, banner) or (
        not previous and log[LINE].count(start, banner - BANNER_SECONDS) < BANNER_LINES
    ):
        return False
    endings = (EXITING, exits.MASTER_LEAVING, exits.FATAL_ERROR, exits.STACK_DUMP, exits.DESCRIPTOR_PANIC)
    if log.events(*endings, start=start, end=banner) or log[STEPPED_BACK].count(
        start - LONGEST_BACKOFF, banner + UNSEEN_END
    ):
        return False
    master = view.beside(log, "master")
    if (
        master
        and master is not log
        and master.covers(start, banner + 1)
        and master[exits.SPAWNED].count(0, banner)
        and not master[exits.SPAWNED].count(banner - SAME_DEATH, banner + 1)
    ):
        return False  # its master started nothing then
    names = master[_REAPED].between(start, banner).column("name") if master else []
    return not any(subject_of(view, log.host, name) == log.subject for name in set(names))


def _near(one: int | None, other: int | None) -> bool:
    return one is not None and other is not None and abs(one - other) <= SAME_DEATH


def _same(one: Death, other: Death) -> bool:
    return abs(one.time - other.time) <= ROUNDING or (one.back == other.back and _near(one.time, other.time))


def _follows(earlier: Death, later: Death) -> bool:
    if earlier.back is None or earlier.back > later.time:
        return later.time - earlier.time <= LONGEST_BACKOFF
    return later.time - earlier.back <= (STREAK_GAP if earlier.how == later.how else SAME_DEATH)


def _end(view: View, run: list[Death]) -> int | None:
    last, through = run[-1], read_through(view, run[-1].host)
    if last.back is None:
        return _given_up(view, last, through)
    uptimes = [later.time - (earlier.back or later.time) for earlier, later in pairwise(run)]
    return last.back if through - last.back >= patience(uptimes, STREAK_GAP) else None


def _given_up(view: View, last: Death, through: int) -> int | None:
    """A daemon that is still down is a fault for as long as its master wants it to run, however long that waits."""
    master = next(iter(view.logs("master", host=last.host)), None)
    if master is None or not last.seen_by_master:
        return last.time + LONGEST_BACKOFF if through > last.time + LONGEST_BACKOFF else None
    commands = master[exits.ADMIN_COMMAND].between(last.time)
    orders = commands.where("name", lambda name: subject_of(view, last.host, name) in ("", last.subject))
    orders.merge(master.events(exits.MASTER_LEAVING, STARTING_UP, start=last.time + 1))
    return orders.times[0] if orders else None
