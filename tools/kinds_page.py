"""docs/kinds.md, from the rules' runbooks."""

from condor_triage.diagnosis.catalogue import built_in

HEAD = """\
# Kinds of incident

<!-- Written by `make generate` from the rules' runbooks. -->

`condor-triage explain KIND` prints a kind's whole runbook. A fault that another explains is listed as that one's
symptom. [Site rules](site-rules.md) says how to change a threshold.
"""


def page() -> str:
    catalogue = built_in()
    parts = [HEAD, "| Kind | Evidence that it needs | Checked against |", "|-|-|-|"]
    for kind, runbook in sorted(catalogue.runbooks.items()):
        parts.append(row(f"`{kind}`<br>{runbook.title}", runbook.signs, runbook.checked))
    parts += ["", "## Thresholds", "", "| Rule | Defaults |", "|-|-|"]
    for rule in catalogue.rules:
        if rule.thresholds:
            parts.append(
                row(f"`{rule.name}`", ", ".join(f"{name} = {value:g}" for name, value in rule.thresholds.items()))
            )
    return "\n".join(parts) + "\n"


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in cells) + " |"
