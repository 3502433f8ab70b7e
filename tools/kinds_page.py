"""docs/kinds.md, from the rules' runbooks."""

from condor_triage.diagnosis.catalogue import built_in

HEAD = """\
# Kinds of incident

<!-- Written by `make generate` from the rules' runbooks. -->

`condor-triage explain KIND` prints a kind's whole runbook. A symptom is folded into its cause when they concern the
same daemon, host or pool at the same time. [Site rules](site-rules.md) says how to change a threshold.
"""


def page() -> str:
    catalogue = built_in()
    parts = [HEAD, "| Kind | Evidence that it needs | Checked against |", "|-|-|-|"]
    for kind, runbook in sorted(catalogue.runbooks.items()):
        parts.append(row(f"`{kind}`<br>{runbook.title}", runbook.signs, runbook.checked))
    parts += ["", "## Causes and their symptoms", "", "| Cause | Can fold in |", "|-|-|"]
    for cause in sorted({cause for cause, _ in catalogue.causes}):
        effects = sorted(effect for other, effect in catalogue.causes if other == cause)
        parts.append(row(f"`{cause}`", ", ".join(effects)))
    parts += ["", "## Thresholds", "", "| Rule | Defaults |", "|-|-|"]
    for rule in catalogue.rules:
        if rule.thresholds:
            parts.append(
                row(f"`{rule.name}`", ", ".join(f"{name} = {value:g}" for name, value in rule.thresholds.items()))
            )
    return "\n".join(parts) + "\n"


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in cells) + " |"
