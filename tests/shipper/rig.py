"""A shipper's parts on a made-up clock, with a bus that can fail."""

import json
import os
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from condor_triage.bus.interface import BusError, Topic
from condor_triage.config.shipper import ShipperSettings
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.signature import Signature
from condor_triage.messages.observations import decode_observation
from condor_triage.runtime.stage import Stage
from condor_triage.shipper.follower import ReadingContext
from condor_triage.shipper.listing import LogLister
from condor_triage.shipper.reader import LogReader
from condor_triage.shipper.sending import SpoolSender
from condor_triage.shipper.spool import Spool

START = int(datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp())
SCANNER = Scanner(
    [
        Signature("work", "work ", "work 1", r"work (?P<n>\d+)", routine=True),
        Signature("alarm", "alarm ", "alarm 1", r"alarm (?P<n>\d+)"),
    ]
)


def stamp(time):
    return datetime.fromtimestamp(int(time), UTC).strftime("%m/%d/%y %H:%M:%S")


class ListBus:
    def __init__(self):
        self.records = []
        self.down = False

    def publish(self, records):
        if self.down:
            raise BusError("down")
        self.records += records


class Rig:
    def __init__(self, folder, budget=2**28, zone="UTC", **settings):
        self.logs, self.state = folder / "log", folder / "spool.db"
        self.logs.mkdir()
        self.now, self.bus, self.budget, self.settings = float(START), ListBus(), budget, ShipperSettings(**settings)
        self.stage, self.zone = Stage("shipper"), ZoneInfo(zone)
        self.restart()

    def restart(self):
        """As after kill -9: nothing is closed or saved."""
        self.spool = Spool(self.state, self.budget, 0)
        reading = ReadingContext("pool", "shipper@ap1", "ap1", self.zone, SCANNER, self.settings.raw)
        self.reader = LogReader(LogLister([self.logs]), reading, self.spool, self.settings, self.stage)

    def append(self, name, text):
        with (self.logs / name).open("ab") as file:
            file.write(text.encode() if isinstance(text, str) else text)
        self.now += 0.001
        os.utime(self.logs / name, (self.now, self.now))

    def write(self, name, *messages):
        self.append(name, "".join(f"{stamp(self.now)} {message}\n" for message in messages))

    def rotate(self, name, suffix=".old"):
        (self.logs / name).replace(self.logs / f"{name}{suffix}")

    def read(self, after=0.25):
        self.now += after
        while self.reader.step(self.now):
            pass

    def send(self):
        sender = SpoolSender(self.spool, self.bus, self.stage)
        while sender.step():
            pass

    def run(self, after=0.25):
        self.read(after)
        self.send()

    def settle(self):
        for _ in range(3):
            self.run(10)

    def sent(self, kind=None):
        """In order, without the repeats that the engine would drop."""
        values = dict.fromkeys(record.value for record in self.bus.records if record.topic == Topic.OBSERVATIONS)
        return [each for each in map(decode_observation, values) if kind in (None, each.type)]

    def numbers(self):
        return [number for batch in self.sent("log_batch") for number in numbers_in(batch)]

    def raw_text(self):
        values = dict.fromkeys(record.value for record in self.bus.records if record.topic == Topic.RAW)
        return "".join(json.loads(value)["text"] for value in values)


def numbers_in(batch):
    events = [batch.events[name] for name in ("work", "alarm") if name in batch.events]
    return sorted(
        int(n) for each in events for n, count in zip(each.fields["n"], each.counts, strict=True) for _ in range(count)
    )
