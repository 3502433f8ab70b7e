"""Wraps text for a terminal."""

import re
import textwrap

from condor_triage.logs.printable import printable

_COMMAND = re.compile(r"`[^`]*+`")
_GLUE = "\0"


def wrapped(text: str, width: int, first: str = "", rest: str | None = None) -> list[str]:
    """Breaks no word, path or command, so that each can be copied. The other lines are indented as far as the first."""
    glued = _COMMAND.sub(lambda command: command[0].replace(" ", _GLUE), printable(text))
    indent = " " * len(first) if rest is None else rest
    wrapper = textwrap.TextWrapper(width, first, indent, break_long_words=False, break_on_hyphens=False)
    return [line.replace(_GLUE, " ") for line in wrapper.wrap(glued)]
