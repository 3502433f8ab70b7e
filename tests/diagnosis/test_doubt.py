"""After a user's text, a line counts once something bears it out."""

import pytest

from tests.support.story import Story

CORRUPT = (
    'ERROR "Error: corrupt log record 15 (byte offset 9) occurred inside closed transaction, recovery failed" at line 1'
)


@pytest.fixture
def story(tmp_path):
    story = Story(tmp_path)
    story.every(30, 0, 300, "SchedLog", "Sent ad to central manager")
    story.line(300, "SchedLog", "Job 1.0 put on hold: x (by user eve)")
    story.line(301, "SchedLog", CORRUPT)
    return story


def test_it_is_set_aside_and_listed_while_the_master_sees_nothing(story):
    story.every(100, 0, 900, "MasterLog", "Preen pid is 9")
    story.every(30, 330, 900, "SchedLog", "Sent ad to central manager")
    analysis = story.analysis()
    assert analysis.incidents == []
    assert any("a user could have written" in lead.summary for lead in analysis.unexplained)
    assert any(CORRUPT in item.text for lead in analysis.unexplained for item in lead.evidence)


def test_it_counts_when_the_master_sees_the_daemon_die(story):
    story.every(100, 0, 300, "MasterLog", "Preen pid is 9")
    story.line(301, "MasterLog", "The SCHEDD (pid 81) exited with status 4")
    assert [incident.kind for incident in story.analysis().incidents] == ["job_queue_corrupt"]


def test_it_counts_where_no_witness_is_read(story):
    assert [incident.kind for incident in story.analysis().incidents] == ["job_queue_corrupt"]
