"""What scenarios and tests can do to a running pool. Standard library only: it also runs on the pool's own Python."""

import contextlib
import subprocess
import threading
import time
from datetime import UTC, datetime


def stamp(form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.now(UTC).strftime(form)


def wait_for(condition, what, seconds=120, every=0.25):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(every)
    return value


class Pool:
    """Its users are alice, bob, carol and dave, at home under /srv/home. Pids are those inside the pool."""

    def __init__(self, host):
        self.host = host
        self.faults = []
        self.allow = []
        self.note = ""
        self.done = threading.Event()

    def sh(self, command, user="root", timeout=120, stdin=""):
        """Runs a shell command as a user and returns what it printed."""
        try:
            return subprocess.run(
                self._as(user, command),
                input=stdin,
                text=True,
                timeout=timeout,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            ).stdout
        except subprocess.TimeoutExpired:
            return "TIMEOUT"

    def spawn(self, command, user="root"):
        """Starts a shell command in the background; stop it with os.killpg(p.pid, ...)."""
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.Popen(self._as(user, command), start_new_session=True, **quiet)

    def submit(self, user, description, cwd=""):
        return self.sh(f"cd {cwd or f'/srv/home/{user}'} && condor_submit -terse", user, 600, description)

    def timed(self, command="condor_q -totals"):
        """How long an ordinary user waits for a command."""
        start = time.monotonic()
        output = self.sh(f"{command} >/dev/null 2>&1 && echo ok", "dave", 100)
        return f"{time.monotonic() - start:.1f} s" + ("" if output == "ok\n" else " (failed)")

    def background_jobs(self, user="dave", every=25, count=3):
        """Ordinary work that goes on for as long as the pool does."""
        jobs = f"executable=/bin/sleep\narguments=$RANDOM_INTEGER(10,40)\nlog=work.log\nqueue {count}\n"

        def loop():
            while not self.done.is_set():
                self.submit(user, jobs)
                self.done.wait(every)

        threading.Thread(target=loop, daemon=True).start()

    def pid(self, daemon):
        return int(self.sh(f"pgrep -o -f '^(/usr/.*/)?condor_{daemon}( |$)'"))

    def shared_mount(self, path):
        """Mounts a FUSE filesystem and returns its server's pid; stalled() on it acts like a hung NFS server."""
        backing = f"/srv/export{path.replace('/', '_')}"
        self.sh(f"mkdir -p {backing} {path} && chmod 1777 {backing}")
        options = "allow_other,attr_timeout=0,entry_timeout=0"
        # Detached: a parent outside the pool would stop along with it, and keep the pool from ending.
        server = int(self.sh(f"setsid bindfs -f -o {options} {backing} {path} </dev/null >/dev/null 2>&1 & echo $!"))
        wait_for(lambda: self.sh(f"mountpoint -q {path} && echo yes"), f"the mount {path}")
        return server

    @contextlib.contextmanager
    def stalled(self, pid):
        self.sh(f"kill -STOP {pid}")
        try:
            yield
        finally:
            self.sh(f"kill -CONT {pid}")

    @contextlib.contextmanager
    def fault(self, kind, **facts):
        """Marks the time during which a fault is injected."""
        fault = {"kind": kind, "start": stamp(), **facts}
        yield fault
        self.faults.append({**fault, "end": stamp()})

    def _as(self, user, command):
        become = [] if user == "root" else ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        return [*become, "sh", "-c", command]
