"""Ways to harm a pool that several scenarios use."""

import contextlib
import os
import signal
import socket
import time
from pathlib import Path

FAKETIME = (
    "LD_PRELOAD=/usr/lib/x86_64-linux-gnu/faketime/libfaketime.so.1 FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1"
)
MASTER_ON_FAKE_CLOCK = f"{FAKETIME} FAKETIME_TIMESTAMP_FILE=/srv/offset FAKETIME_CACHE_DURATION=1 exec condor_master -f"


def prepare_fake_clock(pool):
    pool.sh("mount -t tmpfs -o mode=1777 tmpfs /dev/shm")
    set_clock_offset(0)


def set_clock_offset(seconds):
    Path("/srv/offset.new").write_text(f"{seconds:+d}\n")
    os.rename("/srv/offset.new", "/srv/offset")


def slow_down_fsync(pool, milliseconds, seconds):
    """Each of the schedd's calls takes that much longer."""
    delay = pool.spawn(
        f"exec strace -o /dev/null -p {pool.pid('schedd')} -e trace=fsync,fdatasync "
        f"-e inject=fsync,fdatasync:delay_enter={milliseconds}ms"
    )
    time.sleep(seconds)
    os.killpg(delay.pid, signal.SIGTERM)


def job_wrapper(when_broken):
    """Gives the setting for a wrapper that runs this command instead of the job while /srv/broken.HOST exists."""
    wrapper = Path("/srv/wrapper")
    wrapper.write_text(f'#!/bin/sh\n[ -e "/srv/broken.$(hostname)" ] && {when_broken}\nexec "$@"\n')
    wrapper.chmod(0o755)
    return f"USER_JOB_WRAPPER = {wrapper}"


def leak_connections(seconds):
    """Two a second to the pool's port, all closed at the end."""
    with contextlib.ExitStack() as leaked:
        for _ in range(2 * seconds):
            with contextlib.suppress(OSError):
                leaked.enter_context(socket.create_connection(("127.0.0.1", 9618), 1))
            time.sleep(0.5)
