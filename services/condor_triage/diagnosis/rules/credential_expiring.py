"""A host certificate or a token is about to expire, or has."""

import shlex
from collections.abc import Iterator

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.evidence import duration, measurement, moment, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.hosts.history import HOST_REPORT, Expiry
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.view import View
from condor_triage.messages.host_report import Credential

KIND = "credential_expiring"
DAY = 86400
FORGOTTEN_AFTER = 7 * DAY
"""What expired this long ago was evidently not in use."""
NOUNS = {"certificate": "The certificate", "token": "The daemons' token", "own token": "condor-triage's own token"}


def find(view: View) -> Iterator[Finding]:
    for name, host in sorted(view.timeline.hosts.by_name.items()):
        for expiry in host.expiries:
            yield from _expiring(view, name, expiry)


def in_words(credential: Credential, now: int) -> str:
    seconds = abs(credential.expires - now)
    span = plural(round(seconds / DAY), "day") if seconds >= 2 * DAY else duration(seconds)
    when = f"expires in {span}" if credential.expires > now else f"expired {span} ago"
    return f"{NOUNS[credential.type]} {credential.path} {when}"


def renewal(credential: Credential) -> str:
    if credential.type == "certificate":
        return f"Put a new certificate for {credential.name} in {credential.path}, then run `condor_reconfig`."
    command = f"condor_token_create -identity {shlex.quote(credential.name or 'IDENTITY')}"
    return f"On the central manager run `{command}` with the same -authz, and put its output in {credential.path}."


def _expiring(view: View, host: str, expiry: Expiry) -> Iterator[Finding]:
    credential, now = expiry.credential, expiry.last_seen
    noted, near = (round(view.thresholds[name] * DAY) for name in ("note_days", "warning_days"))
    if expiry.renewed_with:  # something renews it, so it is news only once that is overdue
        noted = near = min(near, expiry.renewed_with // 2)
    if credential.expires - now > noted:
        return
    urgent = -FORGOTTEN_AFTER <= credential.expires - now <= near
    proof = f"{credential.path} ({credential.name}) is valid until {moment(credential.expires):%Y-%m-%d %H:%M} UTC."
    yield Finding(
        kind=KIND,
        host=host,
        subject=credential.type,
        origin=credential.path,
        started=max(expiry.first_seen, credential.expires - noted),
        detected=max(expiry.first_seen, credential.expires - (near if urgent else noted)),
        last_seen=now,
        ended=expiry.gone,
        severity="warning" if urgent else "info",
        confidence="high",
        summary=f"{in_words(credential, now)}, on {host}.",
        layer=Layer.FORECAST,
        needs=[Component(host, "identity:")] if urgent and credential.expires <= now else [],
        culprits={"path": [credential.path]},
        evidence=[measurement(host, expiry.first_seen, proof)],
        advice=[renewal(credential)],
    )


RUNBOOK = Runbook(
    kind=KIND,
    title="A credential is about to expire",
    meaning="Daemons go on until their security sessions end, and are then refused one by one. When condor-triage's "
    "own token expires, it can no longer read the pool's ads.",
    signs="A shipper reads the dates of the SSL certificates that the configuration names and of the daemons' "
    "tokens, and the ad collector that of its own token. It is a warning from 7 days ahead, and a note from 21.",
    look_alikes="A short-lived credential that has been seen renewed stays quiet until its renewal is overdue. A token "
    "is passed over if one from the same issuer outlasts it.",
    advice=(Advice("Replace it before that date, and run `condor_reconfig`."),),
    do_not="Do not replace the pool's signing key: that voids every token at once.",
    checked="23.9.6 and 25.14.1 tokens and certificates",
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(HOST_REPORT,),
    thresholds={"warning_days": 7, "note_days": 21},
    every=60,
)
