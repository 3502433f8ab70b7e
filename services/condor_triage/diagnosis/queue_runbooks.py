"""The runbooks of the kinds that come from the queue's verdicts."""

from condor_triage.diagnosis.runbook import Advice, Runbook

CHECKED = "23.9.6 and 25.14.1 daemons"
ASK = Advice("Run `condor-triage why JOB` or `condor-triage why USER` for the reason and a command that mends it.")

RUNBOOKS = (
    Runbook(
        kind="jobs_never_match",
        title="Jobs ask for what no node has",
        meaning="They would fit no node even if it were empty, so they stay idle for good. That is `info`, and a "
        "warning when 30 or more could fill a pool that stands idle, or when four users ask for the same in vain.",
        signs="Idle jobs whose Requirements no slot meets, with partitionable slots taken as empty.",
        look_alikes="Jobs that wait for a busy node are waiting their turn. In a pool that flocks or grows on demand, "
        "another node may come, and nothing is reported.",
        advice=(ASK, Advice("If such nodes were there before, see where they went: `condor_status -absent`.")),
        do_not="Do not restart the negotiator or raise the user's priority: neither makes a node fit.",
        checked=CHECKED,
    ),
    Runbook(
        kind="nodes_refuse_jobs",
        title="Nodes refuse the jobs that wait",
        meaning="Their START is false, a health check fails, or they were drained and never resumed. That is `info`, "
        "and a warning once a quarter of the pool's cores stand unused for a reason other than draining.",
        signs="Waiting jobs that would fit a node, whose own Requirements refuse them all.",
        look_alikes="Nodes kept for some users or kinds of job, desktops in use, and nodes that still run jobs while "
        "they drain are not reported.",
        advice=(
            Advice("Run `condor-triage why NODE` for the part of START that refuses."),
            Advice("See where it is set: `condor_config_val -name NODE -startd -v START`."),
        ),
        do_not="Do not set START = True over a failing health check: the node would take jobs and lose them.",
        checked=CHECKED,
    ),
    Runbook(
        kind="limit_starves_jobs",
        title="A limit holds jobs back beside free slots",
        meaning="A concurrency limit, a group's quota or a user's ceiling is reached while slots that would take the "
        "jobs stand free. That is `info`, and a warning when 30 or more could fill a pool that stands idle.",
        signs="`concurrency limit NAME reached` as the negotiator's reason, or usage at the quota or ceiling in the "
        "Accounting ads.",
        look_alikes="In a full pool the jobs would wait anyway, and nothing is reported. MAX_JOBS_RUNNING has a kind "
        "of its own.",
        advice=(ASK, Advice("On the central manager: `condor_config_val -dump _LIMIT` and `condor_userprio -quotas`.")),
        do_not="Do not raise a limit before you know what it protects, such as a licence or a database.",
        checked=CHECKED,
    ),
    Runbook(
        kind="resources_wasted",
        title="Jobs reserve much more than they use, while others wait",
        meaning="What a job asks for is kept from all others. That is `info`, and a warning when it keeps half of "
        "the pool's cores from work.",
        signs="Dynamic slots that use under a quarter of their cores, memory, disk or GPUs after three minutes, on "
        "nodes where the unused part would let a waiting job start.",
        look_alikes="A job may need its memory only late. Nothing is reported while no job waits for that resource.",
        advice=(
            Advice("Compare requests with use in finished jobs: `condor_history USER -af RequestMemory MemoryUsage`."),
        ),
        do_not="Do not remove the jobs: their work so far would be lost, and they may need it all later.",
        checked=CHECKED,
    ),
    Runbook(
        kind="dag_stalled",
        title="A DAG is stuck",
        meaning="DAGMan runs on and waits without limit, so nothing tells its owner.",
        signs="All of its jobs in the queue are held, refused or can never match; or it has none, and is halted or has "
        "waited minutes for a script; or it retries one node again and again.",
        look_alikes="A DAG whose nodes run long or wait their turn is not stuck. A script may rightly be slow.",
        advice=(Advice("Run `condor-triage why` with the DAGMan job's id, for the node and its own answer."),),
        do_not="Do not remove the DAG: once that node's job runs, it goes on by itself.",
        checked=CHECKED,
    ),
    Runbook(
        kind="dag_failed",
        title="A DAG has failed",
        meaning="A node failed after all its retries, or the DAG could not be read. DAGMan has left the queue.",
        signs="A DAGMan job in history with an exit code other than 0, or the list of failed nodes in dagman.out.",
        look_alikes="A node that succeeds at a retry, or a DAG that its owner removed.",
        advice=(
            Advice("Run `condor-triage why` with the DAGMan job's id, for the node and its own answer."),
            Advice("Mend that node and submit the DAG again."),
        ),
        do_not="Do not submit it with -force, which throws the rescue file and all finished work away.",
        checked=CHECKED,
    ),
)
