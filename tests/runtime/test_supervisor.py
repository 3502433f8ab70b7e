import pytest

from condor_triage.bus.interface import BusError
from condor_triage.errors import UserError
from condor_triage.runtime import supervisor as supervising
from condor_triage.runtime.supervisor import MAX_CRASHES, Supervisor
from tests.support.buses import until


@pytest.fixture
def supervisor(monkeypatch):
    monkeypatch.setattr(supervising, "FIRST_PAUSE", 0.0001)
    monkeypatch.setattr(supervising, "RETRY_AFTER_OUTAGE", 0)
    supervisor = Supervisor()
    supervisor.start("steady", lambda stage: stage.stopping.wait())
    yield supervisor
    assert supervisor.stop() == []


def failing(error, times):
    def work(stage):
        work.calls += 1
        if work.calls <= times:
            raise error
        stage.stopping.wait()

    work.calls = 0
    return work


@pytest.mark.parametrize(
    ("error", "times", "required"),
    [
        (KeyError(), MAX_CRASHES - 1, True),
        (BusError("away"), 10, True),
        (KeyError(), 10, False),
        (UserError("disk full"), 10, False),
    ],
)
def test_a_stage_is_started_again_while_the_others_go_on(supervisor, error, times, required):
    supervisor.start("shaky", work := failing(error, times), required)
    until(lambda: work.calls > times)
    assert not supervisor.stopping.is_set() and supervisor.failure is None


@pytest.mark.parametrize(("error", "calls"), [(KeyError(), MAX_CRASHES), (UserError("no such destination"), 1)])
def test_a_required_stage_that_cannot_work_ends_the_process(supervisor, error, calls):
    supervisor.start("broken", work := failing(error, 100))
    assert supervisor.stopping.wait(60)
    assert (supervisor.failure, work.calls) == (error, calls)
