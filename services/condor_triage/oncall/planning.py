"""Turns what somebody typed into a silence, and says what it fits. For the command, the form and the API alike."""

import difflib
import glob
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from condor_triage.config.settings import Settings
from condor_triage.diagnosis.evidence import plural
from condor_triage.errors import UserError
from condor_triage.messages.control import OWN_KINDS, Match, Silence, host_matcher
from condor_triage.messages.incident import SEVERITY_RANK, CulpritType
from condor_triage.oncall.incident_index import Outline
from condor_triage.oncall.names import host_in, listed, names_in
from condor_triage.oncall.silencing import covers, touches
from condor_triage.oncall.times import coming_time, seconds_in
from condor_triage.oncall.view import View

LONGEST_SILENCE = timedelta(days=366)
MAX_SILENCE_BYTES = 200_000
MAX_COMMENT = 2000
TELLING_ROLES: tuple[CulpritType, ...] = ("path", "user", "peer", "node")
"""Which culprit best tells one fault from another of its kind."""


@dataclass(frozen=True)
class SilencePlan:
    silence: Silence
    open_incidents: list[Outline]
    """Those that it would hold back."""
    hosts: list[str]
    """The known hosts that it names."""
    warnings: list[str]

    def fit(self) -> str:
        hosts = f", and {plural(len(self.hosts), 'known host')}: {listed(self.hosts, 10)}" if self.hosts else ""
        return f"It fits {plural(len(self.open_incidents), 'open incident')}{hosts}."


def this_fault(incident: Outline, instead: Match | None = None) -> Match:
    """Fits this fault and its returns, but not a graver one, nor one of another daemon, mount, user or node.

    The fields that `instead` has take the place of its own.
    """
    hosts = [incident.host] if incident.host else incident.nodes
    roles = [role for role in TELLING_ROLES if incident.culprits.get(role) and (role != "node" or not incident.nodes)]
    fields = {
        "pool": [incident.pool],
        "host": hosts,
        "kind": [incident.kind],
        "subject": [incident.subject],
        "culprit": incident.culprits[roles[0]][:1] if roles else [],
    }
    milder = [name for name, rank in SEVERITY_RANK.items() if rank <= SEVERITY_RANK[incident.severity]]
    exact = {field: [_exactly(name) for name in names if name] for field, names in fields.items()}
    exact["severity"] = milder if len(milder) < len(SEVERITY_RANK) else []
    return Match(**exact | {field: patterns for field, patterns in instead or () if patterns})


def match_in(typed: Mapping[str, Sequence[str]]) -> Match:
    """Each text may hold a list."""
    patterns: dict[str, list[str]] = {}
    for field, texts in typed.items():
        for text in map(encodable, texts):
            # The names of pools and paths can hold spaces.
            names = [name.strip() for name in text.split(",")] if field in ("pool", "culprit") else names_in(text)
            names = list(filter(None, map(host_in, names) if field == "host" else names))
            if not names:
                raise UserError(f"the {field} is blank: name one, or leave it out")
            patterns[field] = list(dict.fromkeys([*patterns.get(field, []), *names]))
    return Match(**patterns)


def window_in(start: str, length: str, until: str, zone: tzinfo) -> tuple[datetime, datetime]:
    if bool(length) == bool(until):
        raise UserError("say how long: either for a time such as 2h, or until one such as 18:00")
    now = datetime.now(UTC)
    begins = coming_time(start, zone, now) if start else now
    if until:
        return begins, coming_time(until, zone, begins + timedelta(minutes=1))
    if (seconds := seconds_in(length)) is None:
        raise UserError(f"{length!r} is no length of time such as 30m, 2h, 1h30m or 1d")
    return window_of(begins, seconds)


def window_of(begins: datetime, seconds: float) -> tuple[datetime, datetime]:
    if not 2000 <= begins.year < 3000:
        raise UserError(f"a silence cannot start in the year {begins.year}")
    return begins, begins + timedelta(seconds=min(max(seconds, 0), 2 * LONGEST_SILENCE.total_seconds()))


