from machines import CENTRAL, boot, work

TZ = "Pacific/Auckland"
CONFIG = CENTRAL + "PERIODIC_EXPR_INTERVAL = 5\n"


def run(pool):
    pool.note = "bob's two jobs fail after 20 s; on_exit_hold holds them, and periodic_release frees them."
    for number in range(1, 3):
        boot(pool, number)
    pool.sh("cd /srv/home/bob; cat >job; chmod 755 job", "bob", stdin="#!/bin/sh\nsleep 20; exit 9\n")
    work(pool, 30, 1)
    with pool.fault("jobs_restart_in_loop", user="bob"):
        pool.submit("bob", "executable=job\non_exit_hold=ExitCode!=0\nperiodic_release=true\nqueue 2\n")
        work(pool, 390, 1, users=("alice",))
