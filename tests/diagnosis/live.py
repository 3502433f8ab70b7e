"""A pool's sequence as the correlator gets it: ticks, and a shipper's batches and heartbeats."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from condor_triage.diagnosis.catalogue import built_in
from condor_triage.diagnosis.engine import Engine
from condor_triage.logs.naming import from_file_name
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stream import LogFile, LogStream
from condor_triage.messages.observations import Heartbeat, Tick
from tests.support.story import HOST, START

SCANNER = Scanner(built_in().signatures)
SENDER = {"pool": "pool", "source": f"shipper@{HOST}", "host": HOST}


class Live:
    """Ships a Story's lines as they are written. The three offsets are in seconds and may be changed as it runs."""

    def __init__(self, story, start=0):
        self.story, self.now, self.engine, self.updates = story, start, Engine("pool"), []
        self.monitor_clock = self.host_clock = self.stamps = 0
        self.vouches, self.heartbeat = True, {}
        self._streams, self._sent = {}, Counter()

    def run(self, until, lose=lambda batch: False):
        for now in range(self.now, until, 5):
            self.now = now
            self.feed(Tick(pool="pool", source="correlator", at=START + self.now + self.monitor_clock))
            if self.now % 10 == 0:
                for batch in self._batches():
                    lose(batch) or self.feed(batch)
                at = START + self.now + self.host_clock
                logs = [stream.file.log for stream in self._streams.values() if self.vouches]
                self.feed(Heartbeat(**SENDER, at=at, through=at - 1, logs=logs, interval=10, **self.heartbeat))
        self.now = until
        assert self.engine.coverage().failed_rules == {}
        return self

    def feed(self, observation):
        self.updates += self.engine.feed(observation)

    def restart(self):
        self.engine = Engine.restore(self.engine.checkpoint())

    def told(self):
        """The last revision of each incident that a notifier would have announced."""
        ids = {item.id for item in self.updates if item.severity != "info" and not item.late}
        return list({item.id: item for item in self.updates if item.id in ids}.values())

    def _batches(self):
        texts = defaultdict(str)
        for (_, name), lines in self.story.logs.items():
            due = [line for line in sorted(lines, key=lambda line: line[0]) if line[0] <= self.now][self._sent[name] :]
            self._sent[name] += len(due)
            for at, message in due if self.vouches else ():
                stamp = datetime.fromtimestamp(START + at + self.host_clock + self.stamps, UTC)
                texts[name] += f"{stamp:%m/%d/%y %H:%M:%S} {message}\n"
        for name, text in texts.items():
            file = LogFile(*SENDER.values(), from_file_name(name), name, name)
            stream = self._streams.setdefault(name, LogStream(SCANNER, file, UTC))
            yield from stream.feed(text.encode(), START + self.now + self.host_clock)
