from tests.support.queues import claim, jobs, keep, node
from tests.support.story import Story


def hog(kib):
    return node(claims=[claim("bob", memory=15500, ResidentSetSize=kib)])


def test_fires_for_memory_that_keeps_cores_idle(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 400, jobs(5), hog(200_000))
    [incident] = story.incidents()
    assert (incident.kind, incident.culprits) == ("resources_wasted", {"user": ["bob"]})
    assert "`request_memory = 293MB`" in incident.advice[0]


def test_near_miss_of_memory_that_is_used(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 900, jobs(5), hog(12_000_000))
    assert story.incidents() == []


def test_near_miss_of_waste_that_is_in_nobodys_way(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 900, jobs(5), hog(200_000) + node("ep2"))
    assert story.incidents() == []
