import time

from machines import CENTRAL, boot, work

CONFIG = CENTRAL + "NUM_CPUS = 16\n"


def run(pool):
    pool.note = "No fault: two long jobs hold all the memory of both nodes, so cores are free while others wait."
    for number in (1, 2):
        boot(pool, number)
    pool.submit("carol", "executable=/bin/sleep\narguments=480\nrequest_memory=15900\nqueue 2\n")
    time.sleep(45)
    work(pool, 60, 5, "executable=/bin/sleep\nrequest_memory=2000\n")
    time.sleep(450)
