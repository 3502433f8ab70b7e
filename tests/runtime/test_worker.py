import os
import signal
import time
from concurrent.futures import CancelledError

from condor_triage.runtime.worker import stop_if_unwanted, workers
from tests.support.buses import until


def work_for_ever(sign):
    sign.touch()
    while True:
        stop_if_unwanted()
        time.sleep(0.01)


def test_work_that_is_under_way_is_given_up_on_leaving(tmp_path):
    with workers(1) as executor:
        endless = executor.submit(work_for_ever, tmp_path / "begun")
        until((tmp_path / "begun").exists)
    assert isinstance(endless.exception(), CancelledError)


def test_a_signal_to_the_whole_command_neither_reaches_a_worker_nor_runs_the_parents_handler_there():
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with workers(1) as executor:
            assert executor.submit(os.getpgrp).result() != os.getpgrp()
            assert executor.submit(signal.getsignal, signal.SIGTERM).result() == signal.SIG_DFL
    finally:
        signal.signal(signal.SIGTERM, before)
