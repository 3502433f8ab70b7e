"""`condor-triage collect` against real daemons."""

import contextlib
import os
import signal
import socket
import subprocess
import sys

import pytest

from condor_triage.bus.interface import Topic
from condor_triage.bus.opening import open_bus
from condor_triage.collector.checks import checks
from condor_triage.config.settings import Settings
from condor_triage.messages.observations import decode_observation
from condor_triage.messages.snapshot import Snapshot
from tests.lab import start_lab, wait_for
from tests.support.needs import unavailable

QUICK = "min_free = 0\n[collector]\ninterval = 1\ntimeout = 3\nslot_interval = 1\n"
# Stock security, under which logging in is optional for reading. The collector admits few; the schedd, anyone.
FEW_MAY_READ = """
use security:recommended_v9_0
SEC_PASSWORD_DIRECTORY = /srv/condor/lock
SEC_TOKEN_POOL_SIGNING_KEY_FILE = /srv/condor/POOL
TRUST_DOMAIN = example.org
SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS
COLLECTOR.ALLOW_READ = monitor@example.org, root@*, condor@*
COLLECTOR.ALLOW_WRITE = root@*, condor@*
"""
STATUS = "_CONDOR_SEC_CLIENT_AUTHENTICATION=REQUIRED condor_status"


@pytest.fixture(scope="module", params=["23", "25"])
def lab(tmp_path_factory, request):
    with start_lab(tmp_path_factory.mktemp("lab"), FEW_MAY_READ, series=request.param) as lab:
        wait_for(lambda: "Unclaimed" in lab.sh(STATUS) and lab.sh(f"{STATUS} -schedd"), "the ads")
        yield lab


@pytest.fixture
def token(lab, tmp_path):
    path = tmp_path / "token"
    path.write_text("# for the monitor\n" + lab.sh("condor_token_create -identity monitor@example.org -authz READ"))
    return path


@pytest.fixture
def silent_port():
    with socket.create_server(("127.0.0.1", 0), backlog=100) as listener:
        yield listener.getsockname()[1]


class Published:
    def __init__(self, state):
        self._bus = open_bus(Settings(state=state, min_free=0))
        self._reader = self._bus.reader([Topic.OBSERVATIONS])
        self.snapshots = []

    def next(self, condition):
        def found():
            new = [decode_observation(record.value) for record in self._reader.poll(0.2)]
            self.snapshots += [each for each in new if isinstance(each, Snapshot)]
            return next(filter(condition, self.snapshots), None)

        return wait_for(found, "a snapshot", seconds=60, every=0)


@contextlib.contextmanager
def collecting(folder, config, lab=None):
    (folder / "settings.toml").write_text(QUICK + config)
    command = [sys.executable, "-m", "condor_triage", "collect", "--state", folder / "state"]
    command += ["--config", folder / "settings.toml"]
    published = Published(folder / "state")
    with subprocess.Popen(lab.beside(*command) if lab else command, start_new_session=True) as process:
        try:
            yield published
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_it_finds_its_own_pool_and_keeps_asking_a_schedd_that_hangs(lab, token, tmp_path):
    with collecting(tmp_path, f"token_file = '{token}'", lab) as published:
        listing = published.next(lambda poll: poll.nodes)
        assert (listing.pool, listing.host, listing.interval) == (lab.host, lab.host, 1)
        assert listing.source == f"collector@{lab.host}"
        assert [(node.name, node.cpus, node.free_cpus) for node in listing.nodes] == [(lab.host, 8, 8)]
        assert "Scheduler" in {ad.type for ad in listing.ads}

        direct = published.next(lambda poll: poll.daemon == "schedd")
        assert (direct.target, direct.host, direct.error) == (lab.host, lab.host, "")
        assert [ad.type for ad in direct.ads] == ["Scheduler"]

        with lab.stalled(lab.pid("schedd")):
            hung = published.next(lambda poll: poll.daemon == "schedd" and poll.error)
        assert (hung.error, hung.seconds) == ("no answer within 3 s", 3)
        assert published.next(lambda poll: poll.daemon == "schedd" and not poll.error and poll.at >= hung.at)


def test_a_direct_query_brings_statistics_that_the_collector_lacks(lab, token):
    script = """
import sys
from pathlib import Path
from condor_triage.ads.attributes import Projection
from condor_triage.collector.queries import DaemonAddress, daemon_ads, schedd_ad
wanted = Projection({"Scheduler": ["DCfsync", "DCfsyncRuntime", "TotalIdleJobs", "NoSuchThing"]})
listed = daemon_ads(DaemonAddress("127.0.0.1", Path(sys.argv[1])), wanted, ["Scheduler"])
for answer in listed, schedd_ad(DaemonAddress(listed.schedds[0].address, None), wanted):
    print(*answer.ads[0].attributes)
"""
    printed = subprocess.run(
        lab.beside(sys.executable, "-c", script, token), capture_output=True, text=True, check=True
    )
    assert printed.stdout.splitlines() == [
        "LastHeardFrom TotalIdleJobs",
        "DCfsync DCfsyncRuntime LastHeardFrom TotalIdleJobs",
    ]


