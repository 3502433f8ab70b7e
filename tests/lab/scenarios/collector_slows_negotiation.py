"""The collector answers the negotiator late, so cycles spend their time fetching ads."""

import time

HOST = "cm2.example.edu"
POLL_S = 45


def run(pool):
    pool.background_jobs()
    time.sleep(130)
    with pool.fault("slow_negotiation") as fault:
        fault["or"] = ["collector_overloaded"]
        for _ in range(14):
            with pool.stalled(pool.pid("collector")):
                time.sleep(17)
            time.sleep(0.01)
    time.sleep(130)
    pool.note = "The collector ran for only 10 ms in every 17 s, for four minutes."
