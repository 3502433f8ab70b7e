"""The saved ads of a run, read in order of time and one file at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from condor_triage.ads import reading
from condor_triage.ads.attributes import Wanted
from condor_triage.analyze.files import DAMAGE, File, describe_damage
from condor_triage.analyze.notes import Notes
from condor_triage.messages.snapshot import Snapshot
from condor_triage.report.analysis import InputFile

KEPT = 4
KEPT_BYTES = 8 << 20
"""So many of the dumps that are read ahead stay in memory, and more while their files have this much together."""


@dataclass
class Machines:
    """The hosts that the ads name."""

    by_ad_type: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    by_address: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, dump: reading.Dump) -> None:
        self.by_ad_type["Machine"].update(node.name for node in dump.nodes)
        for ad in dump.ads:
            if ad.host:
                self.by_ad_type[ad.type].add(ad.host)
                address = str(ad.attributes.get("MyAddress", "")).partition("?")[0].strip("<>").rpartition(":")[0]
                self.by_address[address].add(ad.host)


class Dumps:
    """Reads ahead those without a time in their name, and a few more to learn the hosts' names."""

    def __init__(self, files: list[File], wanted: Wanted) -> None:
        self._wanted = wanted
        self._kept: dict[File, reading.Dump] = {}
        self._room = KEPT_BYTES
        self.machines = Machines()
        timed = [(reading.stamp_of(file.path) or self._learn_hosts(file).at or 0, file) for file in files]
        self.files = [file for _, file in sorted(timed, key=lambda item: item[0])]
        self.times = sorted(time for time, _ in timed if time)
        polls = [file for file in self.files if ".err" not in file.name]
        for file in dict.fromkeys([*polls[-1:], *polls[len(polls) // 2 :][:1], *polls[:1]]):
            self._learn_hosts(file)

    def snapshots(self, pool: str, notes: Notes) -> Iterator[Snapshot]:
        polls = reading.Polls(pool)
        for file in self.files:
            dump = self._read(file)
            snapshots = polls.snapshots(dump)
            if dump.problem:
                notes.warn(file.path, dump.problem)
            content = "failed poll" if dump.error else "ads" if snapshots else "skipped"
            notes.inputs.append(
                InputFile(path=file.path, content=content, first=dump.at, last=dump.at, note=dump.problem)
            )
            yield from snapshots

    def read_ahead(self, file: File) -> reading.Dump:
        dump = self._read(file)
        if file not in self._kept and (len(self._kept) < KEPT or file.expected_size <= self._room):
            self._kept[file] = dump
            self._room -= file.expected_size
        return dump

    def _learn_hosts(self, file: File) -> reading.Dump:
        self.machines.add(dump := self.read_ahead(file))
        return dump

    def _read(self, file: File) -> reading.Dump:
        if file in self._kept:
            return self._kept[file]
        try:
            return reading.read_dump(file.path, file.open(), self._wanted)
        except DAMAGE as error:
            return reading.Dump(file.path, problem=describe_damage(error), whole=False)
