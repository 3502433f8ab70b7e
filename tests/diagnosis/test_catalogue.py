"""What every rule owes."""

import ast
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from condor_triage.cli.main import main
from condor_triage.diagnosis.catalogue import built_in, check_thresholds
from condor_triage.diagnosis.hosts.suspects import SUSPECTS
from condor_triage.errors import UserError
from condor_triage.messages.rule_settings import RuleSettings

CATALOGUE = built_in()


@pytest.mark.parametrize("kind", CATALOGUE.runbooks)
def test_a_kind_has_a_runbook_a_firing_sample_and_a_near_miss(kind):
    samples = (Path(__file__).parent.parent / "rules" / f"test_{kind}.py").read_text()
    tests = [node for node in ast.parse(samples).body if isinstance(node, ast.FunctionDef)]
    asserting = [test.name for test in tests if any(isinstance(node, ast.Assert) for node in ast.walk(test))]
    assert any(name.startswith("test_fires") for name in asserting)
    assert any(name.startswith("test_near_miss") for name in asserting)
    shown = CliRunner().invoke(main, ["explain", kind])
    assert "What to do\n  1. " in shown.output


def test_signatures_match_their_examples_and_agree_on_their_fields():
    shapes = {}
    for signature in CATALOGUE.signatures:
        assert signature.anchor in signature.example, signature.name
        assert re.search(signature.pattern, signature.example), signature.name
        shape = (set(re.compile(signature.pattern).groupindex), signature.routine, signature.with_job)
        assert shapes.setdefault(signature.name, shape) == shape, signature.name


def test_the_table_of_harmful_settings_names_only_kinds_that_exist():
    assert {kind for suspect in SUSPECTS for kind in suspect.harms} <= CATALOGUE.runbooks.keys()


def test_a_misspelt_threshold_is_named_with_its_place():
    with pytest.raises(UserError, match=r"rules\.pools\.a\.query_storm\.rate: no such threshold; it has per_minute"):
        check_thresholds(RuleSettings(pools={"a": {"query_storm": {"rate": 1}}}))


def test_explain_suggests_a_kind():
    shown = CliRunner().invoke(main, ["explain", "spool"])
    assert (shown.exit_code, "did you mean slow_spool_disk?" in shown.output) == (2, True)
