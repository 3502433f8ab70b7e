import time

PROXY = (
    "umask 077; cd /srv/home/alice; openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=alice "
    "-keyout key.pem -out cert.pem; cat cert.pem key.pem > proxy"
)
JOBS = "executable=/bin/sleep\narguments=15\nshould_transfer_files=YES\nx509userproxy=proxy\nqueue 70\n"


def run(pool):
    pool.note = "A failed renewal emptied alice's X.509 proxy, so it could not be delegated to any of her jobs."
    pool.allow = ["hold_storm", "shadow_exception_storm", "mass_job_state_change"]
    pool.background_jobs(count=1)
    pool.sh(PROXY, "alice")
    print(pool.submit("alice", JOBS), flush=True)
    time.sleep(55)
    with pool.fault("credential_failures", user="alice"):
        pool.sh(": > /srv/home/alice/proxy", "alice")
        time.sleep(90)
        pool.sh(PROXY, "alice")
    time.sleep(60)
