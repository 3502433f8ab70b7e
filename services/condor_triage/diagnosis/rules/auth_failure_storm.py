"""Clients or daemons that are turned away again and again."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from shlex import quote

from condor_triage.diagnosis.causes import ALL_NODES, COLLECTOR, Component, Layer
from condor_triage.diagnosis.evidence import duration, lines, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import members
from condor_triage.diagnosis.joins.alike import as_one, gather
from condor_triage.diagnosis.joins.excerpts import is_excerpt_of
from condor_triage.diagnosis.joins.parts import credentials_of, updates_of
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.exits import SERVICES
from condor_triage.diagnosis.signatures.wordings import alike
from condor_triage.diagnosis.spans import storms
from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.signature import Signature
from condor_triage.messages.log_batch import LINE

KIND = "auth_failure_storm"
TURNED_AWAY, REFUSED = "auth_turned_away", "auth_refused"
LASTING = 20
"""One command can be refused many times over within moments, such as condor_rm of a list of jobs."""
FIRST_ROWS = 100
"""In a storm these mostly show that it has several peers."""
TIMES_EACH = 2
"""Strangers that try fewer times than this on average are a scan."""
ON_THE_SERVER = (
    "the signing key in SEC_PASSWORD_DIRECTORY, the host certificate's expiry, TRUST_DOMAIN, the map file, "
    "SEC_DEFAULT_AUTHENTICATION_METHODS and the ALLOW lists"
)
SAME_LOGIN = 5
"""How far apart we and the daemon stamp one refusal."""
MOSTLY = 0.7
NOBODY = ("unauthenticated", "unmapped", "anonymous")
_PEER = r"<?(?P<peer>\[[\da-fA-F:]{2,45}\]|[\d.]{7,15}|[\da-fA-F:]{2,45})"
SIGNS = alike(
    Signature(
        TURNED_AWAY,
        "PERMISSION DENIED to ",
        "PERMISSION DENIED to carol@example.org from host 192.0.2.9 for command 1112 (QMGMT_WRITE_CMD), access level "
        "WRITE: reason: WRITE authorization policy contains no matching ALLOW entry for this request",
        rf"PERMISSION DENIED to (?P<user>.{{1,200}}?) from host {_PEER}(?:.{{0,200}}access level (?P<level>\w+))?",
    ),
    Signature(
        TURNED_AWAY,
        "DaemonCore: PERMISSION DENIED for ",
        "DaemonCore: PERMISSION DENIED for 1112 (QMGMT_WRITE_CMD) via TCP from host <192.0.2.9:4001> (access level "
        "WRITE)",
        rf"DaemonCore: PERMISSION DENIED for .{{0,200}}? from host {_PEER}.{{0,200}}?access level (?P<level>\w+)",
    ),
    Signature(
        TURNED_AWAY,
        "DaemonCore: PERMISSION DENIED to ",
        "DaemonCore: PERMISSION DENIED to host <192.0.2.9:4001> for command 0 (UPDATE_STARTD_AD)",
        rf"DaemonCore: PERMISSION DENIED to host {_PEER}\S{{0,20}} for command ",
    ),
    Signature(
        TURNED_AWAY,
        "DC_AUTHENTICATE: required authentication of ",
        "DC_AUTHENTICATE: required authentication of 192.0.2.9 failed: AUTHENTICATE:1003:Failed to authenticate with "
        "any method|AUTHENTICATE:1004:Failed to authenticate using IDTOKENS",
        # A failed handshake is a client that hung up, as they do when the daemon is slow.
        rf"DC_AUTHENTICATE: required authentication of {_PEER}\S{{0,200}} failed: (?!AUTHENTICATE:1002:[^|]{{0,60}}$)",
    ),
    Signature(
        TURNED_AWAY,
        "DC_AUTHENTICATE: authentication of ",
        "DC_AUTHENTICATE: authentication of <192.0.2.9:4001> did not result in a valid mapped user name, which is "
        "required for this command (1112 QMGMT_WRITE_CMD), so aborting.",
        rf"DC_AUTHENTICATE: authentication of {_PEER}.{{0,200}}? (?:did not result in|was successful but)",
    ),
    Signature(
        TURNED_AWAY,
        "DC_AUTHENTICATE: authenticate failed: ",
        "DC_AUTHENTICATE: authenticate failed: AUTHENTICATE:1003:Failed to authenticate with any method",
        r"DC_AUTHENTICATE: authenticate failed: (?!AUTHENTICATE:1002:[^|]{0,60}$)",
    ),
    Signature(
        REFUSED,
        "SECMAN: required authentication with ",
        "SECMAN: required authentication with collector cm.example.org failed, so aborting command UPDATE_STARTD_AD.",
        r"SECMAN: required authentication with (?P<peer>[^?]{1,200}?)(?:\?\S{0,500}.{0,100}?)? failed",
    ),
    Signature(
        REFUSED,
        'SECMAN: FAILED: Received "DENIED"',
        'SECMAN: FAILED: Received "DENIED" from server for user condor@example.org using method IDTOKENS.',
        r'Received "DENIED" from server(?: for user (?P<user>\S{1,200}))?',
    ),
    routine=True,
)
UNUSABLE_FILE = Signature(
    "credential_file_unusable",
    "ERROR: read_secure_file(",
    "ERROR: read_secure_file(/etc/condor/tokens.d/pool): file must be owned by uid 0, was uid 990",
    r"ERROR: read_secure_file\((?P<path>[^)]{1,300})\): file must "
    r"(?:be owned by uid (?P<owner>\d{1,10})|not be readable by others)",
    SERVICES,  # shadows and starters read files that users name
    routine=True,
)


@dataclass
class Storm:
    log: Log
    span: Span[Series]
    as_server: bool

    @cached_property
    def peers(self) -> Counter[str]:
        return self.span.events.tally("peer")

    @cached_property
    def worst_peers(self) -> list[str]:
        return worst(self.peers)

    @cached_property
    def identities(self) -> list[str]:
        """Of those who got as far as having one, the worst first."""
        return list(filter(_is_somebody, worst(self.span.events.tally("user"))))

    @property
    def users(self) -> list[str]:
        return list(dict.fromkeys(map(user_name, self.identities)))


def find(view: View) -> Iterator[Finding]:
    fewest = min(view.thresholds["count"], view.thresholds["hourly_count"])
    logs = [
        (log, name)
        for log in view.logs()
        for name in (TURNED_AWAY, REFUSED)
        if log[name].count(view.since, log.through) >= fewest
    ]
    hosts = members.hosts_by_ip(view) if logs else {}
    found = [storm for log, name in logs for storm in _storms(view, log, name, hosts)]
    found.sort(key=lambda storm: (not storm.as_server, storm.span.started, storm.log.host, storm.log.name))
    for group in gather(found, lambda first, other: _same_refusals(first, other, hosts)):
        findings = [_turned_away(view, storm, hosts) if storm.as_server else _refused(storm) for storm in group]
        finding = as_one(findings)
        finding.advice = next((each for each in findings if "path" in each.culprits), finding).advice
        finding.breaks += [Component(storm.log.host, "identity:") for storm in group]  # what an expiry foresees
        refused_nodes = {storm.log.host for storm in group if not storm.as_server and storm.log.daemon == "startd"}
        if members.are_many_nodes(view, len(refused_nodes)):
            finding.breaks += [ALL_NODES, COLLECTOR]
        yield finding


def _same_refusals(first: Storm, other: Storm, hosts: dict[str, str]) -> bool:
    """One client at two daemons of a host, both ends of one connection, or two clients of one server."""
    if any(
        one.span.ended and one.span.ended + AD_DELAY < another.span.started
        for one, another in ((first, other), (other, first))
    ):
        return False
    same_peer, same_place = first.worst_peers[:1] == other.worst_peers[:1], first.log.host == other.log.host
    if other.as_server:
        return same_place and same_peer
    if not first.as_server:
        return same_place or same_peer
    own = {ip for ip, host in hosts.items() if same_host(host, other.log.host)}
    to_it = all(first.log.daemon in server or "<" in server for server in other.worst_peers[:1])
    return to_it and (not own or not first.worst_peers or not own.isdisjoint(first.peers))


def _without_our_own(view: View, events: Series) -> Series:
    """A client that fails when our own polls do, and hardly ever else, is us."""
    ours = {time + shift for time, _ in view.timeline.own_denials for shift in range(-SAME_LOGIN, SAME_LOGIN + 1)}
    if not ours:
        return events
    clients = list(zip(events.column("peer"), events.column("user"), strict=True))
    tries = Counter(clients)
    with_us = Counter(client for client, time in zip(clients, events.times, strict=True) if time in ours)
    return _of_clients(events, {client for client in tries if with_us[client] < MOSTLY * tries[client]})


def _storms(view: View, log: Log, name: str, hosts: dict[str, str]) -> list[Storm]:
    events, limits = _without_our_own(view, log[name].between(view.since)), view.thresholds
    peers = events.column("peer")
    several = any(len(set(some)) > limits["few_peers"] for some in (peers[:FIRST_ROWS], peers))
    if is_excerpt_of(view, log, events):
        count = max(limits["hourly_count"], limits["count"] / 2)
        spans = spans_at_rate(events, count=count, within=storms.HOUR, through=log.through)
        lasting = [span for span in spans if several or span.last_seen - span.started >= LASTING]
        return [Storm(log, span, name == TURNED_AWAY) for span in lasting]

    def above(events: Series, activity: float = 0) -> list[Storm]:
        bar = storms.Bar.of(limits, log.usual_per_hour(name, view.since), activity)
        return [Storm(log, span, name == TURNED_AWAY) for span in storms.storms(events, bar, log.through, LASTING)]

    # A large pool always turns away a few of its many peers. Few peers cannot be such a background.
    if not several and log.daemon != "shadow":
        return above(events)
    since = max(view.since, log.first or 0)
    activity = log[LINE].count(since, log.through) * storms.HOUR / max(log.through - since, storms.BURST)
    found = [storm for storm in above(events, activity) if storm.peers.total() >= TIMES_EACH * len(storm.peers)]
    return found or above(_of_insistent_members(view, events, hosts))


def _of_insistent_members(view: View, events: Series, hosts: dict[str, str]) -> Series:
    """However busy the log, the pool's own machines and users are no background if they fail time after time."""
    clients = Counter(zip(events.column("peer"), events.column("user"), strict=True))
    known = {
        (peer, user)
        for (peer, user), tries in clients.items()
        if tries >= view.thresholds["hourly_count"] and (peer in hosts or _is_somebody(user))
    }
    return _of_clients(events, known)


