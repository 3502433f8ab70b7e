import pytest

from condor_triage.diagnosis.ledger import Ledger


@pytest.fixture(autouse=True)
def samples_do_what_their_names_say(request, monkeypatch):
    """A sample that fires must make a rule find something, and a near miss must at least be judged."""
    runs, revise = [], Ledger.revise
    monkeypatch.setattr(
        Ledger, "revise", lambda self, found, *more: runs.append(bool(found)) or revise(self, found, *more)
    )
    yield
    assert any(runs) or not request.node.name.startswith("test_fires")
    assert runs or not request.node.name.startswith("test_near_miss")
