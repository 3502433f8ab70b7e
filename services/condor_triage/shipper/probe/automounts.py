"""What an automounter is trying to mount. Until it succeeds, the mount table names only the automounter."""

import contextlib
import posixpath
import re
from collections.abc import Callable

from condor_triage.messages.probe import Mount
from condor_triage.shipper.probe.mounts import described

# The generator's directory has the units that systemd made of /etc/fstab.
UNIT_DIRECTORIES = ("/etc/systemd/system", "/run/systemd/system", "/run/systemd/generator", "/usr/lib/systemd/system")
ReadFile = Callable[[str], str]


def awaited(trigger: Mount, path: str, read_file: ReadFile) -> Mount | None:
    """The mount that `path` sets off, if the automounter's own files tell."""
    if trigger.source.startswith("systemd-"):
        return _from_unit(trigger.point, read_file)
    with contextlib.suppress(OSError):
        return _from_map(trigger.point, path, read_file(posixpath.join("/etc", trigger.source.rpartition(":")[2])))
    return None


def _from_unit(point: str, read_file: ReadFile) -> Mount | None:
    escaped = re.sub(rb"^\.|[^\w:./]", lambda byte: rb"\x%02x" % byte[0][0], point.strip("/").encode())
    for directory in UNIT_DIRECTORIES:
        with contextlib.suppress(OSError):
            unit = read_file(f"{directory}/{escaped.decode().replace('/', '-')}.mount")
            settings = dict(re.findall(r"^\s*(What|Type)\s*=\s*(.*?)\s*$", unit, re.MULTILINE))
            if "What" in settings:
                return described(point, settings.get("Type", "nfs"), settings["What"])
    return None


def _from_map(point: str, path: str, text: str) -> Mount | None:
    """As autofs(5) has it: a key, options that begin with a dash, and where it is served."""
    lines = (line.partition("#")[0].split() for line in re.sub(r"\\\r?\n", " ", text).splitlines())
    entries = {words[0]: words[1:] for words in lines if words}
    name = posixpath.relpath(path, point).partition("/")[0]
    words = entries.get(point) or entries.get(name) or entries.get("*") or []
    source = next((word for word in words if ":" in word and not word.startswith("-")), None)
    if source is None:
        return None
    kind = re.search(r"fstype=([\w.]+)", " ".join(words))
    point = point if point in entries else posixpath.normpath(posixpath.join(point, name))
    return described(point, kind[1] if kind else "nfs", source.removeprefix(":").replace("&", name))
