"""Matches that the schedd could not turn into a claim, and whether the node was still there."""

from condor_triage.diagnosis.signatures.outcomes import NODE_OF_SLOT
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

IN_FLIGHT = 10
"""An ad that arrives this soon after a failure may have been sent before it."""
NO_CONNECTION = ("CEDAR:6001", "SECMAN:2003")
_SLOT = "slot1@ep3.example.org <192.0.2.13:9618> for dave"
_CLAIM = rf"{NODE_OF_SLOT} (?:<[^ ]*+ )?for (?P<owner>[^ :]{{1,200}}?)"

UNSENT = Signature(
    "claim_unsent",
    "Failed to send REQUEST_CLAIM to startd ",
    f"Failed to send REQUEST_CLAIM to startd {_SLOT}: CEDAR:6001:Failed to connect",
    rf"Failed to send REQUEST_CLAIM to startd {NODE_OF_SLOT} .{{0,1500}}?: (?:{'|'.join(NO_CONNECTION)})",
    ("schedd",),
    routine=True,
)
FAILED = tuple(
    Signature(
        "claim_failed",
        anchor,
        f"{anchor}{_SLOT}{rest}",
        rf"(?P<how>{anchor}){_CLAIM}(?:[:.]?$|:? (?P<error>[A-Z]{{1,20}}:\d+)?)",
        ("schedd",),
        routine=True,
    )
    for anchor, rest in {
        "Failed to send REQUEST_CLAIM to startd ": ": CEDAR:6001:Failed to connect",
        "Request was NOT accepted for claim ": "",
        "Response problem from startd when requesting claim ": ".",
        "Timed out requesting claim ": " after REQUEST_CLAIM_TIMEOUT=1800 seconds.",
    }.items()
)


def fell_silent(view: View, node: str, first: int, last: int) -> bool | None:
    """Whether the collector heard nothing from a node between two failures. None if the ads do not tell (any more)."""
    nodes = view.timeline.nodes
    gone = [
        departure.node for departure in nodes.departures if departure.node.name == node and departure.missed >= first
    ]
    listed = gone[0] if gone else nodes.present.get(node)
    if listed is None or not listed.heard:
        return None
    if listed.heard <= first + IN_FLIGHT:
        return True
    return False if listed.heard <= last else None
