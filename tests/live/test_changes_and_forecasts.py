"""A bad push, a filling SPOOL and a leak, on real daemons under `watch`, with HTCondor's default timers."""

import contextlib
import time

import pytest

from condor_triage.config.settings import Settings
from tests.lab import start_lab, wait_for
from tests.live.watching import alarms, configuration_reported, coverage

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]
CONFIG = "NUM_CPUS = 4\nLOCAL_CONFIG_DIR = /srv/config.d\nCREATE_CORE_FILES = false\n"
SMALL_SPOOL = f"""
CONFIG, STOCK_TIMERS = {CONFIG!r}, True
def prepare(pool):
    pool.sh("mount -t tmpfs -o size=120m,mode=755 tmpfs /srv/condor/spool; chown condor: /srv/condor/spool")
"""
LEAK = """
import socket, time
held = []
for _ in range(900):
    held.append(socket.create_connection(("127.0.0.1", 9618)))
    time.sleep(0.7)
"""


@contextlib.contextmanager
def watched(lab, folder):
    settings = Settings(state=folder / "state")
    with lab.running("watch", "--state", settings.state):
        wait_for(lambda: coverage(settings) and configuration_reported(settings), "watch to start")
        yield settings
        assert coverage(settings).failed_rules == {}


def first_alarm(settings, seconds):
    return wait_for(lambda: alarms(settings), "an alarm", seconds, every=2)[0]


def reconfigure(lab, file, text):
    lab.sh(f"mkdir -p /srv/config.d; cat > /srv/config.d/{file}; condor_reconfig", stdin=text)


@pytest.mark.parametrize("series", ["23", "25"])
def test_a_bad_push_is_named_within_two_minutes_of_its_first_harm(series, tmp_path):
    jobs = "executable=/bin/sleep\narguments=10\nqueue 3\n"
    with start_lab(tmp_path, CONFIG, stock_timers=True, series=series) as lab, watched(lab, tmp_path) as settings:
        reconfigure(lab, "10-harmless", "START = RequestCpus < 99\nDB_PASSWORD = hunter2\n")
        lab.submit("alice", jobs)
        wait_for(lambda: not lab.sh("condor_q -all -af ProcId"), "the first jobs to finish", 240, every=2)
        time.sleep(120)
        assert alarms(settings) == []
        reconfigure(lab, "50-push", 'NEGOTIATOR_SLOT_CONSTRAINT = FarmRole == "prod"\nPRIORITY_HALFLIFE = 43200\n')
        lab.submit("bob", jobs)
        harmed = time.time()
        incident = first_alarm(settings, 300)
        took = time.time() - harmed
        print(f"named after {took:.0f} s: {incident.summary}")
        assert (incident.kind, "NEGOTIATOR_SLOT_CONSTRAINT" in incident.summary) == ("bad_configuration", True)
        assert took <= 120
        reconfigure(lab, "50-push", "")
        wait_for(lambda: all(each.ended_at for each in alarms(settings)), "recovery", 300, every=2)
        assert "DB_PASSWORD" in {change.setting for change in incident.changes}
    assert not [file for file in settings.state.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


def test_a_spool_that_fills_over_twenty_minutes_is_announced_ten_minutes_ahead(tmp_path):
    (tmp_path / "small_spool.py").write_text(SMALL_SPOOL)
    with start_lab(tmp_path, scenario=tmp_path / "small_spool.py") as lab, watched(lab, tmp_path) as settings:
        lab.background_jobs(every=40, count=1)
        lab.sh("install -d -o carol /srv/condor/spool/77")
        fill = "for n in $(seq 260); do head -c 512k /dev/zero > /srv/condor/spool/77/$n; sleep 5; done"
        lab.spawn(fill, "carol")
        forecast, announced = first_alarm(settings, 1200), time.time()
        wait_for(lambda: lab.sh("df --output=avail /srv/condor/spool").split()[-1] == "0", "a full disk", 1500, every=5)
        ahead = time.time() - announced
        print(f"announced {ahead:.0f} s ahead: {forecast.summary}")
        assert (forecast.kind, forecast.culprits["user"]) == ("disk_filling", ["carol"])
        assert ahead >= 600
        wait_for(lambda: alarms(settings)[0].kind == "disk_full", "the fault", every=2)
        assert [each.id for each in alarms(settings)] == [forecast.id]


def test_a_leak_of_connections_is_announced_before_the_limit(tmp_path):
    config = f"{CONFIG}SHARED_PORT_MAX_FILE_DESCRIPTORS = 1024\nSEC_TCP_SESSION_DEADLINE = 3600\n"
    with start_lab(tmp_path, config, stock_timers=True) as lab, watched(lab, tmp_path) as settings:
        lab.path("/srv/leak.py").write_text(LEAK)
        lab.spawn("python3 /srv/leak.py")
        incident = first_alarm(settings, 600)
        print(incident.summary)
        assert (incident.kind, incident.culprits) == ("daemon_nearing_limit", {"daemon": ["shared_port"]})
