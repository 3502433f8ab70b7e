from tests.support.queues import RUNNING, dagman, job, keep, node, q
from tests.support.story import Story

STUCK = job("3.0", RequestMemory=99000, DAGManJobId=2, DAGNodeName=q("fit"))
DAGS = [dagman("1.0"), dagman("2.0", name="inner.dag", DAGManJobId=1, DAGNodeName=q("part"))]


def test_fires_once_for_a_node_of_a_sub_dag(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 400, [*DAGS, STUCK], node())
    [incident] = story.incidents()
    assert (incident.kind, incident.culprits) == ("dag_stalled", {"user": ["alice"]})
    assert "node part, the sub-DAG inner.dag, which is stuck at node fit" in incident.summary


def test_fires_from_dagman_out_alone(tmp_path):
    story = Story(tmp_path)
    held = ("Event: ULOG_JOB_HELD for HTCondor Node merge (11.0.0) {03/02/26 09:00:00}", "  Hold reason: no input")
    story.line(0, "work.dag.dagman.out", *held)
    story.line(600, "work.dag.dagman.out", "600 seconds since last log event")
    [incident] = story.incidents()
    assert incident.kind == "dag_stalled"
    assert "`condor_release 11.0`" in incident.advice[0]


def test_near_miss_of_a_dag_whose_node_runs_long(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 900, [*DAGS, STUCK | {"JobStatus": RUNNING}], node())
    assert story.incidents() == []
