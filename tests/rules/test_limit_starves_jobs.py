from tests.support.queues import claim, jobs, keep, node, q, save
from tests.support.story import START, Story

REJECTED = {"LastRejMatchReason": q("concurrency limit matlab reached "), "LastRejMatchTime": START + 10}
QUEUE = jobs(5, ConcurrencyLimits=q("matlab"))
QUEUE[0] |= REJECTED


def test_fires_beside_free_slots_though_one_look_finds_room(tmp_path):
    story = Story(tmp_path)
    keep(story, 60, 400, QUEUE, node())
    save(tmp_path / "dumps", 200, QUEUE[1:], node())
    [incident] = story.incidents()
    assert (incident.kind, incident.culprits) == ("limit_starves_jobs", {"user": ["alice"]})
    assert "concurrency limit matlab" in incident.summary


def test_near_miss_of_a_full_pool(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 900, QUEUE, node(claims=[claim(cpus=8, CpusUsage=8)]))
    assert story.incidents() == []


def test_fires_from_the_negotiators_log_alone(tmp_path):
    story = Story(tmp_path)
    rejection = "      Rejected 4.3 alice@example.org <192.0.2.1:9618>: concurrency limit matlab reached"
    story.every(60, 0, 400, "NegotiatorLog", rejection)
    assert [(found.kind, found.culprits) for found in story.incidents()] == [
        ("limit_starves_jobs", {"user": ["alice"]})
    ]
