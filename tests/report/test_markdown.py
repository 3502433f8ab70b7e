import re

from condor_triage.analyze.run import analyze
from condor_triage.config.settings import Settings
from condor_triage.messages.incident import Evidence
from condor_triage.report import markdown
from condor_triage.report.analysis import Analysis
from tests.support import recordings
from tests.support.console import BEGAN, ended, incident


def test_it_gives_the_version_the_recurrence_and_what_coincides():
    incidents = [incident(occurrences=3), ended("old"), incident("b1", kind="slow_dns", summary="Lookups take 9 s.")]
    report = markdown.render(Analysis(incidents=incidents, timezone="America/Chicago")).split("\n## ")[1]
    for answer in (
        "- Version: 23.9.6\n- Platform: X86_64-Debian_13",
        "from 2027-01-02 00:10:00 CST",
        "began 3 times; 1 earlier incident of this kind here (the latest: 2027-01-01 00:10:00 CST)",
        "SchedLog, line 812, on ap1.example.org",
        "    the line before\n    ERROR: Child",
        "- slow_dns from 2027-01-02 00:10:00 CST: Lookups take 9 s.",
        "1. Run `condor_sos condor_q` meanwhile.",
    ):
        assert answer in report


def test_log_text_makes_no_markup_and_no_terminal_codes():
    text = "<b>[a](https://example.net) *b*\n# heading\r```\x1b[2J"
    line = Evidence(type="line", time=BEGAN, text=text)
    report = markdown.render(Analysis(incidents=[incident(summary=text, evidence=[line])], timezone="UTC"))
    assert [line for line in report.splitlines() if "heading" in line] == [
        r"\<b>\[a](https\://example.net) \*b\* # heading \`\`\`\\x1b\[2J",
        r"    <b>[a](https://example.net) *b* # heading ```\x1b[2J",
    ]


def test_it_quotes_both_logs_the_duty_cycle_and_the_hung_lines_of_a_real_fault():
    folder = recordings.inputs("shadows_hung_on_filesystem")
    analysis = analyze([folder], Settings(timezone="UTC"), with_context=True)
    report, began = markdown.render(analysis), analysis.incidents[0].started_at.strftime("%m/%d/%y %H:%M:%S")
    for name in ("SchedLog", "ShadowLog"):
        lines = [line for line in (folder / "log" / name).read_text().splitlines() if line.startswith(began[:9])]
        last_before = [line for line in lines if line < began][-1]
        assert f"{last_before}\n    --- the incident begins ---\n    {began[:9]}" in report
    hung = sum(log.read_text().count("appears hung") for log in (folder / "log").iterdir())
    assert f"{hung} within ten minutes of the incident, starting with" in report
    assert re.search(r"RecentDaemonCoreDutyCycle on \S+: from 0\.\d+ to 0\.\d+", report)
