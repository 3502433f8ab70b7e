"""Clients or daemons that are turned away again and again."""

from collections import Counter
from collections.abc import Iterator

from condor_triage.diagnosis.evidence import duration, lines, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.blame import caused_by
from condor_triage.diagnosis.joins.excerpts import is_excerpt_of
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.wordings import alike
from condor_triage.diagnosis.spans import storms
from condor_triage.diagnosis.spans.episodes import Episode, episodes
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.log_batch import LINE

KIND = "auth_failure_storm"
TURNED_AWAY, REFUSED = "auth_turned_away", "auth_refused"
LASTING = 20
"""One command can be refused many times over within moments, such as condor_rm of a list of jobs."""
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


def find(view: View) -> Iterator[Finding]:
    for log in view.logs():
        for name in (TURNED_AWAY, REFUSED):
            if log[name].count(view.since, log.through) >= min(
                view.thresholds["count"], view.thresholds["hourly_count"]
            ):
                for storm in _storms(log, name, view):
                    yield _finding(log, name, storm, view)


def _storms(log: Log, name: str, view: View) -> list[Episode]:
    events = log[name].between(view.since)
    if is_excerpt_of(view, log, events):
        count = max(view.thresholds["hourly_count"], view.thresholds["count"] / 2)
        found = list(episodes(events, count=count, within=storms.HOUR, through=log.through))
        several = len(events.tally("peer")) > view.thresholds["few_peers"]
        return [storm for storm in found if several or storm.last_seen - storm.started >= LASTING]
    usual = log.usual_per_hour(name, view.since)
    # A large pool always turns away a few of its many peers. Few peers cannot be such a background.
    if len(set(events.column("peer"))) <= view.thresholds["few_peers"] and log.daemon != "shadow":
        return storms.storms(events, storms.Bar.of(view.thresholds, usual), log.through, LASTING)
    since = max(view.since, log.first or 0)
    activity = log[LINE].count(since, log.through) * storms.HOUR / max(log.through - since, storms.BURST)
    found = storms.storms(events, storms.Bar.of(view.thresholds, usual, activity), log.through, LASTING)
    return [storm for storm in found if storm.events.total() >= 2 * len(set(storm.events.column("peer")))]


def _finding(log: Log, name: str, storm: Episode, view: View) -> Finding:
    events = storm.events
    peers, users = events.tally("peer"), _users(events)
    count, levels = events.total(), worst(events.tally("level"))
    often = f"{plural(count, 'time')} in {duration(storm.last_seen - storm.started)}"
    if name == REFUSED:
        summary = f"The {log.subject} on {log.host} was refused by {(worst(peers) or ['another daemon'])[0]} {often}."
    else:
        who = plural(len(peers), "host") if len(peers) > 1 else " at ".join([*worst(users)[:1], *worst(peers)])
        why = f"they lack {levels[0]} access" if levels else "they cannot authenticate"
        summary = f"The {log.subject} on {log.host} turned away {who or 'clients'} {often}: {why}."
    many = len(peers) >= view.thresholds["peers_for_critical"]
    advice = (
        [f"If they should have access, add them to ALLOW_{levels[0]} or take them out of DENY_{levels[0]}."]
        if levels
        else []
    )
    return Finding(
        kind=KIND,
        host=log.host,
        subject=log.subject,
        started=storm.started,
        detected=storm.detected,
        last_seen=storm.last_seen,
        ended=storm.ended,
        severity="critical" if many else "warning",
        confidence="high" if name == TURNED_AWAY else "medium",
        summary=summary,
        culprits={"user": worst(users), "peer": worst(peers), "daemon": [log.subject]},
        evidence=lines(log, events, 3),
        advice=advice,
        facts={"side": "server" if name == TURNED_AWAY else "client"},
    )


def _users(events: Series) -> Counter[str]:
    users: Counter[str] = Counter()
    for identity, count in events.tally("user").items():
        if not any(word in identity.lower() for word in NOBODY):
            users[user_name(identity)] += count
    return users


def _seen_from_the_client(cause: Finding, effect: Finding) -> bool:
    return effect.facts["side"] == "client" or (
        cause.host == effect.host
        and cause.culprits["peer"][:1] == effect.culprits["peer"][:1]
        and cause.facts["side"] == "server"
    )


def _keeps_daemons_out(cause: Finding, _effect: Finding) -> bool:
    return cause.subject.startswith("collector") or cause.facts["side"] == "client"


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
    look_alikes="One denied command, a port scan, and handshakes that clients abandon while a daemon is slow are not "
    "counted. One peer means its credential or mapping; many at once mean the server's key, certificate or policy.",
    advice=(
        Advice(
            "From the client, `condor_ping -verbose -name HOST -type DAEMON LEVEL` shows method, identity and verdict."
        ),
        Advice("If one client cannot authenticate, check its token (`condor_token_list`), certificate and clock."),
        Advice(
            "If many cannot, check what changed on the server: the signing key in SEC_PASSWORD_DIRECTORY, the host "
            "certificate's expiry, TRUST_DOMAIN, the map file and SEC_DEFAULT_AUTHENTICATION_METHODS."
        ),
        Advice(
            "If the client is a stranger, block it at the firewall; if it is a script that retries, tell its owner."
        ),
    ),
    checked="23.9.6 daemons; wordings from the source of 7.2 to 25.14",
    charts=(EventChart("Clients turned away", TURNED_AWAY), EventChart("Refused by other daemons", REFUSED)),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=SIGNS,
    thresholds={**storms.thresholds(count=15, share=0.02), "few_peers": 5, "peers_for_critical": 10},
    lookback=storms.HOUR,
    consequences=(
        Consequence(KIND, KIND, "pool", lead=330, lag=330, when=_seen_from_the_client),
        Consequence(KIND, "execute_nodes_lost", "pool", lead=330, lag=1800, when=_keeps_daemons_out),
        Consequence(KIND, "ccb_failures", "pool", lag=330, when=_keeps_daemons_out),
        Consequence(KIND, "negotiator_stalled", "host", lead=330, when=caused_by("negotiator")),
    ),
    blind_spots=blind_spots,
)
