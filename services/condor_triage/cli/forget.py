"""`condor-triage forget`."""

import time
from pathlib import Path

import click

from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.bus.opening import existing_bus
from condor_triage.cli import options
from condor_triage.config.loading import load_settings
from condor_triage.diagnosis.view import same_host
from condor_triage.errors import UserError
from condor_triage.messages.observations import Forget
from condor_triage.oncall.view import View
from condor_triage.report.text import printable


@click.command()
@click.argument("host")
@options.state
@click.option("--pool", metavar="NAME", help="Only in this pool. Default: in every pool that knows the host.")
@options.config
def command(host: str, state: Path | None, pool: str | None, config: Path | None) -> None:
    """Stop expecting a retired host, and end its open incidents.

    If the host reports again, it is watched again. A pool whose last source is forgotten is no longer watched.
    """
    with existing_bus(load_settings(config, {"state": state})) as bus:
        view = View.of(bus, outlines_only=True)
        known = {(item.pool, item.host) for item in view.incidents.outlines(only_open=True)}
        for coverage in view.coverages():
            known |= {(coverage.pool, source.host) for source in coverage.sources}
            known |= {(coverage.pool, log.host) for log in coverage.logs}
        places = _places(host, sorted(place for place in known if place[1] and pool in (None, place[0])))
        records = [Forget(pool=name, host=found, source="operator", at=int(time.time())) for name, found in places]
        bus.publish([Outgoing(Topic.OBSERVATIONS, record.pool, record.encode()) for record in records])
    for name, found in places:
        click.echo(printable(f"Forgot {found} in pool {name}."))


def _places(host: str, known: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The pools that know the host, with its name there."""
    exact = [place for place in known if place[1].lower() == host.lower()]
    places = exact or [place for place in known if same_host(place[1], host)]
    if not places:
        some = ", ".join(sorted({name for _, name in known})[:10]) or "none"
        raise UserError(printable(f"no host named {host} is being watched; known hosts include: {some}"))
    if len(names := sorted({name.lower() for _, name in places})) > 1:
        raise UserError(printable(f"{host} could be {' or '.join(names)}; give the full name"))
    return places
