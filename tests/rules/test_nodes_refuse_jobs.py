from tests.support.queues import RUNNING, claim, jobs, keep, node, q
from tests.support.story import Story

FULL = node("ep2", cpus=60, claims=[claim(cpus=60)])


def test_fires_for_a_node_whose_health_check_fails(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 120, jobs(9), node(claims=[claim(cpus=8)]) + FULL)
    sick = node(Start="NODE_IS_HEALTHY =?= true", NODE_IS_HEALTHY="false", NODE_STATUS=q("scratch is read-only"))
    keep(story, 120, 600, jobs(9), sick + FULL)
    [incident] = story.incidents()
    assert (incident.kind, incident.severity) == ("nodes_refuse_jobs", "info")
    assert incident.culprits == {"node": ["ep1.example.org"]}
    assert "scratch is read-only" in incident.summary


def test_fires_once_as_a_warning_when_every_node_refuses(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 400, jobs(9) + jobs(3, 2, owner="bob"), node(Start="false") + node("ep2", Start="false"))
    [incident] = story.incidents()
    assert (incident.severity, len(incident.culprits["node"])) == ("warning", 2)


def test_fires_for_a_user_whose_jobs_lack_what_every_node_wants(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 400, jobs(2), node(Start="TARGET.Project =!= undefined"))
    assert [(found.kind, found.culprits) for found in story.incidents()] == [("nodes_refuse_jobs", {"user": ["alice"]})]


def test_near_miss_of_reserved_nodes_desktops_and_draining(tmp_path):
    story = Story(tmp_path)
    reserved, desktop = node(Start='TARGET.Owner == "buyer"'), node("pc", Start="KeyboardIdle > 900", KeyboardIdle=3)
    draining = node("ep3", claims=[claim()], Draining="true", Requirements="false")
    keep(story, 0, 900, jobs(9), reserved + desktop + draining + FULL)
    assert story.incidents() == []


def test_near_miss_of_a_closed_node_that_nobody_waits_for(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 900, jobs(2, status=RUNNING), node(Start="false") + FULL)
    assert story.incidents() == []
