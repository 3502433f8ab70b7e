"""Collects the users and hosts of a whole input, most of which no incident mentions."""

from dataclasses import dataclass, field

from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.observations import Observation
from condor_triage.messages.snapshot import Snapshot

USER_FIELDS = ("owner", "submitter", "user")


@dataclass
class KnownNames:
    """As the input spells them: `alice`, or `group_physics.alice@example.org`."""

    users: set[str] = field(default_factory=set)
    hosts: set[str] = field(default_factory=set)

    def add(self, observation: Observation) -> None:
        if isinstance(observation, LogBatch):
            for events in observation.events.values():
                self.users.update(*(events.fields.get(name, ()) for name in USER_FIELDS))
                self.hosts.update(events.fields.get("node", ()))
        elif isinstance(observation, Snapshot):
            self.users.update(ad.name for ad in observation.ads if ad.type == "Submitter")
            self.hosts.update([ad.host for ad in observation.ads], [node.name for node in observation.nodes or ()])
