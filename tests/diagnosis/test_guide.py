import re
from pathlib import Path

from condor_triage.diagnosis import catalogue
from tests.support.story import Story

GUIDE = Path(__file__).parents[2] / "docs" / "writing-a-rule.md"


def test_the_rule_in_the_guide_passes_the_tests_in_the_guide(tmp_path, monkeypatch):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL):
        exec(block, names := {"RULE": names.get("RULE")})
    extended = catalogue.Catalogue((*catalogue.built_in().rules, names["RULE"]))
    monkeypatch.setattr(catalogue, "built_in", lambda: extended)
    samples = [name for name in names if name.startswith("test_")]
    assert len(samples) == 2
    for name in samples:
        names[name](Story(tmp_path / name))
