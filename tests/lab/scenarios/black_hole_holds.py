from machines import CENTRAL, boot, work

TZ = "Asia/Kolkata"
CONFIG = CENTRAL + "ALL_DEBUG = D_SUB_SECOND D_CAT\n"
INSTALLED = "executable=/srv/software/$$(Machine)/sleep\ntransfer_executable=false\n"


def run(pool):
    pool.note = "ep4, one of four nodes, lost its software area, so every job that started there was held."
    pool.allow = ["hold_storm", "mass_job_state_change"]
    for number in range(1, 5):
        pool.sh(f"install -D /bin/sleep /srv/software/ep{number}.example.org/sleep")
        boot(pool, number)
    work(pool, 60, 2, INSTALLED)
    with pool.fault("black_hole_node", node="ep4.example.org"):
        pool.sh("mv /srv/software/ep4.example.org /srv/software/away")
        work(pool, 120, 7, INSTALLED)
        pool.sh("mv /srv/software/away /srv/software/ep4.example.org")
    work(pool, 60, 1, INSTALLED)
