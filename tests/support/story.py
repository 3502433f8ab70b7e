"""Writes a small pool's logs and ads by hand, and diagnoses them as `analyze` does.

story = Story(tmp_path)
story.every(10, 0, 600, "SchedLog", "Number of Active Workers 0")
story.ad(300, "Scheduler", TotalIdleJobs=5)
[incident] = story.alarms()
"""

import json
from collections import defaultdict
from datetime import UTC, datetime

from condor_triage.analyze.run import analyze
from condor_triage.config.settings import Settings

START = int(datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp())
HOST = "ap1.example.org"


def address(daemon, host=HOST):
    sock = daemon if daemon == "collector" else f"{daemon}_32_871e"
    return f"<192.0.2.1:9618?addrs=192.0.2.1-9618&alias={host}&noUDP&sock={sock}>"


def seconds(moment):
    """An incident's time as the story counts it."""
    return None if moment is None else int(moment.timestamp()) - START


class Story:
    """Times are seconds from START. Each host's logs go into a folder of its name."""

    def __init__(self, folder):
        self.folder = folder
        self.logs = defaultdict(list)
        self.ads = []
        self.polls = {}

    def line(self, at, log, *messages, host=HOST):
        self.logs[host, log] += [(at, message) for message in messages]

    def every(self, step, start, end, log, *messages, host=HOST):
        """`{n}` in a message counts the repeats."""
        for n, at in enumerate(range(start, end, step)):
            self.line(at, log, *(message.replace("{n}", str(n)) for message in messages), host=host)

    def banner(self, at, log, daemon, version="23.9.6", host=HOST):
        self.line(
            at,
            log,
            f"** condor_{daemon} (CONDOR_{daemon.upper()}) STARTING UP",
            f"** $CondorVersion: {version} 2026-01-12 $",
            f"DaemonCore: command socket at {address(daemon, host)}",
            host=host,
        )

    def ad(self, at, ad_type, name=None, host=HOST, **attributes):
        """The collector serves it from then on. Without a `poll`, one is made at each ad."""
        common = {"MyType": ad_type, "Name": name or host, "Machine": host}
        self.ads.append((at, {**common, "LastHeardFrom": START + at, "MyCurrentTime": START + at, **attributes}))

    def withdraw(self, at, ad_type, name):
        self.ads.append((at, {"MyType": ad_type, "Name": name}))

    def poll(self, *times, error=None):
        self.polls.update(dict.fromkeys(times, error))

    def write(self):
        for (host, log), lines in self.logs.items():
            (self.folder / host).mkdir(parents=True, exist_ok=True)
            ordered = sorted(lines, key=lambda line: line[0])
            text = "".join(f"{_stamp(at, '%m/%d/%y %H:%M:%S')} {message}\n" for at, message in ordered)
            (self.folder / host / log).write_text(text)
        updates, served = sorted(self.ads, key=lambda update: update[0], reverse=True), {}
        for at, error in sorted((self.polls or dict.fromkeys(at for at, _ in self.ads)).items()):
            while updates and updates[-1][0] <= at:
                ad = updates.pop()[1]
                served[ad["MyType"], ad["Name"]] = ad
            (self.folder / "ads").mkdir(parents=True, exist_ok=True)
            path = self.folder / "ads" / f"{_stamp(at, '%Y%m%dT%H%M%SZ')}.{'err' if error else 'json'}"
            path.write_text(error or json.dumps([ad for ad in served.values() if "Machine" in ad], indent=1))
        return self.folder

    def analysis(self, **settings):
        result = analyze([self.write()], Settings(timezone="UTC", **settings))
        assert [coverage.failed_rules for coverage in result.coverage if coverage.failed_rules] == []
        assert [reason for coverage in result.coverage for reason in coverage.dropped if "failed" in reason] == []
        return result

    def incidents(self, **settings):
        return self.analysis(**settings).incidents

    def alarms(self, **settings):
        """The incidents that would notify someone."""
        return [incident for incident in self.incidents(**settings) if incident.severity != "info"]


def _stamp(at, form):
    return datetime.fromtimestamp(START + at, UTC).strftime(form)
