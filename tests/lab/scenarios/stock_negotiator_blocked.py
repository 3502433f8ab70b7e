"""The negotiator blocks in mid-cycle on its accounting log. HTCondor's own timers."""

import time

HOST = "cm5.example.org"
TZ = "America/Sao_Paulo"
POLL_S = 60
CONFIG = """
SCHEDD_INTERVAL = 300
UPDATE_INTERVAL = 300
NEGOTIATOR_INTERVAL = 60
NEGOTIATOR_UPDATE_INTERVAL = 300
COLLECTOR_UPDATE_INTERVAL = 900
ACCOUNTANT_DATABASE_FILE = /srv/nfs/accounting/Accountantnew.log
"""
servers = []


def prepare(pool):
    servers.append(pool.shared_mount("/srv/nfs/accounting"))


def run(pool):
    pool.note = "The mount that holds the accounting log stalled for 360 s."
    pool.allow = ["slow_negotiation"]
    pool.background_jobs(every=45, count=2)
    time.sleep(130)
    with pool.fault("negotiator_stalled"), pool.stalled(servers[0]):
        time.sleep(360)
    time.sleep(70)
