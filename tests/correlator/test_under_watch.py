"""Open faults reach somebody through a real `watch`, however old or wrong their stamps."""

import time

import pytest

from tests.support.buses import until
from tests.support.processes import Service, listed_incidents

pytestmark = pytest.mark.slow
REFUSED = "ForkWork: not forking because reached max workers 50"
CORRUPT = 'ERROR "Error: failed recovering from corrupt log record 15" at line 1 in file classad_log.cpp'


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "log").mkdir()
    return tmp_path / "log"


def write(log, ago, message):
    with log.open("a") as file:
        print(time.strftime("%m/%d/%y %H:%M:%S", time.gmtime(time.time() - ago)), message, file=file)


def watching(logs):
    return Service(logs.parent / "watch.log", "watch", "--logs", logs, "--state", logs.parent / "state")


def told(logs):
    incidents = listed_incidents("--state", logs.parent / "state")
    return [item for item in incidents if item.severity != "info" and not (item.late or item.ended_at)]


def test_a_first_start_while_the_master_backs_off_from_a_corrupt_queue(logs):
    ago = 240 + sum(9 + 2**n for n in range(9))
    for n in range(10):
        write(logs / "MasterLog", ago, f'Started DaemonCore process "/usr/sbin/condor_schedd", pid and pgroup = 8{n}')
        write(logs / "SchedLog", ago, CORRUPT)
        write(logs / "MasterLog", ago, f"The SCHEDD (pid 8{n}) exited with status 4")
        write(logs / "MasterLog", ago, f"restarting /usr/sbin/condor_schedd in {9 + 2**n} seconds")
        ago -= 9 + 2**n
    with watching(logs) as watch:
        until(lambda: watch.said("job_queue_corrupt"), seconds=90)
        assert [item.kind for item in told(logs)] == ["job_queue_corrupt"]


@pytest.mark.parametrize("behind", [1200, 6 * 3600, -9 * 3600])
def test_a_fault_that_is_writing_wrong_stamps_right_now(logs, behind):
    began = time.time()

    def is_told_with_its_true_time():
        for _ in range(5):
            write(logs / "SharedPortLog", behind, REFUSED)
            time.sleep(1)
        return watch.said("saturated") and [abs(item.started_at.timestamp() - began) < 60 for item in told(logs)] == [
            True
        ]

    with watching(logs) as watch:
        until(is_told_with_its_true_time, seconds=120)


def test_a_log_directory_that_is_moved_away(logs):
    write(logs / "SchedLog", 0, "Number of Active Workers 0")
    with watching(logs) as watch:
        until(lambda: watch.said("now watching"), seconds=60)
        logs.rename(logs.with_name("elsewhere"))
        until(lambda: watch.said("source_lost"), seconds=200)
        assert [item.culprits["path"] for item in told(logs)] == [[str(logs)]]
