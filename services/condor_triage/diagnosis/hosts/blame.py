"""Decides whether a setting explains a harm: one that was changed just before, or in which a node differs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from condor_triage.condor_config.macros import users_of, words
from condor_triage.diagnosis.causes import Layer
from condor_triage.diagnosis.explaining import Roles
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.hosts.changes import readings_of
from condor_triage.diagnosis.hosts.history import HostHistory
from condor_triage.diagnosis.hosts.suspects import BY_THE_SYSTEM, SUSPECTS, Edit, Suspect, hits_everyone, hold_code
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.user_text import daemons_part
from condor_triage.messages.host_report import Change

HARM_WITHIN = 1800
"""Of a change taking effect. A schedd goes on using its claims for 20 minutes."""
NAMED_WITHIN = 86400
"""Where HTCondor names the setting, the harm may have waited for the first job or restart to meet it."""
WIDEST_WINDOW = 2 * 3600
"""A change that is dated more loosely than this is not "just before" anything."""
FEWEST_PEERS = 2
PEERS_AGREE = 0.75
MAX_NODES = 20
"""Of the hosts that one push reached, those that are looked at closely. The others are taken to be like them."""
MAX_PEERS = 500
OF_EACH_NODE = {"LOCAL_DIR", "NETWORK_INTERFACE", "NETWORK_HOSTNAME", "MEMORY", "DISK", "NUM_CPUS"}
"""Nodes differ in these as a matter of course."""
ABOUT_JOBS = (Layer.JOB_NEEDS, Layer.JOBS, Layer.WORKFLOWS)
POOL_WIDE = ("collector", "negotiator")
IDLE = {"never_matches", "refused_by_nodes", "waiting_turn", "limited", "not_offered"}
_DISTINCTIVE = re.compile(r'"([^"]{5,200})"|(?<![\w$)])(/[\w.-]+/[\w./-]+)')
_ATTRIBUTE = re.compile(r"(?:TARGET|MY)\.(\w{5,80})", re.IGNORECASE)


class Tie(IntEnum):
    """What ties a setting to a harm, the weakest first."""

    GOVERNS = 1
    QUOTED = 2
    """The evidence holds a part of its new value."""
    NAMED = 3


@dataclass(frozen=True)
class Blame:
    host: str
    daemon: str
    edit: Edit
    file: str
    tie: Tie
    change: Change | None = None
    at: int | None = None
    """When it took effect, if that is known."""
    also_on: tuple[str, ...] = ()
    peers: int = 0
    """For a node that differs: how many have `edit.old`."""


def blames(view: View, harm: Finding) -> list[Blame]:
    """The strongest first."""
    if harm.layer in (Layer.FORECAST, Layer.CONFIGURATION) or not view.timeline.hosts.by_name:
        return []
    found = _widespread(view, harm, [blame for blame in _changed(view, harm) if _queue_agrees(view, blame, harm)])
    found = found or list(_odd_nodes(view, harm)) or list(_refused_values(view, harm))
    # Whoever writes `false` means it, and where that is no more than a note there is nothing to blame.
    found = [blame for blame in found if harm.severity != "info" or (blame.edit.new or "").lower() != "false"]
    return sorted(found, key=lambda blame: (-blame.tie, -(blame.at or 0), blame.edit.name, blame.host))


def _changed(view: View, harm: Finding) -> Iterator[Blame]:
    pushes: dict[Edit, list[Change]] = defaultdict(list)
    for host in view.timeline.hosts.by_name.values():
        in_force = {
            change.setting: change
            for change in host.changes
            if change.at >= harm.started - NAMED_WITHIN and (change.earliest or change.at) <= harm.detected
        }
        for change in in_force.values():
            if change.setting:
                pushes[Edit(change.setting, change.old, change.new)].append(change)
    if not pushes:
        return
    first = {
        host.name
        for name in (harm.host, *_servers(view), *_nodes(harm)[:MAX_NODES])
        for host in view.timeline.hosts.named(name)
    }
    for edit, changes in pushes.items():
        changes.sort(key=lambda change: (change.host not in first, change.host))
        found = [blame for change in changes[:MAX_NODES] if (blame := _blame(view, change, edit, harm))]
        if found and found[-1].daemon == "startd" and len(_nodes(harm)) not in range(1, MAX_NODES):
            found[-1] = replace(found[-1], also_on=tuple(change.host for change in changes[MAX_NODES:]))
        yield from found


def _blame(view: View, change: Change, edit: Edit, harm: Finding) -> Blame | None:
    host = view.timeline.hosts.by_name[change.host]
    if tied := _tie(view, host, view.timeline.hosts.values(host), edit, change.used_by, harm):
        tie, daemon = tied
        fits, at = _timing(view, change, harm, tie)
        return Blame(host.name, daemon, edit, change.file, tie, change, at) if fits else None
    return None


def _timing(view: View, change: Change, harm: Finding, tie: Tie) -> tuple[bool, int | None]:
    """Whether the harm followed the change, and when that took effect."""
    reach = (HARM_WITHIN if tie is Tie.GOVERNS else NAMED_WITHIN) + harm.noticed_after
    latest = min(harm.started + harm.started_within, harm.detected)
    readings = readings_of(view, change)
    if before := [time for time in readings if harm.started - reach <= time <= latest]:
        return True, before[-1]
    # Shadows and starters read their settings at each start, and most nodes' logs are not read.
    if change.earliest is None:
        return harm.started - reach <= change.at <= latest, change.at
    undated = not any(time <= change.at for time in readings)
    narrow = tie is not Tie.GOVERNS or change.at - change.earliest <= WIDEST_WINDOW
    return undated and narrow and change.earliest <= latest and harm.started - reach <= change.at, None


def _tie(
    view: View, host: HostHistory, values: dict[str, str], edit: Edit, users: list[str], harm: Finding
) -> tuple[Tie, str] | None:
    """With the daemon that obeys the setting."""
    own = re.split("[@:/]", (harm.culprits.get("daemon") or [harm.subject])[0])[0]
    on_node = any(same_host(host.name, node) for node in _nodes(harm))
    here = on_node or same_host(host.name, harm.host)
    lines = [item.text for item in harm.evidence if item.type != "measurement"]
    if harm.layer in ABOUT_JOBS:  # any one line may be a user's, and so may the commonest reason if it is one user's
        said = harm.summary if hits_everyone(edit, harm) or hold_code(harm) == BY_THE_SYSTEM else ""
    else:
        said = " ".join([harm.summary, *lines])
    # Of a wording that no rule knows, any quotation may be a user's.
    naming = " ".join(map(daemons_part, lines)) if harm.kind == "unexplained_errors" else said
    covering = [suspect for suspect in SUSPECTS if suspect.covers(edit.name)]
    harmless = covering and not any(suspect.harmful(edit, harm) for suspect in covering)
    tie = Tie.GOVERNS
    if not harmless:
        tie = Tie.NAMED if _is_named(edit.name, naming) else Tie.QUOTED if _is_quoted(edit, said) else tie
    for name in (edit.name, *users):
        for suspect in SUSPECTS:
            if harm.kind in suspect.harms and suspect.covers(name) and _obeys(view, host, values, suspect, harm):
                indirect = name != edit.name and suspect.harmful(Edit(name, None, values.get(name)), harm)
                if indirect or (name == edit.name and suspect.harmful(edit, harm)):
                    return tie, suspect.daemon or own
    # What a job's failure says may come from the node that ran it.
    relayed = tie is Tie.NAMED and harm.layer is Layer.JOBS and _runs(view, host, values, "startd")
    if tie is not Tie.GOVERNS and (here or relayed):
        return tie, own if same_host(host.name, harm.host) else "startd"
    return None


def _is_named(name: str, said: str) -> bool:
    """A name like START or SCHEDD is also a word of any log."""
    plain = re.escape(name.rpartition(".")[2])
    return bool(
        re.search(rf"\b{plain}\b" if "_" in name else rf"\b{plain} (?:expression|=)|(?:for|parse) {plain}\b", said)
    )


def _is_quoted(edit: Edit, said: str) -> bool:
    new, old = edit.new or "", edit.old or ""
    parts = [text or path for text, path in _DISTINCTIVE.findall(new)] + _ATTRIBUTE.findall(new)
    return any(
        part not in old and re.search(rf"(?<![\w/]){re.escape(part)}(?![\w/])", said)
        for part in parts
        if not part.startswith("Request")
    )


def _obeys(view: View, host: HostHistory, values: dict[str, str], suspect: Suspect, harm: Finding) -> bool:
    """Whether the host runs the daemon that matters. One file is often pushed to hosts that it does not concern."""
    here = same_host(host.name, harm.host)
    if suspect.daemon == "startd":
        nodes = _nodes(harm)
        return _runs(view, host, values, "startd") and (not nodes or any(same_host(host.name, node) for node in nodes))
    if suspect.daemon in POOL_WIDE or (suspect.daemon == "schedd" and not harm.host):
        return _runs(view, host, values, suspect.daemon)
    return here or suspect.daemon == "master"


def _runs(view: View, host: HostHistory, values: dict[str, str], daemon: str) -> bool:
    if daemon.upper() in words(values.get("DAEMON_LIST")):
        return True
    listed = daemon == "startd" and host.name in view.timeline.nodes.present
    return listed or any(same_host(log.host, host.name) for log in view.logs(daemon))


def _nodes(harm: Finding) -> list[str]:
    return harm.culprits.get("node") or harm.affected.get("node", [])


def _servers(view: View) -> set[str]:
    return {host for hosts in Roles.of(view).serving.values() for host in hosts if host}


def _execute_nodes(view: View) -> list[HostHistory]:
    """Those whose configuration is known. A host that serves the pool may run jobs too, but is no node's peer."""
    servers = _servers(view)
    return [host for name, host in view.timeline.hosts.by_name.items() if host.configured and name not in servers]


