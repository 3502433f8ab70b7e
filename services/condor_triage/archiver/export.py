"""Writes a stretch of one pool's archive as the logs, ad dumps and other records that `analyze` reads."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from condor_triage.archiver import search
from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import Stream, TimeRange, folder_name, stamp
from condor_triage.errors import UserError
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import Observation, decode_observation
from condor_triage.messages.snapshot import Node, Snapshot

BEFORE = 75 * 60
"""HTCondor notices a hung child up to an hour late, and the start of its job must be in view."""
AFTER = 10 * 60
WANTED = (b'"type":"snapshot"', b'"type":"probe"', b'"report":{')


@dataclass
class ExportCounts:
    lines: int = 0
    polls: int = 0
    records: int = 0
    zones: Counter[str] = field(default_factory=Counter)


def find_incident(archive: Archive, pools: list[str], prefix: str) -> Incident:
    """The last revision of the one whose id starts so."""
    found: dict[str, Incident] = {}
    mark = b'"id":"' + prefix.encode(errors="replace")
    for pool in pools:
        for segment in archive.segments_in(Stream.INCIDENTS, pool, TimeRange()):
            for line in filter(lambda line: mark in line, archive.lines(segment)):
                try:
                    incident = Incident.model_validate_json(line)
                except ValidationError:
                    continue
                if incident.id.startswith(prefix) and incident.revision >= found.get(incident.id, incident).revision:
                    found[incident.id] = incident
    if len(found) > 1:
        raise UserError(f"{len(found)} incidents have ids that start with {prefix!r}; give more of it")
    if not found:
        raise UserError(
            f"the archive has no incident {prefix!r}. For one that only a replay finds, give --since and --until"
        )
    return found.popitem()[1]


def window_of(incident: Incident) -> TimeRange:
    start, end = incident.started_at.timestamp(), (incident.ended_at or incident.updated_at).timestamp()
    return TimeRange(int(start) - BEFORE, int(max(end, incident.detected_at.timestamp())) + AFTER)


def export(archive: Archive, pool: str, span: TimeRange, folder: Path) -> ExportCounts:
    exported = ExportCounts()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise UserError(f"{folder} is not empty; name a new folder")
        _write_logs(archive, search.Query([pool], span), folder, exported)
        for record in _polls_and_samples(archive, pool, span):
            if isinstance(record, Snapshot) and record.daemon == "collector":
                _write_ads(record, folder / "ads")
                exported.polls += record.part == 0
            else:
                with (folder / "records.jsonl").open("ab") as file:
                    file.write(record.encode() + b"\n")
                exported.records += 1
    except OSError as error:
        raise UserError(f"{error.filename or folder}: {error.strerror}") from None
    return exported


def _write_logs(archive: Archive, query: search.Query, folder: Path, exported: ExportCounts) -> None:
    """In each file's own order, not by time, so that a step of the clock stays visible."""
    for raw, lines in search.by_chunk(archive, query):
        path = folder / folder_name(raw.host) / folder_name(raw.log.name)
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8", newline="") as file:
            file.writelines(f"{line.text}\n" for line in lines)
        os.utime(path, (lines[-1].time, lines[-1].time))  # stamps without a year take it from here
        exported.lines += len(lines)
        exported.zones[raw.timezone] += len(lines)


def _write_ads(snapshot: Snapshot, folder: Path) -> None:
    """One file a poll. Those with slots are a series of their own, so that the others do not seem to lack them."""
    folder.mkdir(exist_ok=True)
    ads = [{"MyType": ad.type, "Name": ad.name, "Machine": ad.host, **ad.attributes} for ad in snapshot.ads]
    ads += map(_as_slot, snapshot.nodes or ())
    if snapshot.error:
        (folder / f"{stamp(snapshot.at)}.err").write_text(snapshot.error + "\n", encoding="utf-8")
    elif ads or snapshot.nodes is not None:
        name = f"{stamp(snapshot.at)}{'' if snapshot.nodes is None else '-with-slots'}.json"
        with (folder / name).open("a", encoding="utf-8") as file:
            print(json.dumps(ads, indent=2), file=file)


def _polls_and_samples(archive: Archive, pool: str, span: TimeRange) -> Iterator[Observation]:
    for segment in archive.segments_in(Stream.OBSERVATIONS, pool, TimeRange(span.since - AFTER, span.until + AFTER)):
        for line in filter(lambda line: any(mark in line for mark in WANTED), archive.lines(segment)):
            try:
                record = decode_observation(line)
            except ValidationError:
                continue
            if span.since <= record.at <= span.until:
                yield record


def _as_slot(node: Node) -> dict[str, str | int | float]:
    """One partitionable slot that sums up to the same node."""
    optional = {"TotalDisk": node.free_disk_kib, "RecentJobStarts": node.recent_job_starts}
    return {
        "MyType": "Machine",
        "Name": f"slot1@{node.name}",
        "Machine": node.name,
        "LastHeardFrom": node.heard,
        "PartitionableSlot": True,
        "State": "Unclaimed",
        "TotalSlotCpus": node.cpus,
        "Cpus": node.free_cpus,
        "Draining": node.leaving,
        **{name: value for name, value in optional.items() if value is not None},
    }
