import time

PROXY = (
    "umask 077; cd /srv/home/alice; openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=alice "
    "-keyout key.pem -out cert.pem; cat cert.pem key.pem > proxy"
)
JOBS = "executable=/bin/sleep\narguments=15\nshould_transfer_files=YES\nx509userproxy=proxy\nqueue 12\n"


def run(pool):
    pool.note = "HTCondor 23.9.6 cannot delegate a proxy with OpenSSL 3.5, so none of alice's jobs could start."
    pool.allow = ["hold_storm", "shadow_exception_storm", "mass_job_state_change"]
    pool.background_jobs(count=1)
    pool.sh(PROXY, "alice")
    time.sleep(45)
    with pool.fault("credential_failures", user="alice"):
        pool.submit("alice", JOBS)
        time.sleep(100)
        pool.sh("condor_rm alice")
    time.sleep(60)
