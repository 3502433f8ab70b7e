import time

from machines import CENTRAL, boot, configured, work

TZ = "America/New_York"
CONFIG = CENTRAL


def run(pool):
    pool.note = "A prepare hook that fails was configured on all three nodes: every start was turned back."
    pool.allow = ["shadow_exception_storm"]
    pool.sh("cat >/srv/prepare; chmod 755 /srv/prepare", stdin="#!/bin/sh\necho HookStatusCode = 300\nexit 1\n")
    for number in range(1, 4):
        boot(pool, number)
    work(pool, 60, 2)
    hook = "STARTER_JOB_HOOK_KEYWORD = SITE\nSITE_HOOK_PREPARE_JOB = /srv/prepare"
    with pool.fault("jobs_restart_in_loop", also=["shadow_exception_storm"]), configured(pool, hook, (1, 2, 3)):
        work(pool, 180, 1)
    time.sleep(105)