def _queue_agrees(view: View, blame: Blame, harm: Finding) -> bool:
    """Where it is known why jobs wait, that must be in the way in which this setting would make them."""
    if harm.layer is not Layer.BACKSTOP or blame.daemon == "schedd":
        return True
    looks = [look for queue in view.timeline.queues.values() for look in queue.looks]
    verdicts = {
        verdict
        for look in looks
        if harm.started < look.at <= harm.last_seen
        for verdict, jobs in look.totals.items()
        if jobs and verdict in IDLE
    }
    if blame.daemon != "startd":
        fitting = {"waiting_turn", "limited", "not_offered"}
    elif any(name.endswith("START") for name in (blame.edit.name, *(blame.change.used_by if blame.change else ()))):
        fitting = {"refused_by_nodes"}
    else:
        fitting = {"refused_by_nodes", "never_matches"}
    return not verdicts or bool(verdicts & fitting)


def _widespread(view: View, harm: Finding, found: list[Blame]) -> list[Blame]:
    """A change on a few nodes does not explain what the whole pool suffers, nor what many other nodes do."""
    reached: Counter[Edit] = Counter()
    for blame in found:
        if blame.daemon == "startd" and blame.tie is Tie.GOVERNS:
            reached[blame.edit] += 1 + len(blame.also_on)
    if not reached:
        return found
    suffering = len(_nodes(harm)) or len(_execute_nodes(view))
    return [blame for blame in found if 2 * reached.get(blame.edit, suffering) >= suffering]


