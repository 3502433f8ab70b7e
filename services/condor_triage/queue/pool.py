"""What jobs are judged against: the slots as they stand and as if empty, the daemons' ads and the settings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import groupby

from condor_triage.ads.summary import SLOT_TYPES
from condor_triage.queue.ads import Ad, as_number, flag, spelled, text, whole
from condor_triage.queue.expressions import STRING, has_evaluator
from condor_triage.queue.slots import Slots, members, set_of

RESOURCES = ("cpus", "memory", "disk", "gpus")
ON_DEMAND = (
    "glidein_site",
    "glidein_name",
    "glidein_toretire",
    "isannex",
    "annexname",
    "ec2instanceid",
    "daemonshutdown",
)
"""Attributes of nodes that something starts when jobs wait."""
MAX_GPU_MODELS = MAX_SIZES = 100
_PROPERTY = re.compile(rf"(\w++) = ({STRING}|[^;\] ]++)")


def is_slot(ad: Ad) -> bool:
    return text(ad, "mytype").lower() in SLOT_TYPES


def host_of(slot: Ad) -> str:
    return text(slot, "machine") or text(slot, "name").rpartition("@")[2]


def is_draining(slot: Ad) -> bool:
    return flag(slot, "draining") or text(slot, "state") == "Drained"


class Pool:
    def __init__(self, ads: Iterable[Ad], now: int, settings: Mapping[str, str] | None = None, path: str = "") -> None:
        self.now, self.path = now, path
        self.settings = {name.upper(): value for name, value in (settings or {}).items()}
        self.daemons: dict[str, dict[str, Ad]] = defaultdict(dict)
        """By MyType, then by name in lower case."""
        slots: dict[object, Ad] = {}
        for ad in ads:
            if not is_slot(ad):
                self.daemons[text(ad, "mytype")][text(ad, "name").lower()] = ad
            elif not flag(ad, "absent"):
                slots[ad.get("name") or id(ad)] = ad
        self.slots = Slots(sorted(slots.values(), key=host_of), now)
        """A node's slots are neighbours."""
        self.hosts = [host_of(slot) for slot in self.slots.ads]

    @cached_property
    def can_match(self) -> bool:
        return bool(self.lasting & ~self.slots.having("requirements", None)) and has_evaluator()

    @cached_property
    def emptied(self) -> Slots:
        """The same slots with the same numbers. Only those in `lasting` mean anything here."""
        return Slots(self.slots.ads, self.now, list(map(self._as_if_empty, range(len(self.hosts)))), self.slots)

    @cached_property
    def lasting(self) -> int:
        """All but dynamic slots."""
        return set_of(number for number, slot in enumerate(self.slots.ads) if not flag(slot, "dynamicslot"))

    @cached_property
    def unclaimed(self) -> int:
        return self.slots.having("remoteuser", None)

    @cached_property
    def draining(self) -> int:
        return set_of(number for number, slot in enumerate(self.slots.ads) if is_draining(slot))

    @cached_property
    def node_slots(self) -> dict[str, range]:
        runs = ((host, list(run)) for host, run in groupby(range(len(self.hosts)), self.hosts.__getitem__))
        return {host: range(run[0], run[-1] + 1) for host, run in runs}

    @cached_property
    def _last_of_nodes(self) -> int:
        return set_of(slots[-1] for slots in self.node_slots.values())

    def count_nodes(self, slots: int) -> int:
        # Adding ones carries any bit of a node into its last one.
        others = self.slots.all ^ self._last_of_nodes
        return ((((slots & others) + others) | slots) & self._last_of_nodes).bit_count()

    def nodes(self, slots: int) -> list[str]:
        return list(dict.fromkeys(self.hosts[number] for number in members(slots)))

    def slots_of(self, host: str) -> int:
        numbers = self.node_slots[host]
        return (1 << numbers.stop) - (1 << numbers.start)

    def first(self, slots: int) -> Ad:
        return self.slots.ads[(slots & -slots).bit_length() - 1]

    def total(self, key: str, slots: int, emptied: bool = False) -> float:
        table = self.emptied if emptied else self.slots
        if len(values := table.distinct(key)) <= MAX_SIZES:
            return sum((as_number(value) or 0) * (table.having(key, value) & slots).bit_count() for value in values)
        return sum(as_number(table.column(key)[number]) or 0 for number in members(slots))

    @cached_property
    def cpus(self) -> int:
        return int(self.total("cpus", self.lasting, emptied=True))

    @cached_property
    def free_cpus(self) -> int:
        return int(self.total("cpus", self.lasting & self.unclaimed))

    @cached_property
    def attribute_names(self) -> list[str]:
        return sorted(set().union(*self.slots.ads))

    def schedd_of(self, job: Ad) -> Ad:
        """Empty if its ad is not here."""
        schedds = self.daemons["Scheduler"]
        if name := text(job, "globaljobid").partition("#")[0].lower():
            return schedds.get(name, {})
        return next(iter(schedds.values())) if len(schedds) == 1 else {}

    def other_nodes(self, job: Ad) -> str:
        """Why nodes that are not listed could run this job, if they could."""
        schedd = self.schedd_of(job)
        if pools := text(job, "flockto") or text(schedd, "effectiveflocklist") or self.settings.get("FLOCK_TO"):
            return f"jobs from here also flock to {pools}"
        if whole(schedd, "totalflockedjobs") or any(whole(ad, "flockedjobs") for ad in self._submitters(schedd)):
            return "jobs from here also flock to other pools"
        if "desired_sites" in job or "glidein" in job.get("requirements", "").lower():
            return "the request is for glideins, which are started on demand"
        if mark := next(filter(self.slots.has, ON_DEMAND), None):
            return f"the pool grows on demand (some nodes have {spelled(mark)})"
        return ""

    def _submitters(self, schedd: Ad) -> list[Ad]:
        return [ad for ad in self.daemons["Submitter"].values() if ad.get("scheddname") == schedd.get("name")]

    def _as_if_empty(self, number: int) -> Ad:
        slot = self.slots.ads[number]
        if not flag(slot, "partitionableslot"):
            return {}
        resources = text(slot, "machineresources").lower().split() or RESOURCES
        changes = {key: slot[total] for key in resources if (total := f"totalslot{key}") in slot}
        changes["numdynamicslots"] = "0"
        if whole(changes, "gpus") and (gpus := self._gpus(number)):
            changes["availablegpus"] = "{" + ",".join(sorted(gpus.values())) + "}"
        return changes

    @cached_property
    def gpu_properties(self) -> dict[str, dict[str, int]]:
        """By its name in lower case and its value, the slots that have such a GPU."""
        found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, gpus in enumerate(self.emptied.column("gpus")):
            nested = "".join(self._gpus(number).values()) if as_number(gpus) else ""
            for name, value in _PROPERTY.findall(nested):
                found[name.lower()][value].append(number)
        return {
            name: {value: set_of(numbers) for value, numbers in values.items()}
            for name, values in found.items()
            if len(values) <= MAX_GPU_MODELS
        }

    def _gpus(self, number: int) -> dict[str, str]:
        """The nested ad of each of a slot's GPUs, those that its dynamic slots hold included."""
        own = self.slots.ads[number]
        node = (self.slots.ads[other] for other in self.node_slots[self.hosts[number]])
        children = (slot for slot in node if flag(slot, "dynamicslot") and slot.get("slotid") == own.get("slotid"))
        slots = [own, *children] if whole(own, "totalslotgpus") else [own]
        return {key: slot[key] for slot in slots for key in self._gpu_keys.intersection(slot) if slot[key][0] == "["}

    @cached_property
    def _gpu_keys(self) -> set[str]:
        return {key for key in self.attribute_names if key.startswith("gpus_")}
