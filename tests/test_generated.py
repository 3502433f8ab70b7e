"""What is published about the messages and settings matches the code, and old records still open whole."""

import json
import re

import jsonschema
import pytest

from condor_triage.diagnosis.catalogue import built_in
from tools import schemas
from tools.generate import ROOT, generated

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "schemas/README.md"]


def test_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if not path.exists() or path.read_text() != text]
    assert stale == [], "run make generate"


@pytest.mark.parametrize("name", schemas.PUBLISHED)
def test_a_record_of_format_1_fits_its_schema_and_loses_nothing(name):
    text = (ROOT / "schemas/examples/format-1" / f"{name}.json").read_text()
    stored, model = json.loads(text), schemas.PUBLISHED[name]
    jsonschema.validate(stored, model.model_json_schema())
    assert json.loads(model.model_validate_json(text).model_dump_json(exclude_unset=True)) == stored


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], file


def test_the_index_of_symptoms_leads_to_every_kind():
    assert set(re.findall(r"`([a-z]+_[a-z_]+)`", (ROOT / "docs/symptoms.md").read_text())) == set(built_in().runbooks)
