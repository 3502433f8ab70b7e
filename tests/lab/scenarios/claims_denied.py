from machines import CENTRAL, boot, configured, work

TZ = "Asia/Kolkata"
STOCK_TIMERS = True
CONFIG = CENTRAL + "CLAIM_WORKLIFE = 0\nSEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION = false\n"


def run(pool):
    pool.note = "ep1's startd came to deny the access point at level DAEMON. It still advertised, and was matched."
    for number in range(1, 4):
        boot(pool, number)
    work(pool, 45, 1)
    denial = "STARTD.DENY_DAEMON = */127.0.0.1\nDENY_DAEMON_STARTD = */127.0.0.1"
    with pool.fault("claims_fail", node="ep1.example.org"), configured(pool, denial, (1,)):
        work(pool, 420, 2)
