from machines import CENTRAL, boot, work

CONFIG = CENTRAL + "PERIODIC_EXPR_INTERVAL = 10\n"


def run(pool):
    pool.note = "dave's three jobs write no output file and are held, and his periodic_release frees them each time."
    for number in range(1, 3):
        boot(pool, number)
    work(pool, 30, 1)
    with pool.fault("jobs_restart_in_loop", user="dave"):
        pool.submit(
            "dave",
            "executable=/bin/sleep\narguments=10\nshould_transfer_files=YES\ntransfer_output_files=fit.root\n"
            "periodic_release=true\nqueue 3\n",
        )
        work(pool, 360, 1, users=("alice",))
        pool.sh("condor_rm dave")
    work(pool, 45, 1)