def _of_clients(events: Series, clients: set[tuple[str, str]]) -> Series:
    rows = zip(events.column("peer"), events.column("user"), strict=True)
    return events.pick([row for row, client in enumerate(rows) if client in clients] if clients else [])


def _finding(storm: Storm, what: str) -> Finding:
    log, span = storm.log, storm.span
    often = f"{plural(span.events.total(), 'time')} in {duration(span.last_seen - span.started)}"
    return Finding(
        kind=KIND,
        host=log.host,
        subject=log.subject,
        **span.times,
        started_within=AD_DELAY,
        severity="warning",
        confidence="high",
        summary=f"The {log.subject} on {log.host} {what} {often}",
        layer=Layer.LOAD,
        needs=[credentials_of(log.host)],
        culprits={"user": storm.users, "peer": storm.worst_peers, "daemon": [log.subject]},
        evidence=lines(log, span.events, 3),
    )


def _turned_away(view: View, storm: Storm, hosts: dict[str, str]) -> Finding:
    log, peers, by_level = storm.log, storm.peers, storm.span.events.tally("level")
    levels = worst(by_level)
    who = plural(len(peers), "host") if len(peers) > 1 else " at ".join([*storm.users[:1], *storm.worst_peers])
    finding = _finding(storm, f"turned away {who or 'clients'}")
    finding.summary += (
        f": they lack {levels[0]} access." if levels else ": they cannot authenticate or are not authorized."
    )
    if len(peers) >= view.thresholds["peers_for_critical"]:
        finding.severity = "critical"
    if levels:
        identity = [*storm.identities, *storm.worst_peers, "they"][0]
        finding.advice = [
            f"If {identity} should have access, mend ALLOW_{levels[0]} or DENY_{levels[0]} on {log.host} "
            f"(`condor_config_val -dump _{levels[0]}` shows both), then run `condor_reconfig`. If not, have the "
            "retries stopped or block them."
        ]
    elif len(peers) > 1:
        finding.advice = [f"Since several fail at once, check what changed on {log.host}: {ON_THE_SERVER}."]
    elif storm.worst_peers:
        finding.advice = [
            f"On {storm.worst_peers[0]}, check the client's token (`condor_token_list`), certificate and clock. If it "
            "is a stranger, block it at the firewall."
        ]
    if log.daemon == "collector":
        asking_more = storm.span.events.where("level", "READ".__ne__).column("peer") if "READ" in by_level else peers
        kept_out = set(asking_more)
        finding.breaks = [part for ip in sorted(kept_out & hosts.keys()) for part in _cut_off(hosts[ip])]
        # Where the members are known, strangers do not count.
        if members.are_many_nodes(view, len(kept_out & hosts.keys() if view.ads("DaemonMaster") else kept_out)):
            finding.severity = "critical" if kept_out & hosts.keys() else finding.severity
            finding.breaks += [ALL_NODES, COLLECTOR]
    return finding


