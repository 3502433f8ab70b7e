from machines import CENTRAL, boot, work

TZ = "Europe/Berlin"
CONFIG = CENTRAL + "SCHEDD_INTERVAL = 300\nUPDATE_INTERVAL = 300\nNEGOTIATOR_INTERVAL = 60\n"


def run(pool):
    pool.note = "The scratch disk of ep3, one of four nodes, turned read-only. The timers are HTCondor's own."
    pool.allow = ["shadow_exception_storm", "hold_storm"]
    pool.sh("mkdir -p /srv/ep3/execute; mount --make-shared /srv; mount -t tmpfs tmpfs /srv/ep3/execute")
    for number in range(1, 5):
        boot(pool, number)
    work(pool, 60, 2)
    with pool.fault("black_hole_node", node="ep3.example.org"):
        print(pool.sh("mount -o remount,ro /srv/ep3/execute"), flush=True)
        work(pool, 180, 3)
        pool.sh("mount -o remount,rw /srv/ep3/execute")
    work(pool, 60, 1)
