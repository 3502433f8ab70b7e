"""Keeps a service from holding on to the most memory that it ever needed. Does nothing without the GNU C library."""

import ctypes
import platform

M_ARENA_MAX = -8
_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Call before any thread starts: each would get a heap of its own, and keep the most that it ever used."""
    if _libc:
        _libc.mallopt(M_ARENA_MAX, 1)


def give_back_memory() -> None:
    if _libc:
        _libc.malloc_trim(0)
