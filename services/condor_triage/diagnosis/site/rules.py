"""Builds rules from a site's settings."""

import re
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import partial

from condor_triage.diagnosis.evidence import attributes, duration, lines, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.site.expressions import Expression, parse
from condor_triage.diagnosis.site.patterns import ROLES, signature_for
from condor_triage.diagnosis.spans.events import QUIET, spans_at_rate
from condor_triage.diagnosis.spans.readings import lasted, spans_of_readings
from condor_triage.diagnosis.timeline.pool import POLL
from condor_triage.diagnosis.view import View
from condor_triage.errors import UserError
from condor_triage.logs.naming import LOG_OF, UNKNOWN
from condor_triage.messages.rule_settings import LONGEST_WINDOW, RuleSettings, SiteCondition, SiteRule, SiteSignature

DAEMON_OF_AD = {"Scheduler": "schedd", "Negotiator": "negotiator", "Collector": "collector", "DaemonMaster": "master"}


def site_rules(settings: RuleSettings, taken: Container[str] = ()) -> list[Rule]:
    """`taken` holds the built-in names. Raises UserError, with the place, for a mistake."""
    for table, names in (("signatures", settings.signatures), ("conditions", settings.conditions)):
        for name in names:
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name):
                raise UserError(f"rules.{table}.{name}: a name has up to 60 lower-case letters, digits and underscores")
            if name in taken or (table == "conditions" and name in settings.signatures):
                raise UserError(f"rules.{table}.{name}: another rule has this name")
    return [
        *(_signature_rule(name, own) for name, own in sorted(settings.signatures.items())),
        *(_condition_rule(name, own) for name, own in sorted(settings.conditions.items())),
    ]


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UserError(f"rules.{place}: {error}") from None


def _signature_rule(name: str, own: SiteSignature) -> Rule:
    daemons = tuple(daemon.lower().removeprefix("condor_") for daemon in own.daemons)
    for daemon in daemons:
        if daemon not in (*LOG_OF, UNKNOWN):
            raise UserError(f"rules.signatures.{name}.daemons: no daemon {daemon!r}; there are {', '.join(LOG_OF)}")
    # A changed text is another signature, so that the old one's events do not count for it.
    event = f"site_{name}_{zlib.crc32(repr(own.match).encode()):08x}"
    with _at(f"signatures.{name}.match"):
        signatures = tuple(signature_for(event, text, daemons) for text in own.match)
    signs = f"{plural(own.count, 'line')} in {duration(own.within)} with: {' or '.join(own.match)}"
    return Rule(
        name=name,
        find=partial(_find_lines, name, event, own),
        runbooks=(_runbook(name, own, signs, EventChart("Matching lines", event)),),
        triggers=signatures,
        thresholds={"count": own.count, "within": own.within},
        lookback=LONGEST_WINDOW,
        version=zlib.crc32(repr((event, daemons)).encode()),
    )


def _find_lines(name: str, event: str, own: SiteSignature, view: View) -> Iterator[Finding]:
    count, within = max(view.thresholds["count"], 1), int(view.thresholds["within"])
    for log in view.logs():
        events = log[event].between(view.since)
        for span in spans_at_rate(
            events, count=count, within=within, through=log.through, quiet=max(QUIET, within // int(count))
        ):
            culprits = {role: worst(span.events.tally(role)) for role in ROLES}
            yield Finding(
                kind=name,
                host=log.host,
                subject=log.subject,
                **span.times,
                severity=own.severity,
                confidence="high",
                summary=f"{own.title or name}: {plural(span.events.total(), 'line')} in {log.name} on {log.host}.",
                culprits={**culprits, "daemon": culprits["daemon"] or [log.subject]},
                evidence=lines(log, span.events, 3),
            )


def _condition_rule(name: str, own: SiteCondition) -> Rule:
    with _at(f"conditions.{name}.when"):
        expression = parse(own.when)
        limits = {limit.lower() for limit in own.limits}
        wanted = tuple(word for word in expression.names if word.lower() not in limits)
        if not wanted:
            raise ValueError("it names no attribute")
    for limit in own.limits:
        if limit == "seconds" or limit.lower() not in map(str.lower, expression.names):
            raise UserError(f"rules.conditions.{name}.limits.{limit}: `when` must use it, and it cannot be `seconds`")
    charts = [AdChart(attribute, own.ad, attribute) for attribute in wanted[:3]]
    return Rule(
        name=name,
        find=partial(_find_ads, name, own, expression, wanted),
        runbooks=(_runbook(name, own, f"A {own.ad} ad with {own.when} for {duration(own.seconds)}", *charts),),
        triggers=(own.ad,),
        attributes={own.ad: wanted},
        thresholds={**own.limits, "seconds": own.seconds},
        lookback=LONGEST_WINDOW,
        blind_spots=partial(_absent_attributes, name, own.ad, wanted),
        version=zlib.crc32(repr((own.ad, own.when)).encode()),
    )


def _absent_attributes(name: str, ad_type: str, wanted: tuple[str, ...], view: View) -> dict[str, str]:
    seen = {attribute for ads in view.ads(ad_type) for attribute in ads.samples[-1].attributes}
    absent = [attribute for attribute in wanted if attribute not in seen]
    return {name: f"No {ad_type} ad has {', '.join(absent)}; is it spelt right?"} if absent else {}


def _find_ads(
    name: str, own: SiteCondition, when: Expression, wanted: tuple[str, ...], view: View
) -> Iterator[Finding]:
    limits = {limit: view.thresholds[limit] for limit in own.limits}
    for ads in view.ads(own.ad):
        identity = {"Name": ads.name, "Machine": ads.host}
        readings = [
            (sample.heard, sample if when.holds(identity | sample.attributes | limits) else None)
            for sample in ads.between(view.since)
        ]
        for span in spans_of_readings(readings, view.timeline.latest.get(POLL, 0)):
            if (detected := lasted(span, view.thresholds["seconds"])) is not None:
                yield Finding(
                    kind=name,
                    host=ads.host,
                    subject=ads.name,
                    started=span.started,
                    detected=detected,
                    last_seen=span.last_seen,
                    ended=span.ended,
                    severity=own.severity,
                    confidence="high",
                    summary=f"{own.title or name}: {own.when} in the {own.ad} ad of {ads.name}.",
                    culprits={"daemon": [DAEMON_OF_AD[own.ad]]}
                    if own.ad in DAEMON_OF_AD
                    else {"user": [user_name(ads.name)]},
                    evidence=attributes(ads, ads.at(detected) or span.events[0][1], *wanted),
                )


def _runbook(name: str, own: SiteRule, signs: str, *charts: EventChart | AdChart) -> Runbook:
    return Runbook(
        kind=name,
        title=own.title or name,
        meaning="A rule from this site's settings.",
        signs=signs,
        look_alikes="",
        advice=tuple(map(Advice, own.advice)),
        checked="by the site",
        charts=charts,
    )
