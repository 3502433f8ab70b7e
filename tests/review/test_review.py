import json
import re

import pytest
from click.testing import CliRunner

from condor_triage.cli.main import main
from tests.lab import start_lab
from tests.support.host_reports import FILE, summary

SLOTS = 'MyType = "Machine"\nName = "slot1@ep1"\nMachine = "ep1"\nCpus = 4\nNodeIsHealthy = true\n\n'


def reviewed(tmp_path, settings, version="25.0.3", ads=""):
    (tmp_path / "summary.txt").write_text(summary(settings, version))
    (tmp_path / "slots.long").write_text(ads)
    result = CliRunner().invoke(main, ["review", str(tmp_path), "--format", "json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["findings"]


@pytest.mark.parametrize(
    ("name", "value", "write"),
    [
        ("MAX_JOBS_RUNING", "500", "MAX_JOBS_RUNNING = 500"),
        ("SCHEDD.MAX_JOBSRUNNING", "500", "SCHEDD.MAX_JOBS_RUNNING = 500"),
        ("MAX_RUNNING_JOBS", "500", "MAX_JOBS_RUNNING = 500"),
        ("ALLOW_WIRTE", "$(ALLOW_WIRTE) ep1", "ALLOW_WRITE = $(ALLOW_WIRTE) ep1"),
        ("HOSTALLOW_WRITE", "*.example.org", "ALLOW_WRITE = *.example.org"),
        ("JOB_ROUTER_ENTRIES", "[]", ""),
        ("START", 'Owner = "a=b" and (Cpus > 1', 'START = Owner == "a=b" && (Cpus > 1)'),
        ("SYSTEM_PERIODIC_HOLD", "JobStatus == 2 # running", "SYSTEM_PERIODIC_HOLD = JobStatus == 2"),
        ("MAX_JOBS_PER_OWNER", "20k", "MAX_JOBS_PER_OWNER = 100000"),
        ("NEGOTIATOR_CONSIDER_PREEMPTION", '"false"', "NEGOTIATOR_CONSIDER_PREEMPTION = false"),
        ("SEC_DEFAULT_AUTHENTICATION_METHODS", "FS, CLAIMTOBE", "SEC_DEFAULT_AUTHENTICATION_METHODS = FS"),
        ("ALLOW_DAEMON", "*", "ALLOW_DAEMON = condor@* condor_pool@*"),
        ("ENABLE_USERLOG_LOCKING", "True", "ENABLE_USERLOG_LOCKING = false"),
        ("SCHEDD_QUERY_WORKERS", "0", "SCHEDD_QUERY_WORKERS = 8"),
        ("RANK", "-TARGET.QDate", "RANK = <the same without qdate>"),
    ],
)
def test_a_harmful_setting_is_named_with_its_file_and_the_line_to_write(name, value, write, tmp_path):
    [finding] = reviewed(tmp_path, {name: value})
    assert (finding["setting"], finding["file"], finding["write"]) == (name, FILE, write)
    assert finding["severity"] != "info"


def test_a_sites_own_macros_and_settings_without_a_default_are_no_typos(tmp_path):
    own = {"FarmRole": '"prod"', "STARTD_ATTRS": "FarmRole", "STARTS": "true", "START": "$(STARTS) && $(UNKNOWN)"}
    real = ("SLOT2_USER", "MAX_STARTER_LOG", "DENY_READ", "MATLAB_LIMIT", "STARTD_CRON_A_MODE", "GROUP_QUOTA_a")
    assert reviewed(tmp_path, own | dict.fromkeys(real, "7") | {"DB_PASSWORD": "x y"}) == []


def test_the_worst_comes_first(tmp_path):
    settings = {"DAEMON_LIST": "SCHEDD", "MAX_JOBS_RUNING": "5", "ALLOW_ADMINISTRATOR": "*"}
    found = reviewed(tmp_path, settings | {"SEC_DEFAULT_AUTHENTICATION_METHODS": "CLAIMTOBE"})
    assert [finding["severity"] for finding in found][:4] == ["critical", "critical", "warning", "info"]


@pytest.mark.parametrize(
    ("start", "write"),
    [
        ("NodeIsHelthy =?= true && RequestCpus < 4", ["START = nodeishealthy =?= true && RequestCpus < 4"]),
        ("NodeIsHealthy && HasLustre", ["START = (NodeIsHealthy)"]),
        ("NodeIsHealthy && Maintenance =!= true && TARGET.Project == 1", []),
    ],
)
def test_start_is_checked_against_the_ads(start, write, tmp_path):
    assert [finding["write"] for finding in reviewed(tmp_path, {"START": start}, ads=SLOTS)] == write


def test_what_several_hosts_share_is_said_once_with_the_hosts(tmp_path):
    for number in range(30):
        own = {"ALLOW_DAEMON": "*"} if number in (3, 4) else {}
        (tmp_path / f"ep{number}.txt").write_text(summary({"MAX_JOBS_RUNING": "5"} | own))
    head, typo, door, not_checked = CliRunner().invoke(main, ["review", str(tmp_path)]).stdout.split("\n\n")
    assert head == "30 hosts (HTCondor 23.9.6): 2 to mend."
    assert "MAX_JOBS_RUNING" in typo and "on all 30" in typo
    assert "ALLOW_DAEMON" in door and re.findall(r"ep\d+", door) == ["ep3", "ep4"]
    assert not_checked.count("SPOOL") == 1


def test_of_a_hosts_dumps_only_the_newest_is_reviewed(tmp_path):
    (tmp_path / "ap1.20270102T100000Z.txt").write_text(summary({"ALLOW_DAEMON": "*"}))
    (tmp_path / "ap1.20270103T100000Z.txt").write_text(summary({"MAX_JOBS_RUNING": "5"}))
    found = json.loads(CliRunner().invoke(main, ["review", str(tmp_path), "--format", "json"]).stdout)["findings"]
    assert [(each["source"], each["setting"]) for each in found] == [("ap1", "MAX_JOBS_RUNING")]


def test_other_input_is_refused_with_what_to_give():
    result = CliRunner().invoke(main, ["review", "-"], input="# Configuration from machine: ap1\nSTART = true\n")
    assert (result.exit_code, "save that of -summary" in result.output) == (2, True)


@pytest.mark.parametrize("series", ["23", "25"])
def test_a_stock_installation_draws_no_warning_and_a_real_host_is_read(series, tmp_path):
    with start_lab(tmp_path, series=series) as lab:
        stock = lab.sh("CONDOR_CONFIG=/etc/condor/condor_config condor_config_val -summary 2>/dev/null")
        assert "SECURITY_MODEL" in stock
        assert lab.triage("review", "-", "--fail-on", "warning", input=stock).returncode == 0
        lab.shared_mount("/srv/nfs")
        pushed = "MAX_JOBS_RUNING = 5\nHISTORY = /srv/nfs/history\n"
        pushed += "START = Cpus > 0 && HasLustre\nPREEMPT = $(NONE) || false\n"
        lab.sh("cat >> /srv/condor_config", stdin=pushed)
        lab.sh("until condor_status -af Name | grep -q slot; do sleep 1; done")
        found = json.loads(lab.triage("review", "--format", "json").stdout)["findings"]
    assert {(each["check"], each["setting"]) for each in found if each["check"] not in ("security", "visibility")} == {
        ("misspelt", "MAX_JOBS_RUNING"),
        ("filesystem", "HISTORY"),
        ("attribute", "START"),
        ("expression", "PREEMPT"),
    }