def _odd_nodes(view: View, harm: Finding) -> Iterator[Blame]:
    hosts, suffering = view.timeline.hosts, harm.culprits.get("node", [])
    odd = [host for node in suffering for host in hosts.named(node) if host.configured]
    if not odd or len(suffering) > MAX_NODES:
        return
    peers = [hosts.values(host) for host in _execute_nodes(view)[:MAX_PEERS] if all(host is not each for each in odd)]
    for host in odd if len(peers) >= FEWEST_PEERS else ():
        settings, values = hosts.settings(host), hosts.values(host)
        for name in sorted({*values, *peers[0]} - OF_EACH_NODE):
            theirs = Counter(peer.get(name) for peer in peers)
            usual, agreeing = theirs.most_common(1)[0]
            edit = Edit(name, usual, values.get(name))
            if edit.new in theirs or agreeing < PEERS_AGREE * len(peers):
                continue
            if tied := _tie(view, host, values, edit, users_of(name, values), harm):
                file = settings[name].file if name in settings else ""
                yield Blame(host.name, tied[1], edit, file, tied[0], peers=agreeing)


def _refused_values(view: View, harm: Finding) -> Iterator[Blame]:
    """A daemon that dies on a setting and names it needs no past to be believed."""
    fatal = [item.text for item in harm.evidence if item.type == "line" and 'ERROR "' in item.text]
    for host in view.timeline.hosts.named(harm.host) if fatal else ():
        for name, setting in view.timeline.hosts.settings(host).items():
            if any(_is_named(name, text) and setting.value and setting.value in text for text in fatal):
                yield Blame(host.name, harm.subject, Edit(name, None, setting.value), setting.file, Tie.NAMED)
