"""When daemons started, and when and at whose order they were stopped. For other ends, see `deaths`."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from condor_triage.diagnosis.evidence import line_at, lines
from condor_triage.diagnosis.joins.listings import withdrawals
from condor_triage.diagnosis.signatures import exits
from condor_triage.diagnosis.signatures.daemons import EXITING, JUMP, STARTING_UP, VERSION
from condor_triage.diagnosis.timeline.lives import HostLives, Order, Start, Stop
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.diagnosis.view import View, same_host

SIGNATURES = (*exits.OF_LIVES, exits.AD_WITHDRAWN, exits.AD_LISTED)
"""What a rule must list under `consults` to use this module or `deaths`."""
ORDERLY = ("exited with status 0", "exited with status 99")
SAME_MOMENT = 5
"""How far apart a master and its child log one start or stop."""
SAME_OUTAGE = 120
"""How long after a daemon stops others may first miss it."""
REBOOT = 600
"""How long a host that was shut down may take to come back."""


def starts(view: View, host: str | None = None) -> list[Start]:
    """All that are known, also from before `view.since`, by host and in time order."""
    found = []
    for name in hosts(view, host):
        table = table_of(view, name)
        if table.starts is None:
            table.starts = _starts(view, name)
        found += table.starts
    return found


def stops(view: View, host: str | None = None, daemon: str | None = None) -> list[Stop]:
    """All that are known, also from before `view.since`, by host and in time order."""
    found = []
    for name in hosts(view, host):
        table = table_of(view, name)
        if table.stops is None:
            table.stops = _stops(view, name)
        found += table.stops
    if daemon in (None, "schedd") and (host is None or not _is_read(view, host)):
        found += withdrawals(view, lambda name: (host is None or same_host(name, host)) and not _is_read(view, name))
    return [stop for stop in found if daemon in (None, stop.daemon)]


def _is_read(view: View, host: str) -> bool:
    return any(view.logs("master", "schedd", host=name) for name in hosts(view, host))


def stopped_at(view: View, host: str | None, daemon: str, time: int, after: int = 0) -> Stop | None:
    """The order under which a daemon was stopping or down at a time, or had been until `after` seconds before."""
    return next(
        (stop for stop in stops(view, host, daemon) if stop.asked <= time <= (stop.back or END_OF_TIME) + after), None
    )


def still_stopped(view: View) -> list[Stop]:
    """The daemons that were told to stop and have not been started since."""
    return [stop for stop in stops(view) if stop.back is None]


def grace_after_order(view: View, daemon: str, time: int, grace: int) -> int:
    """How long the absence of a daemon from `time` on is excused because it was told to stop then; 0 if it was not."""
    excuses = [0]
    for stop in stops(view, daemon=daemon):
        if stop.asked - SAME_MOMENT <= time <= (stop.exited or stop.asked) + SAME_OUTAGE:
            whole_host = any(
                stop.asked - REBOOT <= other.asked <= time + REBOOT for other in stops(view, stop.host, "master")
            )
            excuses.append(max(grace, REBOOT) if whole_host else grace)
    return max(excuses)


def hosts(view: View, host: str | None) -> list[str]:
    """The names under which logs know a host, or all hosts."""
    known = view.timeline.logs_by_host
    if host in known:
        return [host]
    return sorted(name for name in known if host is None or same_host(name, host))


def table_of(view: View, host: str) -> HostLives:
    return view.timeline.lives.of(host, view.timeline.logs_by_host[host])


def subject_of(view: View, host: str, name: str) -> str:
    """From the master's name for a daemon, or from its program."""
    name = name.lower().removeprefix("condor_").removesuffix(".exe")
    services = view.logs(*exits.SERVICES, host=host)  # a failure note and a schedd's shadows bear its name too
    return next((log.subject for log in services if name and log.instance.lower() == name), name)


def writer_of(view: View, log: Log) -> str:
    """Its subject. A failure note is named after the daemon that left it."""
    return subject_of(view, log.host, log.instance) if log.daemon == "failure_note" else log.subject


def _starts(view: View, host: str) -> list[Start]:
    spawned: dict[str, list[int]] = defaultdict(list)
    logs = {log.subject: log for log in view.logs(*exits.SERVICES, host=host)}
    for master in view.logs("master", host=host):
        for time, _, row in master[exits.SPAWNED].rows():
            spawned[subject_of(view, host, row["program"])].append(time)
    found = []
    for subject in {*spawned, *logs}:
        versions = dict.fromkeys(forks := spawned[subject], "")
        for time, version in _banners(logs[subject]) if subject in logs else ():
            before = forks[: bisect_right(forks, time)][-1:]
            same = before and time - before[0] <= SAME_OUTAGE and not versions[before[0]]
            versions[before[0] if same else time] = version
        earlier = ""
        for time, version in sorted(versions.items()):
            found.append(Start(host, subject, time, version, earlier))
            earlier = version or earlier
    return sorted(found, key=lambda start: (start.time, start.subject))


