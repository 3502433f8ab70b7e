"""Log lines as grep prints them: after their file's name, their line's number, or both."""

import re
from collections import defaultdict
from collections.abc import Iterator

from condor_triage.analyze.files import CHUNK, DAMAGE, File, describe_damage
from condor_triage.analyze.input_format import Container
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.scratch import Scratch
from condor_triage.logs.stamps import match_stamp

MAX_BYTES = 256 * CHUNK
MAX_FILES = 5000
SAMPLED = 20
_EVENT = re.compile(r"\d{3} \(\d+\.\d+\.\d+\) ")
_NAME = r"""(?P<name>(?=[^:]*[A-Za-z])[^\s:]{1,300}):(?![\s"'])"""  # not a key of JSON or YAML before a time
_MATCH = re.compile(rf"\s*+(?:{_NAME})?(?P<number>\d{{1,9}}:(?=\d\d[/\d]))?")


def _prefix(line: str) -> re.Match[str] | None:
    found = None if match_stamp(line) else _MATCH.match(line)
    rest = line[found.end() :] if found and found[0].strip() else ""
    return found if match_stamp(rest) or _EVENT.match(rest) else None


def _recognises(_: File, head: bytes) -> bool:
    lines = [line for line in head[:8000].decode("utf-8-sig", errors="replace").splitlines() if line.strip("- ")]
    return not any(map(match_stamp, lines[:SAMPLED])) and any(map(_prefix, lines[:SAMPLED]))


def _files(file: File, scratch: Scratch, notes: Notes) -> Iterator[File]:
    try:
        content = file.open().read(MAX_BYTES + 1)
    except DAMAGE as error:
        notes.refuse(file.path, describe_damage(error))
        return
    lines = content[:MAX_BYTES].decode("utf-8-sig", errors="replace").splitlines()
    names = {found["name"] or "" for found in map(_prefix, lines) if found}
    if len(content) > MAX_BYTES or len(names) > MAX_FILES:
        notes.refuse(file.path, f"is grep's output, of over {MAX_BYTES >> 20} MB or {MAX_FILES:,} files; give the logs")
        return
    # Lines of context have a dash in place of each colon.
    known = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
    numbered = any(found["number"] for found in map(_prefix, lines[:SAMPLED]) if found)
    start = re.compile(rf"\s*+{f'({known})[:-]' if known else '()'}" + (r"\d+[:-]" if numbered else ""))
    by_name: dict[str, list[bytes]] = defaultdict(list)
    for line in lines:
        if found := start.match(line):
            by_name[found[1]].append(f"{line[found.end() :]}\n".encode())
    for name, own in by_name.items():
        yield scratch.store(file.path_of(name) if name else file.path, [b"".join(own)], notes, file.modified)


FORMAT = Container(_recognises, _files)
