"""Which machines belong to the pool, and how many of them are many."""

from condor_triage.diagnosis.joins.addresses import address_in
from condor_triage.diagnosis.signatures.daemons import COMMAND_SOCKET
from condor_triage.diagnosis.view import View

SIGNATURES = (COMMAND_SOCKET,)
FEWEST_NODES, SHARE_OF_NODES = 3, 0.1
"""The loss of this many execute nodes is felt by the pool as a whole."""


def hosts_by_ip(view: View) -> dict[str, str]:
    named = [(log.host, text) for log in view.logs() for text in log[COMMAND_SOCKET].column("address")[-1:]]
    named += [(ads.host, ads.samples[-1].text("MyAddress")) for kind in view.timeline.ads for ads in view.ads(kind)]
    return {address.ip: host for host, text in sorted(named) if (address := address_in(text))}


def are_many_nodes(view: View, count: int) -> bool:
    known = max((capacity.nodes for capacity in view.timeline.nodes.capacity), default=0)
    return count > 1 and count >= max(min(FEWEST_NODES, known or FEWEST_NODES), SHARE_OF_NODES * known)
