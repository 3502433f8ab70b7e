"""Three shippers, each in a network namespace of its own, report to one `watch`."""

import os
import shutil
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager

from condor_triage.bus.opening import open_bus
from condor_triage.config.settings import Settings
from tests.lab.lab import OWN_NETWORK
from tests.lab.relay import Relay
from tests.support.buses import until
from tests.support.needs import unavailable
from tests.support.processes import DECISIVE_LINES, TRIAGE, Service, append, listed_incidents, triage
from tests.support.slack import HOOK_PATH, Slack
from tests.watch.test_kills import engine_of

HUB = "192.0.2.1"
HOSTS = [f"host{number}.example.org" for number in range(3)]


def ip(namespace, *commands):
    subprocess.run(["ip", "-n", namespace, "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextmanager
def namespace(name):
    name = f"triage{os.getpid()}{name}"
    if subprocess.run(f"ip netns add {name}", shell=True, capture_output=True).returncode:
        unavailable("network namespaces need root and iproute2")
    try:
        ip(name, "link set lo up")
        yield name
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


def inside(name):
    return [shutil.which("nsenter"), f"--net=/run/netns/{name}", *TRIAGE]


def test_a_fault_on_each_is_told_once_and_no_line_is_lost_through_a_cut_link_and_kills(tmp_path):
    state, shippers, written = tmp_path / "state", {}, Counter()
    with ExitStack() as stack:
        centre, slack = stack.enter_context(namespace("hub")), stack.enter_context(Slack())
        ip(centre, "link add site type bridge", f"addr add {HUB}/24 dev site", "link set site up")
        slack_port = int(slack.url.rpartition(":")[2])
        stack.enter_context(closing(Relay(f"/run/netns/{centre}", slack_port, OWN_NETWORK, slack_port)))
        env = {"CONDOR_TRIAGE_HUB_LISTEN": f"{HUB}:8620", "CONDOR_TRIAGE_SLACK_WEBHOOK": slack.url + HOOK_PATH}
        watch = Service(tmp_path / "watch.log", "watch", "--state", state, env=env, program=inside(centre))
        stack.enter_context(watch)

        def write(host, log="ShadowLog", lines=("(7.0) (99): Initializing a VANILLA shadow for job 7.0",) * 50):
            append(tmp_path / host / "log" / log, *lines)
            written[host] += len(lines)

        def write_everywhere(rounds=10):
            for _ in range(rounds):
                for host in HOSTS:
                    write(host)
                time.sleep(0.1)

        for number, host in enumerate(HOSTS):
            own, home = stack.enter_context(namespace(number)), tmp_path / host
            ip(centre, f"link add to{number} up master site type veth peer name eth0 netns {own}")
            ip(own, f"addr add 192.0.2.{number + 10}/24 dev eth0", "link set eth0 up")
            (home / "log").mkdir(parents=True)
            write(host)
            (home / "settings.toml").write_text(triage("enroll", host, "--state", state, env=env).stdout)
            flags = ["--config", home / "settings.toml", "--logs", home / "log", "--state", home / "state"]
            shipper = Service(home / "ship.log", "ship", *flags, env={"CONDOR_TRIAGE_HOST": ""}, program=inside(own))
            shippers[host] = stack.enter_context(shipper)
        bus = stack.enter_context(closing(open_bus(Settings(state=state, min_free=0))))

        def lines_known():
            known = Counter()
            for log in engine.coverage().logs if (engine := engine_of(bus)) else ():
                known[log.host] += log.lines
            return known

        until(lambda: lines_known() == written)
        faults = {host: (host, log, [line]) for host, (log, line) in zip(HOSTS, DECISIVE_LINES, strict=True)}

        ip(centre, "link set to0 down")
        write(*faults[HOSTS[0]])
        write_everywhere()
        shippers[HOSTS[1]].kill()
        write(*faults[HOSTS[1]])
        write_everywhere()
        watch.kill()
        write(*faults[HOSTS[2]])
        write_everywhere()
        for service in shippers[HOSTS[0]], shippers[HOSTS[2]]:
            service.kill()  # with records in their spools
        for service in (watch, *shippers.values()):
            service.start()
        write_everywhere()
        until(lambda: shippers[HOSTS[0]].said("spooling"))
        ip(centre, "link set to0 up")

        until(lambda: lines_known() == written, 180)
        until(lambda: len(found := listed_incidents("--state", state)) >= 3 and all(map(slack.about, titles(found))))
        found = listed_incidents("--state", state)
        assert sorted(incident.host for incident in found if incident.kind != "source_lost") == HOSTS
        # That a daemon has stayed down is a new symptom, and follows as an update.
        announced = [[post for post in slack.about(title) if "Update (" not in post.words] for title in titles(found)]
        assert list(map(len, announced)) == [1, 1, 1]


def titles(incidents):
    return [incident.title for incident in incidents if incident.kind != "source_lost"]
