"""The commands in advice, which stand between backticks."""

import ast
import re
from pathlib import Path

import condor_triage

STOPS_JOBS = re.compile(
    r"\bcondor_(?:rm|hold|vacate|vacate_job|drain)\s+(?!-cancel)\S"
    r"|\bcondor_(?:off|restart)\b(?!.*-(?:peaceful|negotiator|collector)\b)"
    r"|\bsystemctl (?:stop|restart) condor(?!-triage)|^reboot\b"
)
SAYS_SO = re.compile(
    r"\b(?:evict|kill|stop|remove|restart|requeue|end|los)\w*\b[^.`]{0,80}\b(?:jobs?|them|it|runs?)\b"
    r"|\bjobs?\b[^.`]{0,60}\b(?:evicted|killed|stopped|lost|start over|lose)\b"
)


def commands_in(text):
    """Not settings, submit lines or quoted messages."""
    quoted = re.findall(r"`([^`]+)`", text)
    return [
        span
        for span in quoted
        if re.match(r"condor[_-][a-z_]+$|(?!makestep)[a-z][\w.-]* (?!=)|(?:uptime|timedatectl)$", span)
    ]


def warns(text):
    return bool(SAYS_SO.search(re.sub(r"`[^`]*`", "", text)))


def texts_in_the_source():
    """Every string but docstrings, with its file. What is filled in at run time reads `X`."""
    for path in sorted(Path(condor_triage.__file__).parent.rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        parts = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        parts |= {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in (node for node in nodes if id(node) not in parts):
            if isinstance(node, ast.JoinedStr):
                yield path, "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield path, node.value
