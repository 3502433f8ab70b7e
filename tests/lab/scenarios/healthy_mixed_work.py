import time

from machines import CENTRAL, boot, work

TZ = "America/Sao_Paulo"
CONFIG = CENTRAL


def run(pool):
    pool.note = (
        "No fault: carol's instant jobs run on ep1 alone, dave's exit 1 everywhere, ep2 is vacated twice, and bob "
        "removes his running jobs."
    )
    for number in range(1, 4):
        boot(pool, number)
    work(pool, 45, 2)
    pool.submit("carol", 'executable=/bin/true\nrequirements=Machine=="ep1.example.org"\nqueue 80\n')
    pool.submit("dave", "executable=/bin/false\nqueue 60\n")
    for _ in range(2):
        work(pool, 60, 2)
        pool.sh("condor_vacate -fast ep2.example.org")
    pool.sh("condor_rm bob", "bob")
    work(pool, 60, 1)
    time.sleep(30)
