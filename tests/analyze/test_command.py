import json
import os
import re
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from tests.analyze.inputs import RECORDING, write
from tests.logs.reading import line
from tests.support import recordings

UTC = ("--timezone", "UTC")


@pytest.fixture(scope="module")
def faulty():
    return recordings.inputs(RECORDING)


def test_text_says_what_where_when_and_points_at_real_lines(run, faulty):
    [incident] = json.loads(run(faulty, *UTC, "--format", "json").stdout)["incidents"]
    result = run(faulty, *UTC)
    assert result.exit_code == 0
    assert f"{incident['host']}: {incident['title']}" in result.stdout
    assert incident["started_at"][:19].replace("T", " ") in result.stdout
    quoted = re.findall(r"(/\S+):(\d+)\n +(.*)", result.stdout)
    assert quoted
    for path, number, text in quoted:
        with open(path) as file:
            assert file.readlines()[int(number) - 1].strip() == text


def test_fail_on(run, faulty, tmp_path):
    assert run(faulty, *UTC, "--fail-on", "warning").exit_code == 1
    assert run(write(tmp_path / "SchedLog", line(0, "x")), "--fail-on", "info").exit_code == 0


def test_since_and_until_narrow_the_report_and_the_exit_status(run, faulty):
    whole = json.loads(run(faulty, *UTC, "--format", "json").stdout)
    began = whole["incidents"][0]["started_at"]
    assert json.loads(run(faulty, *UTC, "--format", "json", "--since", began).stdout) == whole
    earlier = (datetime.fromisoformat(began) - timedelta(seconds=1)).isoformat()
    before = run(faulty, *UTC, "--until", earlier, "--fail-on", "info")
    assert (before.exit_code, before.stderr) == (0, "Leaving out 1 incident of other times.\n")
    assert "no all-clear" not in before.stdout
    assert "no all-clear" in run(faulty, *UTC, "--since", "2099-01-01").stdout
    assert "is not a time" in run(faulty, "--since", "last night").stderr


def test_standard_input(run, faulty):
    result = run("-", *UTC, "--format", "json", input=(faulty / "log" / "MasterLog").read_bytes())
    [incident] = json.loads(result.stdout)["incidents"]
    assert (incident["kind"], incident["evidence"][0]["file"]) == (RECORDING, "stdin")


def test_markdown_and_html_are_anonymized_alike(run, faulty, tmp_path):
    host = recordings.truth(RECORDING)["host"]
    assert host in run(faulty, *UTC, "--format", "markdown").stdout
    result = run(faulty, *UTC, "--format", "markdown", "--anonymize", "--html", tmp_path / "report.html")
    assert result.exit_code == 0
    assert host not in result.output + (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing: No such file"),
        (["--timezone", "Mars"], "not an IANA time zone"),
        (["--html", "missing/report.html"], "folder does not exist"),
    ],
)
def test_bad_usage(run, faulty, arguments, message):
    result = run(faulty, *arguments)
    assert (result.exit_code, message in result.stderr, result.stdout) == (2, True, "")


def test_a_threshold_that_no_rule_has(run, faulty, tmp_path):
    result = run(faulty, "--config", write(tmp_path / "a.toml", "[rules.thresholds.daemon_crash_lop]\nx = 1\n"))
    assert (result.exit_code, "did you mean daemon_crash_loop" in result.stderr) == (2, True)


def test_nothing_found_says_what_was_read_and_what_could_not_show(run, tmp_path):
    text = run(write(tmp_path / "MasterLog", line(0, "x") + line(60, "y")), *UTC).stdout
    assert text.startswith("No incident found in what was read.")
    assert "2 lines of MasterLog, 2026-03-02 09:00:00 to 09:01:00 UTC" in " ".join(text.split())
    assert "What this input could not show" in text


def test_a_file_that_could_not_be_read_makes_it_no_all_clear(run, tmp_path):
    write(tmp_path / "MasterLog", line(0, "x"))
    write(tmp_path / "Sched\x1b[2JLog", b"\0\1")
    text = run(tmp_path, color=True).stdout
    assert "no all-clear" in text
    assert r"Sched\x1b[2JLog:" in text
    assert "\x1b[2J" not in text


def test_log_text_cannot_drive_the_terminal(run, faulty, tmp_path):
    text = (faulty / "log" / "MasterLog").read_text().replace("\n", " \x1b]0;title\x07\x9b\u202e\n")
    for output_format in ("text", "json"):
        output = run(write(tmp_path / "MasterLog", text), *UTC, "--format", output_format, color=True).stdout
        assert "0;title" in output
        assert not re.search("\x1b]|[\x07\x9b\u202e]", output)


def test_it_needs_none_of_the_live_packages(faulty):
    absent = ("kafka", "htcondor2", "classad2", "fastapi", "httpx", "msgpack", "prometheus_client", "slack_sdk")
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); from condor_triage.cli.main import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", program, "analyze", faulty, *UTC], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert RECORDING in done.stdout


def test_an_interrupted_run_leaves_no_copy_of_its_input(tmp_path):
    command = [sys.executable, "-m", "condor_triage", "analyze", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        process.stdin.write(line(0, "x").encode() * 200_000)  # returns once most of it has been copied
        assert list(tmp_path.iterdir())
        process.terminate()
    assert (process.returncode, list(tmp_path.iterdir())) == (143, [])
