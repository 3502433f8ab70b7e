"""The ordinary life of a pool of several nodes, in an order that a seed decides. Nothing in it should page anyone."""

import random
import shutil
import threading
import time

from machines import CENTRAL, boot, power_off

ZONES = ("UTC", "America/Chicago", "Europe/Berlin", "Asia/Kolkata", "Australia/Adelaide")
USERS = ("alice", "bob", "carol", "dave")
UPGRADED = ("master", "schedd", "collector", "negotiator", "startd")
CONFIG = f"""{CENTRAL}
{"".join(f"{daemon.upper()} = /srv/sbin/condor_{daemon}{chr(10)}" for daemon in UPGRADED)}
MASTER_CHECK_NEW_EXEC_INTERVAL = 20
MASTER_NEW_BINARY_DELAY = 5
RANK = TARGET.Urgent =?= true
ALLOW_PSLOT_PREEMPTION = true
"""
STATIC_SLOTS = "NUM_SLOTS_TYPE_1 = 3\nSLOT_TYPE_1 = cpus=1\nSLOT_TYPE_1_PARTITIONABLE = false"
MASTER = "exec /srv/sbin/condor_master -f"
SLEEP = "executable=/bin/sleep\narguments=$RANDOM_INTEGER({},{})\n"
TRANSFER = "should_transfer_files=YES\n"
OWN_FAULTS = {
    "exit 1": "executable=/bin/false\n",
    "exit 127": 'executable=/bin/sh\narguments="-c no_such_program"\n',
    "crash": "executable=/bin/sh\narguments=\"-c 'sleep 3; kill -SEGV $$'\"\n",
    "retries": "executable=/bin/false\nmax_retries=3\n",
    "no output": f"executable=/bin/true\n{TRANSFER}transfer_output_files=result.dat\n",
    "no input": f"executable=/bin/true\n{TRANSFER}transfer_input_files=absent.dat\nskip_filechecks=true\n",
    "no program": "executable=/opt/absent\ntransfer_executable=false\n",
    "held on failure": "executable=/bin/false\non_exit_hold=ExitCode!=0\n",
    "over time": SLEEP.format(200, 300) + "allowed_job_duration=20\n",
    "too large": SLEEP.format(5, 10) + "request_memory=900000\n",
}


def scenario(seed, minutes):
    """The names that a scenario file defines."""
    chance = random.Random(seed)
    return {
        "CONFIG": CONFIG,
        "MASTER": MASTER,
        "TZ": chance.choice(ZONES),
        "STOCK_TIMERS": chance.random() < 0.5,
        "POLL_S": 30,
        "prepare": lambda pool: pool.sh(f"mkdir /srv/sbin; cd /usr/sbin; cp {_programs(UPGRADED)} /srv/sbin"),
        "run": lambda pool: Life(pool, chance).play(minutes),
    }


def _programs(daemons):
    return " ".join(f"condor_{daemon}" for daemon in daemons)


def _name(number):
    return f"ep{number}.example.org"


