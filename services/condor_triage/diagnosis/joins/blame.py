"""Tests for Consequence rows, so that trouble with one daemon does not swallow another's."""

from collections.abc import Callable

from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.view import same_host


def caused_by(*daemons: str) -> Callable[[Finding, Finding], bool]:
    """The cause names one of these daemons."""
    return lambda cause, _effect: any(name.partition("@")[0] in daemons for name in cause.culprits.get("daemon", ()))


def same_daemon(cause: Finding, effect: Finding) -> bool:
    """The cause names the daemon that the effect is about."""
    return effect.subject in cause.culprits.get("daemon", ())


def was_target(cause: Finding, saturation: Finding) -> bool:
    """The shared port turned connections away because of the cause's daemon, or is that daemon."""
    return cause.subject.partition("@")[0] in ("shared_port", saturation.facts.get("target"))


def on_its_node(cause: Finding, effect: Finding) -> bool:
    """The effect blames the machine on which the cause lies."""
    return any(same_host(cause.host, node) for node in effect.culprits.get("node", ())[:1])


def harmful(cause: Finding, _effect: Finding) -> bool:
    """The cause is more than a note."""
    return cause.severity != "info"


def same_path(cause: Finding, effect: Finding) -> bool:
    """Both blame one mount or directory."""
    return any(path in effect.culprits.get("path", ()) for path in cause.culprits.get("path", ()))
