from machines import CENTRAL, boot, configured, work

CONFIG = CENTRAL + "CLAIM_WORKLIFE = 0\n"


def run(pool):
    pool.note = "ep2's START reads an attribute that only the negotiator adds: it is matched, then refuses the claim."
    for number in range(1, 4):
        boot(pool, number)
    work(pool, 45, 2)
    with pool.fault("claims_fail", node="ep2.example.org"), configured(pool, "START = SubmitterUserPrio > 0", (2,)):
        work(pool, 360, 2)
    work(pool, 60, 1)
