"""The deb on a booted Debian 13, and the RPM as far as a machine without EL9 allows."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.deploy.manifests import ROOT
from tests.deploy.podman import BASE
from tests.guest import boot, in_root, new_root
from tests.lab import wait_for
from tests.lab.root import debian_root
from tests.support.needs import TOOLS, unavailable
from tools.packages import NFPM

pytestmark = [pytest.mark.slow, pytest.mark.timeout(5400)]
SETTINGS = "/etc/condor-triage/settings.toml"
APT = "DEBIAN_FRONTEND=noninteractive apt-get -qy"


def built(packager, folder):
    """Two releases of this version."""
    if not (shutil.which("go") and shutil.which("rpm")):
        unavailable("the packages' tests need Go, to build nFPM, and rpm")
    subprocess.run(["go", "install", NFPM], env=os.environ | {"GOBIN": str(TOOLS / "gobin")}, check=True)
    for release in (1, 2):
        command = [sys.executable, "-m", "tools.packages", packager, f"--release={release}", f"--into={folder}"]
        subprocess.run(command, cwd=ROOT, env=os.environ | {"PATH": f"{TOOLS}/gobin:{os.environ['PATH']}"}, check=True)
    return sorted(folder.glob(f"*.{packager}"))


def test_the_deb_installs_tells_slack_upgrades_and_goes_leaving_the_state(tmp_path):
    root = new_root(tmp_path)
    first, second = (f"/root/{path.name}" for path in built("deb", root / "root"))
    with boot(root) as guest:

        def run(command, **options):
            return guest.run(command, seconds=1500, **options)

        def incidents():
            listed = json.loads(run("condor-triage incidents --format json 2>/dev/null"))["incidents"]
            return {incident["id"]: incident["kind"] for incident in listed}

        bindings = "python3 -c 'import htcondor; print(htcondor.__file__, htcondor.version())' 2>&1 || true"
        before = run(bindings)
        run(f"{APT} install {first}")
        checked = run("condor-triage setup", given=guest.webhook.encode())
        run("systemctl enable --now condor-triage-watch")
        assert (len(guest.slack()), "failed" in checked, guest.webhook in checked) == (1, False, False), checked
        assert (run(bindings), run(f"stat -c '%a %G' {SETTINGS}")) == (before, "640 condor-triage\n")
        assert "Usage" in run("setpriv --reuid=alice --regid=alice --clear-groups condor-triage why --help")
        assert "replay" in run("zcat /usr/share/man/man1/condor-triage.1.gz")
        complete = "COMP_WORDS=(condor-triage ana) COMP_CWORD=1; _condor_triage_completion condor-triage"
        assert "analyze" in run(f". /usr/share/bash-completion/completions/condor-triage; {complete}; echo $COMPREPLY")

        def told_of_crashes():
            run("pkill -SEGV condor_schedd || true")
            return "crash" in str(guest.slack())

        wait_for(told_of_crashes, "a message about the schedd", 900, every=15)
        found, settings = incidents(), run(f"cat {SETTINGS}")
        assert "daemon_crash_loop" in found.values() and "auth_failure_storm" not in found.values()

        pid = run("systemctl show -P MainPID condor-triage-watch")
        run(f"{APT} install {second}")
        assert run("systemctl is-active condor-triage-watch") == "active\n"
        assert run("systemctl show -P MainPID condor-triage-watch") != pid
        assert run(f"cat {SETTINGS}") == settings and incidents().items() >= found.items()

        run(f"{APT} remove condor-triage")
        run(f"! pgrep -u condor-triage && test ! -e /opt/condor-triage && test -s {SETTINGS}")
        run(f"{APT} purge condor-triage")
        run("test ! -e /etc/condor-triage && test -s /var/lib/condor-triage/bus/bus.sqlite")
        run("test ! -L /etc/systemd/system/multi-user.target.wants/condor-triage-watch.service")


def test_the_rpm_installs_diagnoses_upgrades_and_goes_beside_debians_python_3_11(tmp_path):
    with_rpm = 'cp -a "$1" "$0"; mount -t proc proc "$0/proc"; chroot "$0" apt-get install -y rpm systemd'
    root = tmp_path / "root"
    subprocess.run(["cp", "-a", debian_root("bookworm-rpm", with_rpm, debian_root("bookworm", BASE)), root], check=True)
    first, second = (f"/root/{path.name}" for path in built("rpm", root / "root"))
    shutil.copy(ROOT / "examples/hung-shadows.tar.xz", root / "root")
    rpm = "rpm --force-debian --nodeps"
    in_root(
        root,
        f"""
        rpm -qp --requires {first} | grep -qx python3.11
        [ $(rpm -qp --provides {first} | wc -l) = 1 ]
        [ -z "$(rpm -qpl {first} | grep -v condor-triage)" ]
        {rpm} -i {first}
        id condor-triage
        echo 'pool = "kept"' >{SETTINGS}
        {rpm} -U {second}
        [ -d /opt/condor-triage/lib/python3.11/site-packages/condor_triage/__pycache__ ]
        condor-triage analyze /root/hung-shadows.tar.xz --timezone UTC --format json >/tmp/answer
        grep -q shadows_hung_on_filesystem /tmp/answer
        grep -q '"kept"' /tmp/answer
        {rpm} -e condor-triage
        [ ! -e /opt/condor-triage ]
        [ -d /var/lib/condor-triage ]
        """,
    )
