from condor_triage.messages.incident import Evidence
from condor_triage.report import markdown
from condor_triage.report.analysis import Analysis
from tests.support.console import BEGAN, ended, incident


def test_it_answers_what_the_mailing_list_asks():
    incidents = [incident(occurrences=3), ended("old"), incident("b1", kind="slow_dns", summary="Lookups take 9 s.")]
    report = markdown.render(Analysis(incidents=incidents, timezone="America/Chicago")).split("\n## ")[1]
    for answer in (
        "- Version: 23.9.6\n- Platform: X86_64-Debian_13",
        "from 2027-01-02 00:10:00 CST",
        "- Duty cycle: from 0.1 to 0.99",
        "began 3 times; 1 earlier incident of this kind here (the latest: 2027-01-01 00:10:00 CST)",
        "SchedLog, line 812, on ap1.example.org",
        "    the line before\n    ERROR: Child",
        "ShadowLog was not in the input.",
        '"Appears hung" lines\n\n    ERROR: Child pid 71 appears hung!',
        "- slow_dns from 2027-01-02 00:10:00 CST: Lookups take 9 s.",
        "1. Run `condor_sos condor_q` meanwhile.",
    ):
        assert answer in report


def test_log_text_makes_no_markup_and_no_terminal_codes():
    text = "<b>[a](https://example.net) *b*\n# heading\r```\x1b[2J"
    line = Evidence(type="line", time=BEGAN, text=text)
    report = markdown.render(Analysis(incidents=[incident(summary=text, evidence=[line])], timezone="UTC"))
    assert [line for line in report.splitlines() if "heading" in line] == [
        r"\<b>\[a](https\://example.net) \*b\* # heading \`\`\` \[2J",
        "    <b>[a](https://example.net) *b* # heading ``` [2J",
    ]
