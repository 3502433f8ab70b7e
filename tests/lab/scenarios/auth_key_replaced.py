import time

from machines import CENTRAL, boot, work

TZ = "Australia/Sydney"
CONFIG = f"""{CENTRAL}
SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_READ_AUTHENTICATION = OPTIONAL
SEC_PASSWORD_DIRECTORY = $(LOCAL_DIR)/keys
SEC_TOKEN_POOL_SIGNING_KEY_FILE = $(LOCAL_DIR)/keys/POOL
SEC_DEFAULT_SESSION_DURATION = 30
TRUST_DOMAIN = example.org
UPDATE_INTERVAL = 25
MASTER_UPDATE_INTERVAL = 25
CLASSAD_LIFETIME = 60
"""
NODE = "SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS\nSEC_TOKEN_SYSTEM_DIRECTORY = /srv/tokens"
NEW_KEY = "umask 077; mkdir -p /srv/condor/keys; openssl rand -hex 32 > /srv/condor/keys/POOL"


def prepare(pool):
    pool.sh(NEW_KEY)


def run(pool):
    pool.note = "The pool's signing key was replaced, so the collector refused the tokens of all four execute nodes."
    pool.allow = ["execute_nodes_lost"]
    pool.sh("umask 077; mkdir /srv/tokens; condor_token_create -identity condor@example.org > /srv/tokens/node")
    for number in range(1, 5):
        boot(pool, number, NODE)
    work(pool, 60, 1)
    with pool.fault("auth_failure_storm", daemon="collector"):
        pool.sh(f"cp -p /srv/condor/keys/POOL /srv/old_key; {NEW_KEY}; condor_restart -daemon collector")
        time.sleep(170)
        pool.sh("cp -p /srv/old_key /srv/condor/keys/POOL; condor_reconfig")
    work(pool, 60, 1)
