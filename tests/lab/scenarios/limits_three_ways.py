import queues

CONFIG = """
NUM_CPUS = 24
MATLAB_LIMIT = 0
GROUP_NAMES = group_chem
GROUP_QUOTA_group_chem = 1
GROUP_ACCEPT_SURPLUS = false
CLAIM_PARTITIONABLE_LEFTOVERS = false
"""


def run(pool):
    pool.note = "Beside free cores, alice is held back by a licence limit of 0, bob by a quota, and carol by a ceiling."
    queues.keep_saving(pool)
    pool.submit("carol", queues.sleepers(1, seconds=1))
    pool.sh("condor_userprio -setceiling carol@example.org 2")
    pool.submit("alice", queues.sleepers(20, "concurrency_limits = matlab"))
    pool.submit("bob", queues.sleepers(20, "accounting_group = group_chem", 100))
    pool.submit("carol", queues.sleepers(20, seconds=100))
    queues.lasting(pool, *({"kind": "limit_starves_jobs", "user": user} for user in ("alice", "bob", "carol")))