class Life:
    def __init__(self, pool, chance):
        self.pool, self.chance = pool, chance
        self.slots = {number: chance.choice(("", STATIC_SLOTS)) for number in range(1, chance.randint(4, 5) + 1)}
        self.machines = {number: boot(pool, number, slots) for number, slots in self.slots.items()}
        self.users_rest_until = 0

    def play(self, minutes):
        end, told = time.monotonic() + 60 * minutes, []
        threading.Thread(target=self._keep_busy, args=(random.Random(self.chance.random()),), daemon=True).start()
        time.sleep(60)
        deck = []
        while time.monotonic() < end:
            deck = deck or self.chance.sample(EVENTS, len(EVENTS))
            event = deck.pop()
            told.append(f"{time.strftime('%H:%M:%S', time.gmtime())} {event.__name__.replace('_', ' ')}")
            print(told[-1], flush=True)
            event(self)
            self._wait(5, 50)
        self._wait(45, 45)
        for number in self.machines:
            shutil.copytree(f"/srv/ep{number}/log", f"/out/nodes/{_name(number)}", ignore=_not_logs)
        self.pool.note = f"No fault. In UTC: {'; '.join(told)}."

    def _keep_busy(self, chance):
        while not self.pool.done.wait(20):
            waiting = self.pool.sh("condor_q -allusers -constraint 'JobStatus==1 && RequestMemory<9999' -af ProcId")
            if time.monotonic() > self.users_rest_until and len(waiting.split()) < 10:
                length = chance.choice(((15, 45), (60, 150), (120, 400)))
                self.pool.submit(chance.choice(USERS), f"{SLEEP.format(*length)}log=work.log\nqueue 12\n")

    def _wait(self, low, high):
        time.sleep(self.chance.randint(low, high))

    def _do(self, *commands, user="root"):
        command = self.chance.choice(commands).format(node=_name(self._node()), user=self._user())
        print("   ", command, "->", " ".join(self.pool.sh(command, user).split())[:100], flush=True)

    def _node(self):
        return self.chance.choice(list(self.machines))

    def _user(self):
        return self.chance.choice(USERS)

    def _reboot(self, numbers):
        """As the service manager does it: the master is told to stop fast, and is waited for."""
        for number in numbers:
            self.pool.sh(f"pkill -QUIT -P $(pgrep -P $(pgrep -g {self.machines[number].pid} -x unshare))")
        self._wait(12, 15)
        for number in numbers:
            if self.machines[number].poll() is None:
                power_off(self.machines[number])
        self._wait(20, 70)
        for number in numbers:
            self.machines[number] = boot(self.pool, number, self.slots[number])

    def reconfigure(self):
        self._do("condor_reconfig", "condor_reconfig -all", "condor_reconfig -name {node}")

    def restart_a_daemon(self):
        self._do(*(f"condor_restart {how}" for how in ("-schedd", "-fast -schedd", "-negotiator", "-collector")))

    def restart_the_access_point(self):
        self._do("condor_restart", "condor_restart -fast")
        self._wait(20, 30)

    def restart_a_node(self):
        self._do("condor_restart -name {node}", "condor_restart -fast -startd -name {node}")

    def turn_a_daemon_off_and_on(self):
        daemon = self.chance.choice(("schedd", "schedd", "negotiator", "collector"))
        self._do(f"condor_off -{daemon}", f"condor_off -fast -{daemon}")
        self._wait(30, 120)
        self._do(f"condor_on -{daemon}")

    def turn_a_node_off_and_on(self):
        node = _name(self._node())
        self._do(*(f"condor_off {how} -startd -name {node}" for how in ("-graceful", "-fast")))
        self._wait(30, 90)
        self._do(f"condor_on -startd -name {node}")

    def drain_a_node(self):
        self._do(*(f"condor_drain {how} -resume-on-completion {{node}}" for how in ("-graceful", "-quick", "-fast")))

    def reboot_a_node(self):
        self._reboot([self._node()])

    def reboot_most_nodes(self):
        self._reboot(self.chance.sample(list(self.machines), 3))

    def reboot_the_access_point(self):
        master = self.pool.sh("cat /srv/condor/log/MasterLog | sed -n 's/.*\\*\\* PID = \\([0-9]*\\).*/\\1/p'").split()
        self.pool.sh(f"kill -QUIT {master[-1]}")
        self._wait(40, 90)
        self.pool.spawn(MASTER)
        self._wait(15, 20)

    def upgrade(self):
        self._do(f"cd /srv/sbin; touch {_programs(UPGRADED)}", "touch /srv/sbin/condor_startd")
        self._wait(50, 60)

    def remove_jobs(self):
        on_node = "condor_rm -constraint 'regexp(\"{node}\", RemoteHost)'"
        self._do("condor_rm {user}", on_node, "condor_rm -constraint JobStatus==5")

    def remove_jobs_as_they_start(self):
        node, user = _name(self._node()), self._user()
        self.pool.submit(user, f'{SLEEP.format(200, 300)}+Urgent=true\nrank=Machine=="{node}"\nqueue 12\n')
        for _ in range(8):
            self._wait(4, 8)
            self.pool.sh("condor_rm -constraint 'Urgent && JobStatus==2'", user)
        self.pool.sh("condor_rm -constraint Urgent", user)

    def hold_and_release(self):
        self._do("condor_hold {user}", "condor_hold -all -reason 'maintenance of the file server'")
        self._wait(10, 60)
        self._do("condor_release -constraint HoldReasonCode==1")

    def vacate(self):
        node = _name(self._node())
        for _ in range(self.chance.randint(1, 4)):
            self._do(f"condor_vacate {node}", f"condor_vacate -fast {node}", "condor_vacate_job {user}")
            self._wait(10, 25)

    def preempt(self):
        self.pool.submit(self._user(), f"{SLEEP.format(20, 60)}+Urgent=true\nqueue 10\n")

    def fail_by_own_fault(self):
        fault = self.chance.choice(list(OWN_FAULTS))
        pinned = self.chance.choice(("", "", f'requirements=Machine=="{_name(self._node())}"\n'))
        jobs = f"{OWN_FAULTS[fault]}{pinned}priority=5\nqueue {self.chance.choice((2, 8, 25))}\n"
        print("   ", fault, pinned.strip(), self.pool.submit(self._user(), jobs).strip(), flush=True)

    def run_a_dag(self):
        user, name = self._user(), f"flow{self.chance.randrange(10**6)}.dag"
        self.pool.sh(f"cat >/srv/home/{user}/step.sub", user, stdin=f"{SLEEP.format(5, 15)}queue\n")
        dag = "".join(f"JOB {node} step.sub\n" for node in "ABC") + "PARENT A CHILD B C\n"
        self.pool.sh(f"cd /srv/home/{user} && cat >{name} && condor_submit_dag {name}", user, stdin=dag)

    def let_the_queue_empty(self):
        self.users_rest_until = time.monotonic() + self.chance.randint(120, 420)


def _not_logs(_directory, names):
    return [name for name in names if "Log" not in name or name.startswith((".", "Proc"))]


EVENTS = [
    *(event for name, event in vars(Life).items() if not name.startswith("_") and name != "play"),
    *[Life.fail_by_own_fault] * 4,
]
