"""Advice can be followed as it stands, and does no harm unannounced."""

import re
import shlex
import time
from functools import cache

import pytest

from condor_triage.diagnosis.catalogue import built_in
from condor_triage.diagnosis.runbook import parse_version
from tests.lab import SUITES, start_lab, wait_for
from tests.support import recordings
from tests.support.advice import STOPS_JOBS, commands_in, texts_in_the_source, warns
from tests.support.engine_runs import final, observed, revisions

HOST = "ap1.example.org"
JOB = "executable=/bin/sleep\narguments=7777\nqueue\n"
PLACEHOLDERS = {
    r"\bcondor_ce_": "condor_",  # a CE's tools are these with another configuration
    r"-daemon NAME": "-daemon SCHEDD",
    r"(config_val.*) NAME": r"\1 LOG",
    r"\b(?:HOST|NODE|NAME)\b|(?<![\w/.-])(?:[\w-]+\.)+example\.\w+": HOST,
    r"\b(?:SERVER|ADDRESS)\b": "127.0.0.1",
    r"\bPID\b|(?<=/proc/)\d+|(?<=-CONT )\d+|(?<=-p )\d+": "$(pgrep -o condor_schedd)",
    r"\bUSER\b": "alice",
    r"\bDAEMON\b": "schedd",
    r"\bLEVEL\b": "READ",
    r"\bN\b": "13",
    r"\b(?:JOB|CLUSTER)\b": "1",
    r"\b(?:PATH|DIR|MOUNT)\b": "/srv/condor/log",
    r"\b(?:FILE|PROXY)\b": "/srv/condor/log/MasterLog",
}
ON_THE_POOLS_FILES = {
    *("cat", "chmod", "chown", "cp", "df", "du", "free", "getent", "grep", "head", "kill", "ls", "pgrep", "ps"),
    *("sort", "ss", "stat", "tail", "time", "uniq", "uptime", "wc", "findmnt", "openssl", "find", "ip"),
}
NOT_IN_THE_LAB = {
    *("chronyc", "dmesg", "journalctl", "systemctl", "sysctl", "timedatectl", "umount", "mount", "ping"),
    *("dig", "iostat", "nfsstat", "nfsiostat", "rpcinfo", "showmount", "voms-proxy-info", "nc"),
}
"""They act on the kernel, systemd or a network that the lab shares or lacks, or are not installed. Only parsed."""
REJECTED = re.compile(
    r"usage:|unrecognized|unknown (?:option|argument|command|daemon|flag)|invalid (?:option|argument|constraint)"
    r"|command not found|syntax error|parse error|can't find address|requires (?:an|another) argument"
    r"|Traceback|^TIMEOUT",
    re.IGNORECASE | re.MULTILINE,
)
NOTHING_TO_ACT_ON = re.compile(
    r"Couldn't find|Job \S+ not found|No such file|Not defined|There are no|not held|has no", re.IGNORECASE
)


def test_advice_that_stops_jobs_says_so():
    harmful = [
        (path.name, text) for path, text in texts_in_the_source() if any(map(STOPS_JOBS.search, commands_in(text)))
    ]
    assert harmful
    assert [(name, text) for name, text in harmful if not warns(text)] == []


@pytest.mark.parametrize(
    ("text", "unannounced"),
    [
        ("Then run `condor_restart` there.", True),
        ("Restart it: `condor_restart -schedd`.", True),
        ("`condor_restart`, which evicts its running jobs.", False),
        ("`condor_off -peaceful -startd` takes it out.", False),
    ],
)
def test_the_check_knows_a_warning_from_none(text, unannounced):
    assert (any(map(STOPS_JOBS.search, commands_in(text))) and not warns(text)) == unannounced


def test_every_fault_says_what_not_to_do():
    silent = {kind for kind, runbook in built_in().runbooks.items() if not runbook.do_not}
    assert silent <= {"source_lost", "unexplained_errors"}  # they name no fault of the pool


