import json
import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from condor_triage.cli.main import main
from condor_triage.diagnosis.site.expressions import parse
from condor_triage.diagnosis.site.patterns import signature_for
from tests.support.jobs import Jobs

MANUAL = (Path(__file__).parents[2] / "docs" / "site-rules.md").read_text()
EXAMPLES = "\n".join(re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL))
NO_CVMFS = "Failed to mount /cvmfs/sw.example.org for bob: Transport endpoint is not connected"


@pytest.fixture
def analyze(story, tmp_path):
    def run(settings, pool="campus"):
        story.line(0, "MasterLog", "Preen pid is 7")
        (tmp_path / "site.toml").write_text(settings)
        options = ["--config", str(tmp_path / "site.toml"), "--pool", pool, "--timezone", "UTC", "--format", "json"]
        return CliRunner().invoke(main, ["analyze", str(story.write()), *options])

    return run


def incidents(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["incidents"]


def test_a_signature_fires_at_its_rate_names_culprits_and_closes(story, analyze):
    story.every(20, 0, 200, "StarterLog.slot1", NO_CVMFS)
    story.line(900, "StarterLog.slot1", "All jobs have exited")
    [incident] = incidents(analyze(EXAMPLES))
    assert (incident["kind"], incident["severity"], bool(incident["ended_at"])) == ("cvmfs_lost", "critical", True)
    assert incident["culprits"] == {"user": ["bob"], "path": ["/cvmfs/sw.example.org"], "daemon": ["starter"]}
    assert incidents(analyze(EXAMPLES, pool="grid")) == []


def test_a_signature_reads_only_its_daemons(story, analyze):
    story.every(20, 0, 200, "SchedLog", NO_CVMFS)
    assert incidents(analyze(EXAMPLES)) == []


@pytest.mark.parametrize(
    ("until", "pool", "fires"), [(1500, "campus", True), (900, "campus", False), (1500, "grid", False)]
)
def test_a_condition_must_last_and_follows_the_pools_limit(story, analyze, until, pool, fires):
    for at in range(0, 2100, 300):
        story.ad(at, "Scheduler", TotalHeldJobs=300, TotalJobAds=1000 if at < until else 4000)
    found = [(item["kind"], bool(item["ended_at"])) for item in incidents(analyze(EXAMPLES, pool))]
    assert found == [("queue_mostly_held", True)] * fires


def test_a_misspelt_attribute_is_a_blind_spot(story, analyze):
    story.ad(0, "Scheduler", TotalHeldJobs=300)
    result = analyze('[rules.conditions.a]\nad = "Scheduler"\nwhen = "TotalHeldJob > totalheldjobs"')
    assert "No Scheduler ad has TotalHeldJob;" in result.stdout


def test_a_rule_can_be_kept_to_some_pools(story, analyze):
    story.line(5, "SchedLog", "something odd")
    rule = '[rules.signatures.odd]\nmatch = "something odd"\npools = "grid"'
    assert [len(incidents(analyze(rule, pool))) for pool in ("grid", "campus")] == [1, 0]


def test_a_built_in_threshold_can_be_set_for_one_pool(story, analyze):
    Jobs(story).run(range(60), ends="held")
    assert [len(incidents(analyze(EXAMPLES, pool))) for pool in ("campus", "grid")] == [1, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[rules.signatures.a]\nmatch = 'fail.*ed'", "rules.signatures.a.match: '.*' looks like a regular expression"),
        ("[rules.signatures.a]\nmatch = 'failed {who}'", "rules.signatures.a.match: {who} cannot be used"),
        ("[rules.signatures.a]\nmatch = 'a * b'", "rules.signatures.a.match: it needs at least 4"),
        ("[rules.signatures.a]\nmatch = 'failed *{user}'", "rules.signatures.a.match: two wildcards"),
        (
            "[rules.signatures.a]\nmatch = 'failed'\ndaemons = ['sched']",
            "rules.signatures.a.daemons: no daemon 'sched'",
        ),
        ("[rules.signatures.a]\nmatch = 'failed'\nrate = 3", "rules.signatures.a.rate: no such setting"),
        ("[rules.signatures.a]\ncount = 3", "rules.signatures.a.match: Field required"),
        ("[rules.signatures.hold_storm]\nmatch = 'failed'", "rules.signatures.hold_storm: another rule has this name"),
        ("[rules.signatures.'My rule']\nmatch = 'failed'", "rules.signatures.My rule: a name has"),
        ("[rules.conditions.a]\nad = 'Machine'\nwhen = 'X'", "rules.conditions.a.ad: "),
        (
            "[rules.conditions.a]\nad = 'Scheduler'\nwhen = 'X =?= 1'",
            "rules.conditions.a.when: cannot be read at '=?= 1'",
        ),
        ("[rules.conditions.a]\nad = 'Scheduler'\nwhen = 'size(X) > 1'", "rules.conditions.a.when: 'size(X)' is not"),
        ("[rules.conditions.a]\nad = 'Scheduler'\nwhen = 'X ** X > 1'", "rules.conditions.a.when: 'X ** X' is not"),
        ("[rules.conditions.a]\nad = 'Scheduler'\nwhen = '1 > 0'", "rules.conditions.a.when: it names no attribute"),
        ("[rules.conditions.a]\nad = 'Scheduler'\nwhen = 'X'\nlimits.y = 1", "rules.conditions.a.limits.y: "),
        (f"[rules.conditions.a]\nad = 'Scheduler'\nwhen = '{'-' * 990}X'", "rules.conditions.a.when: it "),
        ("[rules.thresholds.hold_storm]\ncount = -1", "rules.thresholds.hold_storm.count: "),
    ],
)
def test_a_mistake_is_reported_with_its_place(analyze, settings, message):
    result = analyze(settings)
    assert (result.exit_code, message in result.output) == (2, True), result.output


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("held / ALL > 0.2 && !(Held == 0)", True),
        ("1 < Held <= 3 and not Busy == FALSE", True),
        ('Site == "a&&B"', True),
        ("Missing > 1 || Held == 3", True),
        ("!(Missing > 1)", False),
        ("Held / 0 > 1", False),
        ("Site * 9 != 1", False),
        ("Site > 1", False),
    ],
)
def test_conditions_mean_what_they_would_in_a_classad(text, holds):
    assert parse(text).holds({"Held": 3, "All": 10, "Site": "A&&b", "Busy": True}) is holds


@given(st.lists(st.text("ab", min_size=1, max_size=3), max_size=4), st.text("abc", max_size=30))
def test_a_pattern_that_never_backtracks_matches_what_a_plain_wildcard_would(parts, line):
    text, line = "*".join(["cccc", *parts]), f"a cccc{line}"
    assert bool(re.search(signature_for("x", text, ()).pattern, line)) == fnmatchcase(line, f"*{text}*")


def test_a_line_made_to_backtrack_is_turned_down():
    signature = signature_for("x", "{user}aaaa" + "*a" * 100 + "*b", ())
    assert re.search(signature.pattern, "a" * 4096) is None
