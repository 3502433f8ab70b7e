from pathlib import Path

from machines import CENTRAL, boot, work

TZ = "America/Chicago"
CONFIG = CENTRAL + "POLLING_INTERVAL = 2\n"


def run(pool):
    pool.note = "A wrong PREEMPT expression made ep2, one of four nodes, evict every job within seconds of its start."
    for number in range(1, 5):
        boot(pool, number)
    work(pool, 60, 2)
    config = Path("/srv/ep2/config")
    good = config.read_text()
    with pool.fault("black_hole_node", node="ep2.example.org"):
        config.write_text(good + "PREEMPT = true\nWANT_SUSPEND = false\nMAXJOBRETIREMENTTIME = 0\n")
        pool.sh("condor_reconfig -name ep2.example.org")
        work(pool, 165, 3)
        config.write_text(good)
        pool.sh("condor_reconfig -name ep2.example.org")
    work(pool, 60, 1)
