"""The runbooks of the three reasons for which a schedd itself is slow."""

from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.schedd.verdict import BLOCKED, OVERLOADED, SPOOL
from condor_triage.diagnosis.signatures.negotiation import PREFETCH_TIMEOUT
from condor_triage.diagnosis.signatures.peers import READ_TIMEOUT
from condor_triage.messages.log_batch import LINE

CHECKED = "23.9.6 on real daemons; messages from 7.8 to 25.14 in the source"
DUTY = AdChart("Schedd duty cycle", "Scheduler", "RecentDaemonCoreDutyCycle")
CPU = AdChart("Schedd CPU", "Scheduler", "MonitorSelfCPUUsage", "% of a core")
CHARTS = (
    EventChart("SchedLog lines", LINE, "schedd"),
    EventChart("Negotiator timed out reading", READ_TIMEOUT.name, "negotiator"),
    EventChart("Negotiator timed out prefetching", PREFETCH_TIMEOUT.name, "negotiator"),
    DUTY,
)
NO_LOCKING = Advice(
    "Set ENABLE_USERLOG_LOCKING = false: locks on a network filesystem block as well.", before=(8, 3, 0)
)

RUNBOOKS = (
    Runbook(
        kind=BLOCKED,
        title="Schedd blocked on a filesystem",
        meaning="The schedd has one thread. While it waits to write a job's event log, or to open a file in a submit "
        "directory, on a stalled filesystem, it answers nobody: condor_q and condor_submit hang.",
        signs="SchedLog falls silent while the negotiator or shadows time out, or clients are found gone afterwards; "
        "the Scheduler ad goes stale; the schedd is busy but uses no CPU. The live probe sees the call and the mount.",
        look_alikes="An idle schedd is silent too, but nobody waits for it. A slow SPOOL gives many short, even "
        "pauses. A stopped process looks the same until the master kills it. An overloaded schedd uses its CPU.",
        advice=(
            Advice("Restore that file server."),
            Advice("Have users keep job event logs and DAG directories on the access point's local disk."),
            NO_LOCKING,
            Advice("Check that ENABLE_USERLOG_FSYNC and ENABLE_USERLOG_LOCKING are still false.", since=(23, 0, 0)),
            Advice(
                "Run `condor_diagnostics -f -w 10` to see whose event logs take the schedd's time.", since=(25, 0, 0)
            ),
        ),
        do_not="Do not restart the schedd: it would block again on the same file.",
        checked=CHECKED,
        charts=(*CHARTS, CPU),
    ),
    Runbook(
        kind=SPOOL,
        title="Slow SPOOL disk",
        meaning="The schedd syncs job_queue.log for every change to the queue. When each sync takes long, all its work "
        "queues up behind them: commands crawl or fail, and negotiation drags.",
        signs="DCfsyncRuntime grows with the clock (needs STATISTICS_TO_PUBLISH = DC:2, or a direct query); or "
        "SchedLog advances in even steps while peers wait; or, at D_FULLDEBUG, 'Transaction::Commit(): ... took'.",
        look_alikes="A stalled event-log filesystem gives few, long, uneven pauses and leaves DCfsyncRuntime flat.",
        advice=(
            Advice("Check the device under SPOOL (`condor_config_val JOB_QUEUE_LOG`) with `iostat -x 5 2`, and dmesg."),
            Advice("Stop whatever else writes heavily to it, such as backups, debug logs or spooled job files."),
            Advice("Point JOB_QUEUE_LOG at a local SSD of its own, moving the file while the schedd is stopped."),
        ),
        do_not="Do not turn CONDOR_FSYNC off: a power cut could then cost the whole queue.",
        checked=CHECKED,
        charts=(*CHARTS, AdChart("Time in fsync since start", "Scheduler", "DCfsyncRuntime", "s")),
    ),
    Runbook(
        kind=OVERLOADED,
        title="Schedd overloaded",
        meaning="The schedd has more to do than one thread can, and no single cause shows. Commands are slow, and "
        "above a duty cycle of 0.98 it refuses new matches, so slots go idle.",
        signs="A duty cycle near 1 with high CPU, or peers timing out again and again while SchedLog stays busy.",
        look_alikes="Reported only when no query storm, mass change, slow disk or stalled filesystem explains it.",
        advice=(
            Advice(
                "Run `condor_top -d 10` on the schedd to see which handlers and timers take its time.", since=(8, 7, 0)
            ),
            Advice("Use `condor_sos condor_q` to get ahead of the queue meanwhile.", since=(8, 2, 0)),
            Advice(
                "Look for a batch of very short jobs, or a costly SYSTEM_PERIODIC_* expression, begun at that time."
            ),
            Advice("Have large submissions use max_materialize.", since=(8, 7, 1)),
            Advice("If this is the normal load, add a second schedd."),
        ),
        do_not="Do not restart the schedd: reading its queue and reconnecting its jobs adds to the load.",
        checked=CHECKED,
        charts=(*CHARTS, CPU, AdChart("Jobs in the queue", "Scheduler", "TotalJobAds")),
    ),
)
