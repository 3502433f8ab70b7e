"""Runs a call in a process of its own, which can be ended whatever it waits for.

HTCondor's bindings hold the interpreter's lock for a whole query and have no overall timeout.
"""

import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.util import get_temp_dir
from typing import TypeVar

T = TypeVar("T")
START_WITHIN = 60
LOAD_WITHIN = 15
LOAD_WITHIN_VARIABLE = "HTCONDOR_BINDINGS_LOAD_WITHIN"
LOOK_EVERY = 0.25


class NoAnswer(Exception):
    """The daemon did not give an answer."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(reason, seconds)
        self.reason, self.seconds = reason, seconds


class NotAsked(Exception):
    """The trouble is on our side, and says nothing about the pool."""


class NotLoaded(NotAsked):
    """No question can be put to any daemon."""


def within(
    seconds: float, stopping: threading.Event, call: Callable[[], T], load_within: int = LOAD_WITHIN, once: bool = False
) -> tuple[T, float]:
    """Returns the result of a picklable call and how long it took, or raises NoAnswer or NotAsked.

    The first call also loads the bindings, which a service can afford to wait longer for than a person.
    `once` is for a command without threads that makes one call: a plain fork spares it a second start of Python.
    """
    os.environ[LOAD_WITHIN_VARIABLE] = str(load_within)
    get_temp_dir()  # made here, the children share it and this process removes it
    # Forked from a server that has loaded the bindings, a child starts in milliseconds and shares its memory.
    context = multiprocessing.get_context("fork") if once else multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "condor_triage.collector.preload"])
    try:
        receiving, sending = context.Pipe(duplex=False)
        with receiving, sending:
            child = context.Process(target=_answer, args=(sending, seconds, call), daemon=True)
            try:
                child.start()
            except (EOFError, ConnectionError):
                raise NotLoaded(f"HTCondor's bindings did not load within {load_within} s") from None
            sending.close()
            try:
                return _await(receiving, seconds, stopping)
            finally:
                child.kill()
                child.join(1)
    except (OSError, EOFError) as error:
        raise NotAsked(f"the querying process failed ({str(error) or 'it ended without an answer'})") from None


def _await(receiving: Connection, seconds: float, stopping: threading.Event) -> tuple[T, float]:
    # The clock starts when the child does: a busy monitor must not make the pool look slow.
    if not _readable(receiving, START_WITHIN, stopping):
        raise NotAsked("the querying process did not start")
    receiving.recv()
    if not _readable(receiving, seconds, stopping):
        raise NoAnswer(f"no answer within {seconds:g} s", seconds)
    outcome: tuple[T, float] | Exception = receiving.recv()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _readable(receiving: Connection, seconds: float, stopping: threading.Event) -> bool:
    end = time.monotonic() + seconds
    while not receiving.poll(max(0, min(LOOK_EVERY, end - time.monotonic()))):
        if stopping.is_set():
            raise NotAsked("stopping")
        if time.monotonic() >= end:
            return False
    return True


def _answer(sending: Connection, seconds: float, call: Callable[[], object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.alarm(math.ceil(seconds) + START_WITHIN)  # ends it even if the parent has been killed
    try:
        sending.send("started")
        start = time.monotonic()
        try:
            sending.send((call(), time.monotonic() - start))
        except ConnectionRefusedError as error:
            sending.send(NoAnswer(str(error), time.monotonic() - start))
        except NotAsked as error:
            sending.send(error)
    except BrokenPipeError:
        pass  # nobody is waiting any more
