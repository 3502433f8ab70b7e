"""Several wordings of one message."""

import re
from dataclasses import replace

from condor_triage.logs.signature import Signature


def alike(*wordings: Signature, routine: bool = False) -> tuple[Signature, ...]:
    """Gives those of one name the same fields, empty where a wording does not tell."""
    own = {wording: set(re.findall(r"\(\?P<(\w+)>", wording.pattern)) for wording in wordings}
    padded = []
    for wording in wordings:
        fields = set().union(*(names for other, names in own.items() if other.name == wording.name))
        padding = "".join(f"(?P<{name}>)" for name in sorted(fields - own[wording]))
        padded.append(replace(wording, pattern=wording.pattern + padding, routine=routine))
    return tuple(padded)
