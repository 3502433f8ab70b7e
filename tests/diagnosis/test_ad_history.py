"""The successive ads of one daemon."""

import random

from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.messages.snapshot import Ad, Snapshot


def test_each_sample_is_read_once_and_in_its_place_however_ads_come_and_go():
    chance, history, read = random.Random(1), AdHistory("Scheduler", "ap1", "ap1"), []

    def jobs(sample):
        read.append(sample.heard)
        return sample.number("Jobs")

    def add(at):
        ad = Ad(type="Scheduler", name="ap1", host="ap1", attributes={"Jobs": chance.random()})
        history.add(ad, Snapshot(pool="pool", source="test", at=at, daemon="schedd"), frozenset())

    for now in range(1000, 4000, 10):
        add(now - chance.choice([0, 0, 0, 55]))
        if now % 300 == 0:
            history.trim(now - 500)
        if now % 700 == 0:
            history.drop_future(now - 30, now)
        start = now - chance.randrange(600)
        assert history.each(jobs, start) == [sample.number("Jobs") for sample in history.between(start)]
    read.clear()
    add(4000)
    history.each(jobs, 0)
    assert read == [4000]