def _cut_off(host: str) -> list[Component]:
    return [updates_of(host), Component(host, "startd"), Component(host, "negotiator")]


def _refused(storm: Storm) -> Finding:
    log, span, server = storm.log, storm.span, [*storm.worst_peers, "another daemon"][0]
    finding = _finding(storm, f"was refused by {server}")
    if server.startswith(("collector", "another")):
        finding.breaks = [updates_of(log.host), *([] if log.daemon == "master" else [Component(log.host, log.subject)])]
        finding.breaks += [COLLECTOR] if log.daemon == "negotiator" else []
    unusable = log[UNUSABLE_FILE].between(span.started - AD_DELAY, span.last_seen)
    if not unusable:
        finding.summary, finding.confidence = f"{finding.summary}.", "medium"
        return finding
    path, owner = (unusable.fields[name][-1] for name in ("path", "owner"))
    fault, mend = ("has the wrong owner", f"chown {owner}") if owner else ("can be read by others", "chmod 600")
    finding.summary += f": it cannot use {path}, which {fault}."
    finding.culprits = {"path": [path], "daemon": [log.subject]}
    finding.evidence[:0] = lines(log, unusable)
    finding.advice = [f"On {log.host}, run `{mend} {quote(path)}`, then `condor_reconfig`."]
    return finding


