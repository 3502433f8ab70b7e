"""Strings the host probe's samples together into runs of trouble."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Generic, NamedTuple, TypeVar

from condor_triage.diagnosis.spans.span import Times
from condor_triage.diagnosis.timeline.log import subject_of
from condor_triage.diagnosis.view import View, same_host
from condor_triage.messages.probe import SHORT_OF_CPU, WINDOW, BlockedProcesses, Load, ProbeSample

Item = TypeVar("Item")
WELL_AFTER = 30
"""A trouble that the probe has not seen for this long is over."""
QUIET_LOOKS = 20
"""Time in which the probe was starved or restarting is no sign of recovery."""
LOOKBACK = 2 * WINDOW


class Sighting(NamedTuple, Generic[Item]):
    key: Hashable
    """What tells two troubles on a host apart."""
    since: int
    last: int
    strength: float
    """1 opens a run, and half of that keeps it open."""
    item: Item


@dataclass
class ProbeRun(Generic[Item]):
    host: str
    started: int
    detected: int
    last_seen: int
    seen: list[tuple[ProbeSample, Item]]
    ended: int | None = None
    looks: int = 0
    """The probe's count of looks when it last saw the trouble."""

    @property
    def times(self) -> Times:
        return Times(started=self.started, detected=self.detected, last_seen=self.last_seen, ended=self.ended)

    @property
    def items(self) -> list[Item]:
        return [item for _, item in self.seen]


def runs(
    view: View, sightings: Callable[[ProbeSample], Iterable[Sighting[Item]]], on: str | None = None
) -> Iterator[ProbeRun[Item]]:
    """On one host or all. Only a later sample ends a run: a probe that falls silent says nothing."""
    for host in sorted(name for name in view.timeline.probes if on is None or same_host(name, on)):
        latest: dict[Hashable, ProbeRun[Item]] = {}
        for sample in _since(view.timeline.probes[host], view.since):
            for key, since, last, strength, item in sightings(sample):
                run = latest.get(key)
                if run and run.ended is None and strength >= 0.5:
                    if last > run.last_seen:
                        run.last_seen, run.looks = last, sample.looks or 0
                    run.seen.append((sample, item))
                # A sample sums up a minute, so it goes on showing a run that has ended.
                elif strength >= 1 and (run is None or last > run.last_seen):
                    yield from [run] if run else []
                    started = max(since, run.last_seen if run else 0)
                    latest[key] = ProbeRun(host, started, sample.at, last, [(sample, item)], looks=sample.looks or 0)
            for run in latest.values():
                if sample.looks is not None and sample.looks < run.looks:
                    run.looks = 0  # it was restarted
                looked = sample.looks is None or sample.looks - run.looks >= QUIET_LOOKS
                if run.ended is None and sample.at - run.last_seen >= WELL_AFTER and looked:
                    run.ended = run.last_seen
        yield from latest.values()


def blocked_now(probes: Mapping[str, Sequence[ProbeSample]], now: int) -> list[BlockedProcesses]:
    return [
        BlockedProcesses(
            host=host,
            mount=wait.mount.point if wait.mount else "",
            server=wait.mount.server if wait.mount else "",
            daemon=wait.daemon,
            count=wait.processes,
            users=list(wait.owners),
        )
        for host, samples in sorted(probes.items())
        for wait in samples[-1].waits
        if wait.state == "file" and now - wait.last < WELL_AFTER
    ]


def is_about_to_name_the_mount(view: View, host: str, at: int) -> bool:
    """Whether the probe already saw the schedd wait when others first missed it, and has had no time to say where."""
    return view.timeline.now - at < WELL_AFTER and any(
        wait.daemon == "schedd" and wait.mount and wait.last >= at - WELL_AFTER // 2
        for sample in _samples(view, host, at - WELL_AFTER // 2)
        if sample.at <= at
        for wait in sample.waits
    )


def looked_between(view: View, host: str, start: int, end: int) -> bool:
    return any(sample.at <= end for sample in _samples(view, host, start))


def recoveries(view: View, host: str, at_least: int) -> list[int]:
    """When the probe saw the schedd get past a mount that had held it for so many seconds."""

    def sightings(sample: ProbeSample) -> Iterator[Sighting[None]]:
        for wait in sample.waits:
            if wait.daemon == "schedd" and wait.mount:
                yield Sighting(wait.mount.point, wait.since, wait.last, wait.seconds / at_least, None)

    return sorted(run.ended for run in runs(view, sightings, on=host) if run.ended)


def cpu_wait(view: View, host: str, subject: str, start: int, end: int) -> float:
    """The percent of its time that a daemon waited for a core, if it was short of one for half of this span."""
    short = [
        (sample.at, load.cpu_wait)
        for sample in _samples(view, host, start + 1)
        for load in sample.loads
        if sample.at < end + WINDOW
        and load.cpu_wait >= SHORT_OF_CPU
        and subject_of(load.daemon, load.instance) == subject
    ]
    covered = sum(
        max(0, min(at, end) - max(at - WINDOW, before, start))
        for before, at in pairwise([start, *(at for at, _ in short)])
    )
    return fmean(share for _, share in short) if short and 2 * covered >= end - start else 0


def _samples(view: View, host: str, since: int) -> Iterator[ProbeSample]:
    for name, samples in view.timeline.probes.items():
        if same_host(name, host):
            yield from _since(samples, since)


def _since(samples: list[ProbeSample], time: int) -> list[ProbeSample]:
    return samples[bisect_left(samples, time, key=lambda sample: sample.at) :]


def load_of(sample: ProbeSample, daemon: str, instance: str = "") -> Load | None:
    return next((load for load in sample.loads if (load.daemon, load.instance) == (daemon, instance)), None)
