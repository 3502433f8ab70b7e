"""The shipped unit on real NFS: each stall reaches Slack in time with mount, server, owners and count, and resolves.

    pytest -m slow tests/guest/test_stalls.py -s

With TRIAGE_TEST_CAPTURES=DIRECTORY it also saves what /proc showed, for tests/shipper/test_probe_on_real_nfs.py.
"""

import json
import lzma
import os
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.guest import boot, install_product, new_root
from tests.guest.root import HERE
from tests.lab import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]
WITHIN = 45
HOME, DATA = ("/nfs/home", "nfs1.example.org"), ("/nfs/data", "nfs2.example.org")
AUTOFS, SYSTEMD = ("/nfs/auto/carol", "nfs3.example.org"), ("/nfs/lazy", "nfs4.example.org")
TITLES = {"schedd": "Schedd blocked", "shadow": "Shadows hung", "starter": "Jobs blocked", "dagman": "Jobs blocked"}


class Stall(NamedTuple):
    daemon: str
    owner: str
    mount: str
    server: str


class Case(NamedTuple):
    prepare: str
    fault: str
    stalls: list[Stall]
    meanwhile: str = ""


def jobs_end(log, place, owner="alice", count=6, fault=None, meanwhile=""):
    prepare = f"submit {owner} 'log={place[0]}/{log}' 'queue {count}'; running {owner} {count}"
    fault = f"{fault or f'cut_off {place[1]}'}; end_jobs {owner}"
    return Case(prepare, fault, [Stall("shadow", owner, *place)], meanwhile)


def jobs_removed(place, before="", fault="cut_off", count=2):
    prepare = f"submit carol hold=true 'log={place[0]}/held.$(Process).log' 'queue {count}'"
    return Case(
        prepare, f"{before}\n{fault} {place[1]}; later carol condor_rm carol", [Stall("schedd", "carol", *place)]
    )


def together(*cases):
    return Case(
        "\n".join(case.prepare for case in cases),
        "\n".join(case.fault for case in cases),
        [stall for case in cases for stall in case.stalls],
    )


OWN_LOG = "own.$(Cluster).$(Process).log"
CASES = {
    "own-logs-4.2": jobs_end(OWN_LOG, HOME),
    "dagman": Case(
        'as dave \'cd /nfs/data; printf "executable=/bin/sleep\\narguments=3600\\nhold=true\\nqueue\\n" >node.sub'
        "; echo JOB A node.sub >work.dag; condor_submit_dag -f work.dag'"
        "; until condor_q -all -af DAGNodeName | grep -q A; do sleep 1; done",
        "cut_off nfs2.example.org",
        [Stall("dagman", "dave", *DATA)],
    ),
    "systemd-automount": jobs_removed(SYSTEMD, "systemctl stop nfs-lazy.mount"),
    "own-logs-3": jobs_end(OWN_LOG, DATA, "bob"),
    # On a server that is wholly dead, automount gives up within 15 s, and the schedd goes on.
    "autofs": jobs_removed(AUTOFS, "umount /nfs/auto/carol", "hang_mountd"),
    "slow-server": jobs_removed(DATA, fault="slow_down", count=60),
    "schedd-4.2": jobs_removed(HOME),
    "starters": Case(
        "submit bob should_transfer_files=NO 'output=/nfs/data/out.$(Process)' 'requirements=Go' +Go=false 'queue 2'",
        "as bob condor_qedit bob Go true; cut_off nfs2.example.org; condor_reschedule"
        "; until pgrep -x condor_starter; do sleep 0.5; done",
        [Stall("starter", "bob", *DATA)],
    ),
    "nfsd-stopped-and-unit-restarted": jobs_end(
        OWN_LOG, AUTOFS, "carol", 3, "systemctl stop nfs-server", "systemctl restart condor-triage-watch; sleep 75"
    ),
    "transfer-workers": Case(
        'submit alice executable=/bin/sh "arguments=\\"-c \'echo x >result.\\$(Process); sleep 3600; true\'\\""'
        " initialdir=/nfs/home should_transfer_files=YES transfer_executable=false log=/home/alice/local.log 'queue 3'"
        "; running alice 3",
        "cut_off nfs1.example.org; end_jobs alice",
        [Stall("shadow", "alice", *HOME)],
    ),
    "two-at-once": together(jobs_end(OWN_LOG, HOME, count=4), jobs_end(OWN_LOG, DATA, "bob", 3)),
    "shared-log-4.2": jobs_end("shared.log", HOME, count=4),
}
AGAIN = ("own-logs-4.2", "shared-log-4.2") * 2
"""Where a shadow blocks varies from run to run."""


class AccessPoint:
    def __init__(self, guest):
        self._guest, self._read, self._stalled = guest, 0, []

    def sh(self, script, seconds=600):
        return self._guest.run(f". /guest/stalls.sh\n{script}", seconds=seconds)

    def prepare(self, script, stalls=()):
        """One run of the unit sees many cases, so that each must be told from those before it.

        It starts afresh only for a stall that it would rightly call a recurrence, or part of the last one.
        """
        places = [(stall.daemon, stall.mount) for stall in stalls]
        last_mounts = {mount for _, mount in self._stalled[-1:]}
        if any(place in self._stalled or place[1] in last_mounts for place in places):
            self.sh("watch_afresh")
            self._stalled = []
        self._stalled += places
        self.sh("mend; empty_queue; systemctl start condor-triage-watch")
        self._read = len(self._guest.slack())
        self.sh(f"{script}\nwatching; sleep 10")

    def messages(self):
        """Since `prepare`: when each came, its first line, and all its words."""
        posts = self._guest.slack()[self._read :]
        return [(post["at"], post["body"]["text"], json.dumps(post["body"], ensure_ascii=False)) for post in posts]

    def first_about(self, *words, seconds):
        def found():
            return next((each for each in self.messages() if all(word in each[2] for word in words)), None)

        return wait_for(found, f"a message with {words}", seconds=seconds, every=3)

    def capture(self):
        return json.loads(self.sh("python3 /guest/capture.py")) if "TRIAGE_TEST_CAPTURES" in os.environ else None


