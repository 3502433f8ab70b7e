from machines import CENTRAL, boot, work

CONFIG = CENTRAL + "LOGS_USE_TIMESTAMP = true\n"


def run(pool):
    pool.note = "A broken upgrade removed the starter on ep1, one of three nodes: it took claims but ran no job."
    pool.allow = ["shadow_exception_storm"]
    pool.sh("install -D /usr/sbin/condor_starter /srv/sbin/condor_starter")
    boot(pool, 1, "STARTER = /srv/sbin/condor_starter")
    boot(pool, 2)
    boot(pool, 3)
    work(pool, 60, 2)
    with pool.fault("black_hole_node", node="ep1.example.org"):
        pool.sh("mv /srv/sbin /srv/sbin.away")
        work(pool, 150, 2)
        pool.sh("mv /srv/sbin.away /srv/sbin")
    work(pool, 60, 1)
