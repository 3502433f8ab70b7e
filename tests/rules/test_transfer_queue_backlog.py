import pytest

from tests.support.story import START, seconds

KIND = "transfer_queue_backlog"


def report(story, at, waiting, wait, active=100):
    queue = f"active up=0/100 down={active}/100; waiting up=0 down={waiting}; wait time up=0s down={wait}s"
    story.line(at, "SchedLog", f"TransferQueueManager stats: {queue}")


def test_fires_as_a_warning_when_jobs_wait_long_and_closes(story):
    for at in range(0, 1200, 60):
        report(story, at + 100, 400, at)
    report(story, 1300, 0, 0)
    [incident] = story.alarms()
    assert (incident.kind, seconds(incident.started_at), seconds(incident.ended_at)) == (KIND, 100, 1300)
    assert "output" in incident.summary
    assert "MAX_CONCURRENT_DOWNLOADS" in incident.summary


def test_fires_from_ads_and_names_the_disk_throttle(story):
    queue = {"TransferQueueNumWaitingToUpload": 30, "TransferQueueNumUploading": 2, "TransferQueueMaxUploading": 100}
    story.ad(300, "Scheduler", TransferQueueUploadWaitTime=200, **queue)
    [incident] = story.incidents()
    assert (incident.severity, "FILE_TRANSFER_DISK_LOAD_THROTTLE" in incident.summary) == ("info", True)


def test_near_miss_a_long_queue_that_moves(story):
    for at in range(0, 1200, 60):
        report(story, at, 900, 20)
    assert story.incidents() == []


def test_near_miss_a_few_of_many_jobs_wait_long(story):
    for at in range(0, 1200, 60):
        report(story, at, 40, at)
        story.ad(at, "Scheduler", TotalRunningJobs=9000)
    assert [incident.severity for incident in story.incidents()] == ["info"]


def test_the_summary_gives_the_peaks(story):
    for at, waiting, wait in ((20, 17, 19), (70, 11, 69), (120, 7, 118), (170, 1, 165), (200, 0, 0)):
        report(story, at, waiting, wait, active=2)
    [incident] = story.incidents()
    assert incident.summary.startswith("Up to 17 jobs on ap1.example.org waited up to 165 s")


@pytest.mark.parametrize(("waiting", "severities"), [(400, ["warning"]), (20, [])])
def test_a_schedd_that_reports_a_date_for_the_wait_is_judged_by_its_queues_length(story, waiting, severities):
    for at in range(0, 1200, 60):
        report(story, at, waiting, START + at - 5)
    assert [incident.severity for incident in story.incidents()] == severities
