"""Parts of a pool, narrower than a daemon, that faults of daemons break and need."""

from condor_triage.diagnosis.causes import ANY, Component

QUICK_MATCHING = Component(ANY, "matching")
"""Requests that are few enough for the negotiator and the schedds to get through."""


def updates_of(host: str) -> Component:
    """A host's way to the collector."""
    return Component(host, "updates")


def credentials_of(host: str) -> Component:
    """Its keys, tokens and certificates, and the clock that they go by."""
    return Component(host, "credentials")


def resolver_of(host: str) -> Component:
    return Component(host, "resolver")
