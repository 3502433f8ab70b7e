from tests.support.queues import COMPLETED, dagman, job, long, q
from tests.support.story import Story, seconds

LOG = "work.dag.dagman.out"
START_UP = "** condor_scheduniv_exec.7.0 (CONDOR_DAGMAN) STARTING UP"
EXIT = "**** condor_scheduniv_exec.7.0 (condor_DAGMAN) pid 41 EXITING WITH STATUS "
FAILURE = (
    "ERROR: the following job(s) failed:",
    "      Node Name: fit",
    "          Error: Job submit failed",
    EXIT + "1",
)


def test_fires_with_the_node_and_dagmans_complaint(tmp_path):
    story = Story(tmp_path)
    story.line(0, LOG, START_UP, "Submitting node fit from file fit.sub", "could not open submit file : fit.sub")
    story.line(40, LOG, *FAILURE)
    [incident] = story.incidents()
    assert (incident.kind, seconds(incident.started_at)) == ("dag_failed", 40)
    assert "failed at node fit: Job submit failed (could not open submit file : fit.sub)" in incident.summary


def test_fires_from_history_alone(tmp_path):
    ended = {"status": COMPLETED, "ExitCode": 1}
    past = [job("2.0", DAGManJobId=1, DAGNodeName=q("fit"), **ended), dagman(**ended)]
    (tmp_path / "history").write_text(long(past, "*** Offset = 0\n"))
    [incident] = Story(tmp_path).incidents()
    assert (incident.kind, incident.culprits) == ("dag_failed", {"user": ["alice"]})
    assert "at node fit" in incident.summary


def test_near_miss_of_a_dag_that_succeeded_when_run_again(tmp_path):
    story = Story(tmp_path)
    story.line(0, LOG, START_UP, *FAILURE)
    story.line(900, LOG, START_UP, "All jobs Completed!", EXIT + "0")
    assert story.incidents() == []


def test_near_miss_of_a_dag_that_was_removed(tmp_path):
    story = Story(tmp_path)
    story.line(0, LOG, START_UP, "DAG status: 4 (DAG_STATUS_RM)", EXIT + "2")
    assert story.incidents() == []


def test_fires_once_for_a_sub_dag_and_its_parent_from_their_logs(tmp_path):
    story = Story(tmp_path)
    story.line(0, LOG, START_UP, "Node fit job proc (8.0.0) failed with status 1.", *FAILURE)
    story.line(
        0, "inner.dag.dagman.out", *(line.replace("7.0", "8.0").replace("fit", "sum") for line in (START_UP, *FAILURE))
    )
    [incident] = story.incidents()
    assert "node fit, the sub-DAG inner.dag, which failed at node sum" in incident.summary
