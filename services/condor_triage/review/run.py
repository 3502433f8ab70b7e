"""Runs every check."""

from condor_triage.condor_config.summary import parse_summary, values_of
from condor_triage.errors import UserError
from condor_triage.messages.incident import SEVERITY_RANK
from condor_triage.queue.expressions import NO_EVALUATOR, has_evaluator, htcondor
from condor_triage.review import expressions, load, names, security
from condor_triage.review.host import Review, ReviewedHost
from condor_triage.runtime.condor_host import config_val


def dumped(*options: str) -> dict[str, str]:
    return values_of(parse_summary(config_val(*options, "-dump"))[0].settings)


def known_settings() -> dict[str, str]:
    """HTCondor's defaults, from the installation on this host or else from its Python package."""
    try:
        return dumped("-root-config", "/dev/null")
    except UserError:
        table = htcondor().param if has_evaluator() else {}
        return {name.upper(): str(table.get(name, "")).lower() for name in table}


def review(host: ReviewedHost, source: str) -> Review:
    checks = [security.open_doors, names.obsolete, load.on_the_network, load.stalls, load.blind_spots]
    skipped = []
    if has_evaluator():
        checks[:0] = [expressions.unparsable, expressions.unknown_attributes]
    else:
        skipped.append(f"Expressions and their attributes: {NO_EVALUATOR}.")
    checks.insert(1, names.misspelt)
    if not host.defaults:
        skipped.append("Most misspellings: there is no HTCondor here to ask for its settings.")
    if not host.attributes.of_slots and expressions.named_by_start(host):
        skipped.append("The attributes that START names: that needs the ads of slots.")
    if host.network_filesystems is None:
        skipped.append("Whether SPOOL and LOG are on local disks: that is seen only on the host.")
    found = sorted(
        (finding for check in checks for finding in check(host)), key=lambda finding: -SEVERITY_RANK[finding.severity]
    )
    return Review(source=source, version=host.configuration.version, findings=found, not_checked=skipped)