def test_tokens_failover_and_a_dead_pool_beside_a_live_one(lab, token, silent_port, tmp_path):
    live, dead = f"127.0.0.1:{lab.let_out()}", f"127.0.0.1:{silent_port}"
    pools = {"dead": ([dead], token), "live": ([live], token), "spare": ([dead, live], token), "locked": ([live], "")}
    config = "".join(
        f"[[collector.pools]]\nname = '{name}'\naddress = {addresses}\nschedds = []\n"
        + (f"token_file = '{file}'\n" if file else "")
        for name, (addresses, file) in pools.items()
    )
    with collecting(tmp_path, config) as published:
        assert published.next(lambda poll: poll.pool == "dead").error == "no answer within 3 s"
        first = next(poll for poll in published.snapshots if poll.pool in ("dead", "live"))
        assert (first.pool, first.error) == ("live", "")

        assert published.next(lambda poll: poll.pool == "spare" and poll.ads).target == live
        assert published.next(lambda poll: poll.pool == "spare" and poll.error).target == dead
    assert not any(poll.pool == "locked" and poll.error for poll in published.snapshots), "that is no fault of the pool"
    secret = token.read_text().split()[-1].rpartition(".")[2]
    assert not any(secret in poll.model_dump_json() for poll in published.snapshots)


def test_check_says_what_keeps_it_out(lab, token, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as gone:
        closed_port = gone.getsockname()[1]

    def outcome(**more):
        section = {"address": f"127.0.0.1:{lab.let_out()}", "schedds": [], **more}
        (check,) = checks(Settings(collector=section))
        return check

    assert outcome(token_file=token).status == "ok"
    assert "does not let us in" in (without := outcome()).detail
    assert "condor_token_create" in without.remedy
    (stranger := tmp_path / "stranger").write_text(
        lab.sh("condor_token_create -identity stranger@example.org -authz READ")
    )
    advised = outcome(token_file=stranger).remedy.split("`")[1].replace("ALLOW_READ", "COLLECTOR.ALLOW_READ")
    lab.sh('cat >>"$CONDOR_CONFIG"; condor_reconfig', stdin=f"{advised}\n")
    wait_for(lambda: outcome(token_file=stranger).status == "ok", "the advice to take effect", seconds=60, every=1)
    (forged := tmp_path / "forged").write_text(token.read_text()[:-8] + "AAAAAAA")
    assert f"does not accept {forged}" in outcome(token_file=forged).remedy
    assert "Connection refused" in outcome(address=f"127.0.0.1:{closed_port}").detail
    assert outcome(token_file=tmp_path / "nothing").detail.endswith("nothing: No such file or directory")


def test_the_token_is_sent_to_a_schedd_too_and_one_that_it_refuses_is_our_own_trouble(lab, token, tmp_path):
    script = """
import sys
from pathlib import Path
import htcondor2
from condor_triage.collector.login import logged_in
htcondor2.param["SEC_DEFAULT_AUTHENTICATION"] = "OPTIONAL"  # as on a host with no HTCondor configuration
htcondor2.param["SEC_TOKEN_POOL_SIGNING_KEY_FILE"] = "/nonexistent"
with logged_in(Path(sys.argv[1])):
    schedd = htcondor2.Schedd(htcondor2.Collector(sys.argv[2]).query(htcondor2.AdType.Schedd)[0])
    print(htcondor2.ping(sys.argv[2], "READ").get("MyRemoteUserName"), schedd.query())
"""
    address = lab.sh(f"{STATUS} -schedd -af MyAddress").strip()
    (forged := tmp_path / "forged").write_text(token.read_text()[:-8] + "AAAAAAA")

    def asked_with(file):
        done = subprocess.run(lab.beside(sys.executable, "-c", script, file, address), capture_output=True, text=True)
        return done.stdout or done.stderr

    assert asked_with(token) == "monitor@example.org []\n"
    assert "Denied: it does not let us in" in asked_with(forged)


def test_with_dns_down_loading_the_bindings_has_a_deadline():
    if os.geteuid() != 0:
        unavailable("a host name of its own needs root")
    script = """
import socket, threading
from condor_triage.collector.deadline import NotLoaded, within
socket.sethostname("nowhere.invalid")
try:
    within(1, threading.Event(), int, load_within=3)
except NotLoaded as trouble:
    print(trouble)
"""
    printed = subprocess.check_output(["unshare", "--net", "--uts", sys.executable, "-c", script], text=True)
    assert printed == "HTCondor's bindings did not load within 3 s\n"
