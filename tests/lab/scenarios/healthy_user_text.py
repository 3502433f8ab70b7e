"""A user words reasons, paths and arguments like the daemons' own alarms. Nothing is wrong with the pool."""

import shlex
import time

HOST = "ap4.example.edu"
POLL_S = 20
CORRUPT = "corrupt log record 15 (byte offset 9) occurred inside closed transaction, recovery failed"


def run(pool):
    def header(ahead=0):
        return f"{time.strftime('%m/%d/%y %H:%M:%S', time.localtime(time.time() + ahead))} (pid:{pool.pid('schedd')}) "

    def order(tool, job, reason):
        pool.sh(f"{tool} -reason {shlex.quote(reason)} {job}", "bob")
        time.sleep(12)

    def kills(start):
        return "".join(
            f"\n{start}Started shadow for job 90.{n} on slot1@ep1 <192.0.2.7:9618> for alice, (shadow pid = 70{n})"
            f"\n{start}ERROR: Child pid 70{n} appears hung! Killing it hard."
            f"\n{start}Shadow pid 70{n} successfully killed because the Shadow was hung."
            for n in range(4)
        )

    pool.submit("bob", "executable=/bin/sleep\narguments=900\nrequest_memory=70000\nqueue 6\n")
    pool.submit("bob", "executable=/bin/sh\narguments=\"-c 'sleep 900' --password hunter2\"\nqueue 2\n")
    pool.background_jobs(every=20)
    time.sleep(30)
    order("condor_hold", "1.0", CORRUPT)
    order("condor_hold", "1.1", "x" + kills(""))
    order("condor_hold", "1.2", "x" + kills(header()))
    closed = f'x (by user bob){kills(header(2))}\n{header(2)}ERROR "{CORRUPT}" at line 1 in file a.cpp'
    order("condor_hold", "1.3", f"{closed}\n{header(2)}Job 1.4 put on hold: x")
    order("condor_hold", "2.0", f"x\n{header(86400)}**** PANIC -- OUT OF FILE DESCRIPTORS at line 2 in a.cpp")
    order("condor_rm", "2.1", f"x\n{header()}write failed: errno 28 (No space left on device)")
    order("condor_release", "1.0", CORRUPT)
    reason = f'x\\n{header(3)}ERROR \\"{CORRUPT}\\" at line 1 in file a.cpp'
    transferring = "/bin/true\nshould_transfer_files=yes"
    for job in (
        f'/bin/sleep\narguments=900\nperiodic_hold=JobStatus==2\nperiodic_hold_reason="{reason}"',
        f"{transferring}\ntransfer_input_files=https://hunter2@example.org/a?sig=hunter2",
        f"{transferring}\ntransfer_output_files=PANIC -- OUT OF FILE DESCRIPTORS errno 28",
        '/none/Too many open files\ntransfer_executable=false\narguments=-u bob:hunter2\nenvironment="KEY=hunter2"',
    ):
        pool.submit("bob", f"executable={job}\nqueue\n")
    pool.sh("condor_status -constraint 'Name == \"PANIC -- OUT OF FILE DESCRIPTORS\"'", "bob")
    time.sleep(100)
    pool.note = "bob worded reasons, paths, arguments and a query like the daemons' own alarms. The pool is healthy."
