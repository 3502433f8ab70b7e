import time

TZ = "Asia/Tehran"
CONFIG = "PERIODIC_EXPR_INTERVAL = 10\nNUM_CPUS = 16\n"


def run(pool):
    pool.note = "bob's 40 jobs lack their program, and periodic_release sends each back as soon as it is held."
    pool.background_jobs()
    time.sleep(70)
    with pool.fault("hold_storm", user="bob"):
        pool.submit(
            "bob", "executable=/opt/gone/run\ntransfer_executable=false\nperiodic_release=true\nmax_idle=20\nqueue 40\n"
        )
        time.sleep(180)
        pool.sh("condor_rm bob")
    time.sleep(70)