def _banners(log: Log) -> list[tuple[int, str]]:
    """Only the line with the version is kept for long."""
    versions = dict(zip(log[VERSION].times, log[VERSION].column("value"), strict=True))
    return sorted({**{time: "" for time in log[STARTING_UP].times if time + 1 not in versions}, **versions}.items())


class _Sign(NamedTuple):
    """A line that shows an ordered stop."""

    time: int
    subject: str
    log: Log
    events: Series
    is_exit: bool = False
    by_policy: bool = False


def _signs(view: View, log: Log) -> Iterator[_Sign]:
    for time, _, row in log[exits.STOP_ORDERED].rows():
        if not log[exits.FATAL_ERROR].count(time - 1, time):  # a master that dies takes its children along
            yield _Sign(time, subject_of(view, log.host, row["name"]), log, log[exits.STOP_ORDERED])
    for time, _, row in log[exits.REAPED[0]].rows():
        if row["how"] in ORDERLY:
            subject = subject_of(view, log.host, row["name"])
            yield _Sign(time, subject, log, log[exits.REAPED[0]], True, row["how"].endswith("99"))
    own = [_Sign(time, log.subject, log, log[exits.TOLD_TO_STOP[0]]) for time in log[exits.TOLD_TO_STOP[0]].times]
    own += [_Sign(time, log.subject, log, log[exits.MASTER_LEAVING], True) for time in log[exits.MASTER_LEAVING].times]
    own += [
        _Sign(time, log.subject, log, log[EXITING], True, row["status"] == "99")
        for time, _, row in log[EXITING].rows()
        if row["status"] in ("0", "99")
    ]
    yield from (sign for sign in own if not log[exits.MASTER_GONE].count(sign.time - SAME_OUTAGE, sign.time))


def _stops(view: View, host: str) -> list[Stop]:
    signs: dict[str, list[_Sign]] = defaultdict(list)
    for sign in chain.from_iterable(_signs(view, log) for log in view.logs(*exits.SERVICES, host=host)):
        signs[sign.subject].append(sign)
    found = []
    for subject, own in signs.items():
        own.sort(key=lambda sign: (sign.time, sign.is_exit, sign.log.name))
        lives = [start for start in starts(view, host) if start.subject == subject]
        started, times = [start.time for start in lives], [sign.time for sign in own]
        index = 0
        while index < len(own):
            following = bisect_left(started, times[index])
            back = lives[following] if following < len(lives) else None
            after = bisect_right(times, back.time) if back else len(own)
            found.append(_stop(view, own[index:after], started[following - 1] if following else 0, back))
            index = after
    return sorted(found, key=lambda stop: (stop.asked, stop.subject))


def _stop(view: View, signs: list[_Sign], started: int, back: Start | None) -> Stop:
    first, master = signs[0], view.beside(signs[0].log, "master")
    order, told = _order(view, master, first, started) if master else (None, Series())
    if back and back.earlier_version and back.version not in ("", back.earlier_version):
        order = "upgrade"
    elif order is None and any(sign.by_policy for sign in signs):
        order = "policy"
    elif order is None and master and back and not master[exits.STOP_ORDERED].count(first.time, first.time):
        order = "condor_restart"  # of one daemon, which gets the command itself
    evidence = [*lines(master or first.log, told), *line_at(first.log, first.events, first.time)]
    exited = next((sign.time for sign in signs if sign.is_exit), None)
    return Stop(
        first.log.host,
        first.subject,
        first.time,
        exited,
        back.time if back else None,
        order or "unknown",
        tuple(evidence),
    )


def _order(view: View, master: Log, first: _Sign, started: int) -> tuple[Order | None, Series]:
    """The last thing that the master was told, within this life of the daemon, which stops it."""
    since = min(started + 1, first.time)

    def concerns(name: str) -> bool:
        return subject_of(view, master.host, name) in ("", "master", first.subject)

    commands = master[exits.ADMIN_COMMAND].between(since, first.time).where("name", concerns)
    told: list[tuple[Order, Series]] = [
        ("clock_jump", master[JUMP].between(since, first.time)),
        ("upgrade", master[exits.NEW_BINARY].between(since, first.time).where("program", concerns)),
        ("condor_restart", commands.where("command", lambda command: "RESTART" in command)),
        ("condor_off", commands.where("command", lambda command: "OFF" in command)),
        ("shutdown", master[exits.TOLD_TO_STOP[0]].between(since, first.time + SAME_MOMENT)),
    ]
    order, events = max(told, key=lambda item: item[1].times[-1:])
    return (order, events.between(events.times[-1])) if events else (None, events)