def plan(
    view: View, settings: Settings, match: Match, window: tuple[datetime, datetime], by: str, comment: str
) -> SilencePlan:
    """Raises UserError for one that is probably a mistake."""
    starts_at, expires_at = window
    if match == Match():
        raise UserError("say what to silence: a pool, host, kind, severity or culprit ('*' as the pool is everything)")
    try:
        match.check()
    except ValueError as error:
        raise UserError(str(error)) from None
    if expires_at <= datetime.now(UTC):
        ended = expires_at.astimezone(settings.zone())
        raise UserError(f"that silence would have ended already, at {ended:%Y-%m-%d %H:%M %Z}")
    if not timedelta(0) < expires_at - starts_at <= LONGEST_SILENCE:
        raise UserError(f"a silence must end after it starts, and within {LONGEST_SILENCE.days} days")
    if len(comment) > MAX_COMMENT:
        raise UserError(f"a comment holds at most {MAX_COMMENT:,} characters")
    warnings: list[str] = []
    pools = _known("pool", match.pool, view.pool_names(), warnings) if match.pool else []
    kinds = _known("kind", match.kind, _kinds(view, settings), warnings) if match.kind else []
    match = match.model_copy(update={"pool": pools, "kind": kinds})
    silence = Silence(
        id=secrets.token_hex(4),
        match=match,
        starts_at=starts_at,
        expires_at=expires_at,
        by=encodable(by),
        comment=encodable(comment),
    )
    if len(silence.encode()) > MAX_SILENCE_BYTES:
        raise UserError(f"a silence holds at most {MAX_SILENCE_BYTES:,} bytes: use patterns such as 'ep*'")
    together = [silence, *(other for other in view.current_silences() if other.in_force(starts_at))]
    touched = [outline for outline in view.incidents.outlines(only_open=True) if touches(silence, outline)]
    held = [outline for outline in touched if covers(together, outline)]
    warnings += [
        f"{outline.title or outline.kind} ({outline.id}) hits other hosts too, so it is still told"
        for outline in touched
        if outline not in held
    ]
    return SilencePlan(silence, held, _hosts_named(match, view, warnings), warnings)


def encodable(text: str) -> str:
    """JSON and command lines can carry half a character."""
    return text.encode(errors="replace").decode()


def _exactly(name: str) -> str:
    """A pattern that survives being typed into a list."""
    return "".join("?" if char in ",; {}'\"" else char for char in glob.escape(name))


def _kinds(view: View, settings: Settings) -> list[str]:
    """Those on record too: the correlator may know site rules that these settings lack."""
    from condor_triage.diagnosis.catalogue import catalogue_for

    return sorted({*catalogue_for(settings.rules).runbooks, *OWN_KINDS, *view.incidents.distinct("kind")})


def _known(what: str, patterns: Iterable[str], known: Collection[str], warnings: list[str]) -> list[str]:
    """With short names made whole. A name that is not known is refused, a pattern that fits none only pointed out."""
    resolved = []
    for pattern in patterns:
        if not known or Match.allows([pattern], known):
            resolved.append(pattern)
        elif longer := list(filter(host_matcher([pattern]), known)):
            resolved += map(_exactly, longer)
        elif len(words := pattern.split()) > 1:
            resolved += _known(what, words, known, warnings)
        elif glob.has_magic(pattern):
            resolved.append(pattern)
            warnings.append(f"no known {what} fits {pattern} yet")
        else:
            choices = f" (there are: {listed(known, 20)})" if what == "pool" else ""
            raise UserError(f"no {what} is named {pattern}{choices}{_hint(pattern, known)}")
    return resolved


def _hosts_named(match: Match, view: View, warnings: list[str]) -> list[str]:
    """Most execute nodes ship nothing, so a host that is not known may well be right."""
    if not match.host:
        return []
    known = {source.host for coverage in view.coverages() for source in coverage.sources}
    known.update(host for outline in view.incidents.outlines() for host in (outline.host, *outline.nodes))
    hosts = sorted(filter(host_matcher(match.host), known - {""}))
    spellings = {name.lower() for host in hosts for name in (host, host.partition(".")[0])}
    unknown = [name for name in match.host if not glob.has_magic(name) and name.lower() not in spellings]
    if unknown and known:
        hint = _hint(unknown[0], {*known, *(host.partition(".")[0] for host in known)}, cutoff=0.8)
        warnings.append(f"nothing is on record of {listed(unknown)}, which is usual for an execute node{hint}")
    return hosts


def _hint(typed: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    return "".join(f"; did you mean {close}?" for close in difflib.get_close_matches(typed, list(known), 1, cutoff))
