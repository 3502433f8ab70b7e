from machines import work

TZ = "Europe/Paris"
CONFIG = "SEC_CREDENTIAL_DIRECTORY_OAUTH = /srv/oauth\nSEC_DEFAULT_ENCRYPTION = REQUIRED\n"
JOBS = 'executable=/bin/sleep\nMY.OAuthServicesNeeded="storage"\n'
REFRESH = "umask 077; for u in alice bob; do mkdir -p /srv/oauth/$u; echo '{}' > /srv/oauth/$u/storage.use; done"


def prepare(pool):
    pool.sh(REFRESH)


def run(pool):
    pool.note = "The access tokens of two users were swept and not renewed, so their jobs could not get them."
    pool.allow = ["hold_storm", "shadow_exception_storm", "black_hole_node", "mass_job_state_change"]
    work(pool, 45, 1, JOBS)
    with pool.fault("credential_failures"):
        pool.sh("rm /srv/oauth/*/storage.use")
        work(pool, 105, 2, JOBS)
        pool.sh(REFRESH)
    work(pool, 60, 1, JOBS)
