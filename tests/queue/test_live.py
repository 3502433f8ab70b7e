"""`why`, as an ordinary user, and the collector against real daemons."""

import json
import subprocess
import sys

import pytest

from tests.collector.test_real_pools import collecting
from tests.lab import start_lab, wait_for

SLEEP = "executable=/bin/sleep\narguments=600\n"
CONFIG = 'START = TARGET.Project =!= "banned"\nNEGOTIATOR_INTERVAL = 2\nNEGOTIATOR_CYCLE_DELAY = 1\nLICENCE_LIMIT = 0\n'
# The right to read anything is only for Python itself, which may lie in root's home.
AS_ALICE = ("setpriv", "--reuid=alice", "--regid=alice", "--clear-groups", "--inh-caps=+dac_read_search")
AS_ALICE += ("--ambient-caps=+dac_read_search", "env", "HOME=/srv/home/alice", sys.executable, "-m", "condor_triage")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with start_lab(tmp_path_factory.mktemp("lab"), CONFIG, series="25") as lab:
        lab.submit("alice", f"{SLEEP}request_memory=1TB\nenvironment=KEY=hunter2\nqueue 3\n")
        lab.submit("bob", f'{SLEEP}+Project="banned"\nqueue\n')
        lab.submit("carol", f"{SLEEP}concurrency_limits=licence\nqueue 2\n")
        lab.submit("dave", "executable=/bin/false\nlog=jobs.log\nqueue\n")
        lab.sh(
            "cd /srv/home/dave; cat > held.sub; echo JOB wait held.sub > a.dag; condor_submit_dag a.dag",
            "dave",
            stdin=f"{SLEEP}hold=true\nqueue\n",
        )
        wait_for(
            lambda: lab.sh("condor_history -af ClusterId") and lab.sh("condor_q dave -held -af ClusterId"), "the jobs"
        )
        yield lab


def why(lab, *subject):
    done = subprocess.run(lab.beside(*AS_ALICE, "why", *subject, "--format", "json"), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["answers"]


def test_the_whole_queue(lab):
    found = {(answer["user"], answer["verdict"], answer["jobs"]) for answer in why(lab)}
    assert found == {
        ("alice", "never_matches", 3),
        ("bob", "refused_by_nodes", 1),
        ("carol", "limited", 2),
        ("dave", "held", 1),
    }


def test_a_job_of_the_past_a_dag_and_a_node(lab):
    [failed] = why(lab, "4.0")
    assert failed["verdict"] == "failed"
    assert [item["text"] for item in failed["evidence"]][1:] == [
        "Job 4.0 started on ap1.example.org",
        "Job 4.0 exited with code 1",
    ]
    assert [(answer["job"], answer["dag"]) for answer in why(lab, "5")] == [("5.0", "a.dag"), ("6.0", "")]
    assert why(lab, "ap1")[0]["nodes"] == ["ap1.example.org"]


def test_the_collector_sends_groups_of_a_large_queue_and_no_arguments(lab, tmp_path):
    lab.submit("bob", f"{SLEEP}request_cpus=99\nqueue 2100\n")
    with collecting(tmp_path, "", lab) as published:
        queue = published.next(lambda snapshot: snapshot.queue).queue
    assert queue.totals == {"never_matches": 2103, "refused_by_nodes": 1, "limited": 2, "held": 2}
    assert "hunter2" not in queue.model_dump_json()


def test_the_advice_can_be_pasted(lab):
    [answer] = why(lab, "alice")
    command = next(step for step in answer["advice"] if "nearest" in step).split("`")[1]
    assert "3 matching jobs" in lab.sh(command, "alice")
    assert {answer["verdict"] for answer in why(lab, "alice")} <= {"waiting_turn", "running"}