def started(guest):
    for name in ("stalls.sh", "capture.py"):
        guest.put(f"/guest/{name}", (HERE / name).read_text())
    guest.put("/etc/condor-triage/environment", f"CONDOR_TRIAGE_SLACK_WEBHOOK={guest.webhook}\n")
    # While attributes are cached a shadow's last write succeeds, and it blocks only as it exits.
    guest.run("mountpoint -q /nfs/home || { mount -o actimeo=600 /nfs/home; mount /nfs/data; }")
    guest.run("ln -sf /opt/condor-triage/bin/condor-triage /usr/bin; systemctl start nfs-lazy.automount")
    guest.run("test -e /etc/condor-triage/token || condor-triage token")
    return AccessPoint(guest)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    root = new_root(tmp_path_factory.mktemp("guest"))
    install_product(root)
    with boot(root) as guest:
        yield started(guest)


@pytest.mark.parametrize("name", [*CASES, *AGAIN])
def test_a_stall_reaches_slack_and_resolves(host, name):
    case = CASES[name]
    host.prepare(case.prepare, case.stalls)
    before = host.capture()
    began = float(host.sh(f"{case.fault}\ndate +%s.%N").split()[-1])
    told = [host.first_about(stall.mount, seconds=3 * WITHIN) for stall in case.stalls]
    if before:
        saved = Path(os.environ["TRIAGE_TEST_CAPTURES"]) / f"{name}.json.xz"
        saved.write_bytes(lzma.compress(json.dumps([before, host.capture()]).encode()))
    for stall, (at, text, words) in zip(case.stalls, told, strict=True):
        print(f"\n{name}: after {at - began:.0f} s, at a load of {os.getloadavg()[0]:.1f}: {text}")
        assert all(word in words for word in (TITLES[stall.daemon], stall.server, stall.owner, "Do not")), words
        assert "Back again" not in words
        others = {each.mount for other in CASES.values() for each in other.stalls} - {stall.mount}
        assert not any(mount in words for mount in others)
        if stall.daemon != "schedd":
            count = int(host.sh(f"blocked condor_{stall.daemon} {stall.owner}"))
            assert re.search(rf"\b{count} (?i:{stall.daemon})( job)?s? ha", words), (count, words)
    host.sh(case.meanwhile)
    assert not any("Resolved" in text for _, text, _ in host.messages())
    mended = float(host.sh("mend; date +%s.%N"))
    for stall in case.stalls:
        at, _, _ = host.first_about("Resolved", stall.mount, seconds=400)
        print(f"{name}: resolved {at - mended:.0f} s after the server came back")
    assert all(any(stall.mount in words for stall in case.stalls) for _, _, words in host.messages()), host.messages()
    assert max(at for at, _, _ in told) - began <= WITHIN


def test_healthy_servers_under_load_page_nobody(host):
    host.prepare("")
    # The load is meant for the servers. Many more jobs at once would truly overload an emulated schedd.
    host.sh("""
        log='log=ok.$(Cluster).$(Process).log'
        submit alice arguments=20 initialdir=/nfs/home output=o should_transfer_files=YES $log max_materialize=3 \
            'queue 12'
        submit bob arguments=20 initialdir=/nfs/data 'output=o.$(Process)' $log max_materialize=3 'queue 12'
        submit carol executable=/bin/dd 'arguments=if=/dev/zero of=big.$(Process) bs=1M count=150' \
            initialdir=/nfs/home should_transfer_files=YES transfer_executable=false $log max_materialize=3 'queue 6'
    """)
    host.sh('while [ -n "$(condor_q -all -af ClusterId)" ]; do sleep 5; done; sleep 30', seconds=1800)
    assert host.sh("cat /nfs/{home,data}/ok.*.log | grep -c '^005 '") == "30\n"
    assert host.messages() == []


def test_check_tests_as_the_service_runs_and_its_advice_mends_it(host):
    host.sh("systemctl stop condor-triage-watch; rm /etc/condor-triage/token")
    before = host.sh("condor-triage check || true")
    host.sh("condor-triage token")
    after = host.sh("condor-triage check")
    print(before, after)
    assert "as the user condor-triage" in before
    # The bindings and HTCondor 23 disagree about FS logins; with 25 the service gets in as it is.
    assert ("run `condor-triage token`" in before) == ("CondorVersion: 23" in host.sh("condor_version"))
    assert re.search(r"^ok +pool \S+ schedd", after, re.MULTILINE)
    assert re.search(r"^ok +host probe +it sees into", after, re.MULTILINE)
    assert re.search(r"^ok .*slack", after, re.MULTILINE)


def test_our_own_refused_logins_page_nobody(host):
    host.sh("sed -i 's/.\\{7\\}$/AAAAAAA/' /etc/condor-triage/token")
    try:
        host.prepare("")
        for refusals in (3, 6, 9, 12):
            host.sh(f"""
                until [ "$(grep -c 'required authentication of' /var/log/condor/CollectorLog)" -ge {refusals} ]
                do sleep 3; done; sleep 3; systemctl restart condor-triage-watch
            """)
        host.sh("sleep 90")
    finally:
        host.sh("condor-triage token")
    assert host.messages() == []
