from machines import CENTRAL, boot, work

TZ = "Asia/Kolkata"
STOCK_TIMERS = True
CONFIG = CENTRAL + "CLAIM_WORKLIFE = 0\n"


def run(pool):
    pool.note = "A new node, ep3, advertises an address at which nothing listens."
    for number in (1, 2):
        boot(pool, number)
    work(pool, 45, 1)
    with pool.fault("claims_fail", node="ep3.example.org"):
        boot(pool, 3, "TCP_FORWARDING_HOST = 127.0.0.99\nHOST_ALIAS = ep3.example.org")
        work(pool, 420, 2)