@cache
def recorded_advice():
    general = {advice.text for runbook in built_in().runbooks.values() for advice in runbook.advice}
    incidents = [incident for name in recordings.NAMES for incident in final(revisions(observed(name)))]
    return [(incident.kind, text) for incident in incidents for text in incident.advice if text not in general]


def advised(version):
    """The commands of every runbook and of every recording's incidents, with this pool's names, and their kinds."""
    texts = [(kind, text) for kind, runbook in built_in().runbooks.items() for text in runbook.advice_for(version)]
    by_shape = {}
    for kind, text in [*texts, *recorded_advice()]:
        for command in commands_in(text):
            for placeholder, name in PLACEHOLDERS.items():
                command = re.sub(placeholder, name, command)
            by_shape.setdefault(re.sub(r"\d+|alice|bob|carol|dave", "", command), (command, kind))
    return dict(by_shape.values())


def complaint(lab, command):
    programs = set(re.findall(r"(?:^|[|;&] *|\$\()([a-z][\w.-]*)", re.sub(r"'[^']*'", "''", command)))
    others = {program for program in programs if not program.startswith("condor_")} - ON_THE_POOLS_FILES
    if others == {"condor-triage"}:
        done = lab.triage(*shlex.split(command)[1:], "--help")
        return done.stderr if done.returncode else ""
    if unknown := others - NOT_IN_THE_LAB:
        return f"add {sorted(unknown)} to one of this test's lists of programs"
    if "condor_qedit" in command:  # it refuses a job that is not there
        cluster = lab.submit("bob", f"hold=true\n{JOB}").partition(".")[0]
        command = re.sub(r"(?<=condor_qedit )\d+(\.\d+)?", cluster, command)
    output = lab.sh(f"timeout 20 bash {'-n' * bool(others)} -c {shlex.quote(command)}; echo status $?")
    fine = "status 124\n" if command.startswith("condor_diagnostics") else "status 0\n"  # it runs until interrupted
    failed = not output.endswith(fine) and command.startswith("condor_") and "grep" not in programs
    return output[-400:] if REJECTED.search(output) or (failed and not NOTHING_TO_ACT_ON.search(output)) else ""


def running_job(lab):
    return lab.sh("pgrep -f 'slee[p].* 7777|exec[.]exe 7777'").strip()


def back_to_work(lab):
    def ready():
        lab.sh(f"condor_on; condor_on -schedd; condor_on -startd; condor_drain -cancel {HOST}")
        return "Total for" in lab.sh("condor_q") and lab.sh("condor_status -af Machine").startswith(HOST)

    wait_for(ready, "the daemons", every=2)
    if not running_job(lab):
        lab.sh("condor_rm -all")
        lab.submit("alice", JOB)
    return wait_for(lambda: running_job(lab), "a job to run", every=1)


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("series", SUITES)
def test_every_advised_command_is_accepted_and_stops_jobs_only_if_known_to(series, tmp_path):
    config = "NEGOTIATOR_INTERVAL = 5\nNEGOTIATOR_CYCLE_DELAY = 2\nMASTER_BACKOFF_CONSTANT = 1\n"
    with start_lab(tmp_path, config, series=series) as lab:
        commands, complaints = advised(parse_version(lab.sh("condor_version"))), {}
        job = back_to_work(lab)
        for command in sorted(commands, key=lambda command: ("-peaceful" in command, command)):
            if said := complaint(lab, command):
                complaints[commands[command], command] = said
            if re.search(r"\bcondor_(?!q|status|config_val|history|who|ping|version|userprio)", command):
                time.sleep(4)
                if running_job(lab) != job and not STOPS_JOBS.search(command):
                    complaints[commands[command], command] = "it stopped a running job"
                if "-peaceful" in command:  # it waits for the job
                    lab.sh("condor_rm -all")
                    time.sleep(8)
                job = back_to_work(lab)
        print(f"{len(commands)} commands")
        assert len(commands) > 50
        assert not complaints, "\n".join(f"{kind}: `{command}`: {said}" for (kind, command), said in complaints.items())
