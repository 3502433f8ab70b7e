"""What to do about an incident that should not have been told."""

import json
import shlex
from collections.abc import Sequence

from condor_triage.oncall.incident_index import Outline
from condor_triage.oncall.planning import this_fault


def quieting_setting(incident: Outline) -> str:
    """The narrowest TOML that would have kept it quiet. It is still diagnosed and listed."""
    fields = [f"{field} = {json.dumps(names, ensure_ascii=False)}" for field, names in this_fault(incident) if names]
    return "\n".join(["[[notify.ignore]]", *fields])


def export_command(incident: Outline, options: Sequence[str] = ()) -> str:
    return shlex.join(["condor-triage", "export", incident.id, "--output", f"false-alarm-{incident.id}", *options])
