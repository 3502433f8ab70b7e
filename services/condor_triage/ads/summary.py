"""Reduces a pool's ads to what the rules read, in records that the bus takes."""

from condor_triage.ads.attributes import Projection, RawAd, clean, host_of, text, whole
from condor_triage.messages.base import MAX_RECORD_BYTES
from condor_triage.messages.snapshot import Ad, Node, Snapshot, part_of

SLOT_TYPES = frozenset({"machine", "slot"})
SLOT_ATTRIBUTES = (
    "State",
    "Activity",
    "Draining",
    "Cpus",
    "TotalSlotCpus",
    "PartitionableSlot",
    "DynamicSlot",
    "BackfillSlot",
    "TotalDisk",
    "RecentJobStarts",
)


class Summary:
    """Takes ads one at a time, so that memory follows the number of nodes and not of slots."""

    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self._counted_slots: set[str] = set()
        self.ads: list[Ad] = []
        self.nodes: dict[str, Node] = {}

    def add(self, raw: RawAd) -> bool:
        """Returns whether it was of use."""
        if text(raw, "mytype").lower() in SLOT_TYPES:
            return self._add_slot(raw)
        if ad := self._projection.ad(raw):
            self.ads.append(ad)
        return ad is not None

    def _add_slot(self, slot: RawAd) -> bool:
        host = host_of(slot)
        if not host:
            return False
        node = self.nodes.get(host)
        if node is None:
            node = self.nodes[host] = Node(name=clean(host), glidein="@glidein" in text(slot, "name"))
        if (heard := whole(slot, "lastheardfrom") or 0) > node.heard:
            node.heard = heard
        # The cores of dynamic and backfill slots are already counted in another slot.
        if slot.get("dynamicslot") is True or slot.get("backfillslot") is True:
            return True
        if name := text(slot, "name"):
            if name in self._counted_slots:
                return True
            self._counted_slots.add(name)
        cpus, state = whole(slot, "cpus") or 0, text(slot, "state")
        node.cpus += (whole(slot, "totalslotcpus") or cpus) if slot.get("partitionableslot") is True else cpus
        if state == "Unclaimed":
            node.free_cpus += cpus
        if slot.get("draining") is True or state == "Drained" or text(slot, "activity") == "Retiring":
            node.leaving = True
        # Every slot repeats these figures of its startd.
        if (disk := whole(slot, "totaldisk")) is not None and disk != node.free_disk_kib:
            node.free_disk_kib = disk if node.free_disk_kib is None else min(disk, node.free_disk_kib)
        if (starts := whole(slot, "recentjobstarts")) is not None and starts != node.recent_job_starts:
            node.recent_job_starts = max(starts, node.recent_job_starts or 0)
        return True


def split(snapshot: Snapshot) -> list[Snapshot]:
    """Parts that each fit into one record."""
    size = len(snapshot.encode())
    if size <= MAX_RECORD_BYTES:
        return [snapshot]
    # Aiming at half-full records leaves room for the hash's uneven spread.
    count = 2 * size // MAX_RECORD_BYTES + 1
    while True:
        parts = [
            snapshot.model_copy(update={"part": n, "parts": count, "ads": snapshot.ads[n::count]}) for n in range(count)
        ]
        for part in parts[1:]:
            part.queue = None
        if snapshot.nodes is not None:
            shares: list[list[Node]] = [[] for _ in parts]
            for node in snapshot.nodes:
                shares[part_of(node.name, count)].append(node)
            for part, share in zip(parts, shares, strict=True):
                part.nodes = share
        items = len(snapshot.ads) + len(snapshot.nodes or ())
        if count > items or all(len(part.encode()) <= MAX_RECORD_BYTES for part in parts):
            return parts
        count = 2 * count + 1
