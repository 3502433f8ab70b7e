import ctypes
import os
import signal

from tests.lab import wait_for
from tests.support.processes import Service


def test_a_signal_that_reaches_another_thread_stops_the_service(tmp_path):
    with Service(tmp_path / "log", "correlate", "--state", tmp_path / "state") as service:
        wait_for(lambda: service.said("partition(s)"), "the start")
        pid = service.process.pid
        thread = next(task for task in map(int, os.listdir(f"/proc/{pid}/task")) if task != pid)
        assert ctypes.CDLL(None).tgkill(pid, thread, signal.SIGTERM) == 0
        assert service.process.wait(60) == 0
