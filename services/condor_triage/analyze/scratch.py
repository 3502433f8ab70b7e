"""A private temporary folder for what cannot be read twice or in place."""

import shutil
import time
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

from condor_triage.analyze.files import DAMAGE, File, describe_damage
from condor_triage.analyze.notes import Notes
from condor_triage.errors import UserError

MIN_FREE = 200 << 20


class Scratch:
    def __init__(self, folder: Path, on_work: Callable[[], object] = lambda: None) -> None:
        self._folder, self._numbers, self._on_work = folder, count(), on_work

    def new_path(self) -> Path:
        return self._folder / str(next(self._numbers))

    def check_room(self, path: str) -> None:
        """Called for each chunk that is written."""
        self._on_work()
        if shutil.disk_usage(self._folder).free < MIN_FREE:
            raise UserError(f"{path}: no room to unpack it in {self._folder.parent}; set TMPDIR to a larger place")

    def store(self, path: str, chunks: Iterable[bytes], notes: Notes, modified: int | None = None) -> File:
        """`path` is the name that the user will see. What comes before any damage is kept, with a warning."""
        target = self.new_path()
        with target.open("wb") as copy:
            try:
                for chunk in chunks:
                    self.check_room(path)
                    copy.write(chunk)
            except DAMAGE as error:
                notes.warn(path, describe_damage(error))
            return File(path, str(target), copy.tell(), int(time.time()) if modified is None else modified)