def _is_somebody(identity: str) -> bool:
    return bool(identity) and not any(word in identity.lower() for word in NOBODY)


def blind_spots(view: View) -> dict[str, str]:
    return (
        {} if view.logs() else {KIND: "Needs the log of the daemon that refuses, or of its client: no ad counts this."}
    )


RUNBOOK = Runbook(
    kind=KIND,
    title="Clients are turned away",
    meaning="A daemon refuses the same clients again and again, because they cannot authenticate or are not "
    "authorized. Users cannot submit, or nodes cannot join the pool.",
    signs="`PERMISSION DENIED` or failed `DC_AUTHENTICATE` in the server's log, or `SECMAN` failures in a client's: 15 "
    "in five minutes or 8 across an hour, and well above the usual rate. Where many peers fail, they must also repeat "
    "and be a share of the log's lines.",
    look_alikes="One denied command, a port scan, our own polls, and handshakes that clients abandon are not "
    "counted. One peer means its credential or mapping; many at once mean the server's key, certificate or policy.",
    advice=(
        Advice(
            "From the client, `condor_ping -verbose -name HOST -type DAEMON LEVEL` shows method, identity and verdict."
        ),
        Advice("If one client cannot authenticate, check its token (`condor_token_list`), certificate and clock."),
        Advice(f"If many cannot, check what changed on the server: {ON_THE_SERVER}."),
        Advice(
            "If the client is a stranger, block it at the firewall; if it is a script that retries, tell its owner."
        ),
    ),
    do_not="Do not open ALLOW_* to everyone or turn authentication off: anyone could then run jobs as others.",
    checked="23.9.6 daemons; wordings from the source of 7.2 to 25.14",
    charts=(EventChart("Clients turned away", TURNED_AWAY), EventChart("Refused by other daemons", REFUSED)),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=SIGNS,
    attributes={"DaemonMaster": ("MyAddress",)},
    consults=(UNUSABLE_FILE, *members.SIGNATURES),
    thresholds={**storms.thresholds(count=15, share=0.02), "few_peers": 5, "peers_for_critical": 10},
    lookback=storms.HOUR,
    blind_spots=blind_spots,
)
