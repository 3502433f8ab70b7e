"""How a rule says which log lines it wants."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Signature:
    """One wording of one message. Wordings of other versions may share a name if they have the same fields.

    A line counts once for each name that it matches. A line without a header has the time of the one above.
    """

    name: str
    anchor: str
    """Literal text in every such line. Only lines with an anchor are looked at."""
    example: str
    """A message, without header, that must match."""
    pattern: str = ""
    """Searched in the line; its named groups are the event's fields. Fastest when it begins with the anchor."""
    daemons: tuple[str, ...] = ()
    """Whose logs to look in; all if empty."""
    routine: bool = False
    """Frequent on a healthy pool: sent and judged with the next regular batch instead of at once."""
    with_job: bool = False
    """Adds the fields `job` and `pid` from the ShadowLog prefix, empty where there is none."""
    quoted: bool = True
    """Whether some of its lines are kept as evidence. One that is only counted or joined is cheaper without."""
    lasting: bool = False
    """Kept for joins long after other events have expired, such as the start of a job that runs for days."""
