"""How a module in `formats/` says which files it knows and what is in them."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from functools import cache

from condor_triage.analyze import formats
from condor_triage.analyze.files import File
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.scratch import Scratch
from condor_triage.config.settings import Settings
from condor_triage.messages.observations import Observation

HEAD_BYTES = 1 << 16
Recognises = Callable[[File, bytes], bool]
"""Is given the first HEAD_BYTES of every file that is not empty, uncompressed. It must pass daemon logs by."""


@dataclass(frozen=True)
class Context:
    pool: str
    zone: tzinfo
    settings: Settings
    notes: Notes
    """A reader lists each of its files in `inputs`, or refuses it."""
    host_of: Callable[[File], str]
    """The host whose folder holds a file."""
    dumps: list[File]
    """The saved ads of daemons and slots."""
    others: "Mapping[Readable, list[File]]"
    """The files of every format."""


@dataclass(frozen=True)
class Readable:
    """Files that hold observations."""

    recognises: Recognises
    read: Callable[[list[File], Context], Iterable[Observation]]
    """Is given all its files at once, perhaps more than once. Yields in order of `at`, and raises none of DAMAGE."""


@dataclass(frozen=True)
class Container:
    """Files that hold other files, each of which is then recognised in its turn."""

    recognises: Recognises
    unpack: Callable[[File, Scratch, Notes], Iterable[File]]
    """`Scratch.store` makes a file of some bytes."""


def format_of(file: File, head: bytes) -> Readable | Container | None:
    """The first, by its module's name, that recognises the file. An archive goes before what shows through it."""
    return next((known for known in _formats() if head and known.recognises(file, head)), None)


@cache
def _formats() -> list[Readable | Container]:
    names = sorted(module.name for module in pkgutil.iter_modules(formats.__path__))
    found = [importlib.import_module(f"{formats.__name__}.{name}").FORMAT for name in names]
    return sorted(found, key=lambda known: isinstance(known, Readable))
