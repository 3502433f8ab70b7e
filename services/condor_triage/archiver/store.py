"""Where the archive's files are: a directory here, or a bucket (s3.py)."""

import contextlib
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Protocol

from condor_triage.errors import UserError
from condor_triage.runtime.disk import has_room

DRAFTS = "v1/drafts"
DRAFT_PREFIX = "condor-triage-draft-"
ABANDONED_AFTER = 600


class StoreError(UserError):
    """Nothing has been lost by it: what could not be written is still on the bus."""


class StoredFile(NamedTuple):
    name: str
    size: int
    modified: float


class Store(Protocol):
    """Keys are paths with `/`. A folder that does not exist is empty. Every call may raise StoreError."""

    location: str

    def folders(self, folder: str) -> list[str]: ...

    def files(self, folder: str) -> list[StoredFile]: ...

    def read(self, key: str) -> bytes | None:
        """None if there is no such file."""

    def write(self, key: str, data: bytes) -> None:
        """The file appears whole or not at all, and is durable on return."""

    def delete(self, key: str) -> None: ...

    def tidy(self) -> None:
        """Removes what interrupted writes have left."""

    def test_writing(self) -> None:
        """Leaves nothing behind, not even a folder, whose owner might be the wrong one."""


class DirectoryStore:
    def __init__(self, root: Path, min_free: int = 0) -> None:
        self._root, self._min_free = root, min_free
        self.location = str(root)

    def folders(self, folder: str) -> list[str]:
        return sorted(entry.name for entry in self._scan(folder) if entry.is_dir(follow_symlinks=False))

    def files(self, folder: str) -> list[StoredFile]:
        found = []
        for entry in self._scan(folder):
            with contextlib.suppress(FileNotFoundError):
                if entry.is_file(follow_symlinks=False):
                    found.append(StoredFile(entry.name, entry.stat().st_size, entry.stat().st_mtime))
        return found

    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreError(f"{self._root / key}: {error.strerror}") from None

    def write(self, key: str, data: bytes) -> None:
        """A crash before the rename leaves a draft, which readers never see and `tidy` removes."""
        path = self._root / key
        try:
            self._make(self._root / DRAFTS)
            self._need_room(self._root, len(data))
            descriptor, draft = tempfile.mkstemp(prefix=DRAFT_PREFIX, dir=self._root / DRAFTS)
            try:
                with open(descriptor, "wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(descriptor)
                self._make(path.parent)
                os.replace(draft, path)
            except OSError:
                Path(draft).unlink(missing_ok=True)
                raise
            _sync(path.parent)
        except OSError as error:
            raise StoreError(f"{self._root}: cannot write to the archive: {error.strerror}") from None

    def delete(self, key: str) -> None:
        path = self._root / key
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"{path}: cannot delete it: {error.strerror}") from None
        if path.parent.name.startswith("day="):
            with contextlib.suppress(OSError):  # only the last file takes its folder along
                path.parent.rmdir()

    def tidy(self) -> None:
        for draft in self.files(DRAFTS):
            if draft.name.startswith(DRAFT_PREFIX) and draft.modified < time.time() - ABANDONED_AFTER:
                self.delete(f"{DRAFTS}/{draft.name}")

    def test_writing(self) -> None:
        nearest = next(path for path in (self._root, *self._root.absolute().parents) if os.path.exists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise StoreError(f"{nearest}: not a directory that this user can write")
        self._need_room(nearest, 0)

    def _need_room(self, folder: Path, size: int) -> None:
        if not has_room(folder, self._min_free, size):
            raise StoreError(
                f"{self._root}: the disk is full (less than min_free, {self._min_free / 2**20:,.0f} MiB, would be"
                " left), so nothing more is archived. Free some space, or lower archive.max_size"
            )

    def _scan(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(self._root / folder))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise StoreError(f"{self._root / folder}: {error.strerror}") from None

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make(folder.parent)
            folder.mkdir(mode=0o700, exist_ok=True)
            _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
