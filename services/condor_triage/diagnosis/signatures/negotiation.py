"""The course of a negotiation cycle."""

from condor_triage.logs.signature import Signature

NEGOTIATOR = ("negotiator",)


def _routine(name: str, anchor: str, example: str, pattern: str = "", quoted: bool = False) -> Signature:
    return Signature(name, anchor, example, pattern, NEGOTIATOR, routine=True, quoted=quoted)


CYCLE_STARTED = _routine(
    "cycle_started", "-- Started Negotiation Cycle", "---------- Started Negotiation Cycle ----------"
)
CYCLE_FINISHED = _routine(
    "cycle_finished", "-- Finished Negotiation Cycle", "---------- Finished Negotiation Cycle ----------", quoted=True
)
ACCOUNTING_BEGUN = _routine("accounting_begun", "Phase 2:  Performing", "Phase 2:  Performing accounting ...")
MATCHING_BEGUN = _routine("matching_begun", "Phase 3:  Sorting", "Phase 3:  Sorting submitter ads by priority ...")
"""Sorting takes no time, and the prefetching that belongs to phase 4 comes before that phase's own line."""
NEGOTIATING_WITH = _routine(
    "negotiating_with",
    "  Negotiating with ",
    "  Negotiating with alice@example.org at <192.0.2.1:9618?alias=ap1.example.org>",
    r"  Negotiating with (?P<submitter>[^ ]{1,200}) at (?P<address><[^>]{1,400}>)",
)
LONE_REQUEST = _routine(
    "lone_request",
    "(request count 1 of 1)",
    "    Request 00052.00000: autocluster 1 (request count 1 of 1)",
    quoted=True,
)
REJECTED = _routine(
    "rejected",
    "  Rejected ",
    "      Rejected 53.0 alice@example.org <192.0.2.1:9618>: no match found",
    r"  Rejected (?P<cluster>\d+)\.\d+ (?P<submitter>[^ ]{1,200})",
    quoted=True,
)
PREFETCH_TIMEOUT = Signature(
    "prefetch_timeout",
    "Timeout when prefetching from ",
    "Timeout when prefetching from <192.0.2.1:9618?sock=schedd_32_871e>; will skip this schedd for the remainder",
    r"Timeout when prefetching from (?P<address><[^>]{1,400}>)",
    NEGOTIATOR,
)
NEGOTIATE_FAILED = Signature(
    "negotiate_failed",
    "Failed to send NEGOTIATE command to ",
    "    Failed to send NEGOTIATE command to dave@example.org (<192.0.2.1:9618?sock=schedd_32_871e>)",
    r"Failed to send NEGOTIATE command to (?P<submitter>[^ ]{1,200}) \((?P<address><[^>]{1,400}>)",
    NEGOTIATOR,
)
CYCLE_OUT_OF_TIME = Signature(
    "cycle_out_of_time",
    " skipped because MAX_TIME_PER_CYCLE of ",
    "  Negotiation with alice@example.org skipped because MAX_TIME_PER_CYCLE of 1200 secs exceeded",
    daemons=NEGOTIATOR,
)
