"""Reading a bus from a test."""

from contextlib import closing

from condor_triage.bus.interface import Topic
from tests.lab.pool import wait_for


def until(condition, seconds=90):
    return wait_for(condition, "the condition", seconds, every=0.05)


def read_all(bus, topic):
    records = []
    with closing(bus.reader([topic])) as reader:
        until(lambda: records.extend(reader.poll(0.05)) or reader.caught_up())
    return records


class Member:
    """A consumer that keeps track of its partitions and records."""

    def __init__(self, bus, group="group", topic=Topic.OBSERVATIONS):
        self.consumer = bus.consumer(group, [topic])
        self.owned, self.records = set(), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.consumer.close()

    def poll(self):
        delivery = self.consumer.poll(0.1)
        self.owned = self.owned.difference(delivery.revoked).union(delivery.assigned)
        self.records = [record for record in self.records if record.partition not in delivery.revoked]
        self.records += delivery.records

    def take(self, count):
        until(lambda: len(self.records) >= count or self.poll() or len(self.records) >= count)
        records, self.records = self.records, []
        return records
