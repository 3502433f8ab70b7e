import re
import runpy
from pathlib import Path

from condor_triage.diagnosis import catalogue
from tests.support.story import Story

ROOT = Path(__file__).parents[2]


def test_the_rule_in_the_guide_passes_the_tests_in_the_guide(tmp_path, monkeypatch):
    names = {"RULE": runpy.run_path(str(ROOT / "examples/history_unwritable.py"))["RULE"]}
    (tests,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/writing-a-rule.md").read_text(), re.DOTALL)
    exec(tests, names)
    extended = catalogue.Catalogue((*catalogue.built_in().rules, names["RULE"]))
    monkeypatch.setattr(catalogue, "built_in", lambda: extended)
    samples = [name for name in names if name.startswith("test_")]
    assert len(samples) == 2
    for name in samples:
        names[name](Story(tmp_path / name))
