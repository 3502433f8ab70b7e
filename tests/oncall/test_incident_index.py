"""The index of incidents: its outlines, and what it leaves on the bus."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from condor_triage.bus.interface import BusError
from condor_triage.messages.incident import Incident, Occurrence
from condor_triage.oncall.incident_index import Filter, IncidentIndex, OccurrenceOutline, Outline
from tests.support.console import incident

NOW = datetime.now(UTC)


def ended(days_ago):
    began = NOW - timedelta(days=days_ago - 0.5)
    return incident(f"{days_ago:04}", started_at=began, ended_at=began + timedelta(minutes=1))


@pytest.mark.parametrize(("outline", "whole"), [(Outline, Incident), (OccurrenceOutline, Occurrence)])
def test_an_outline_repeats_the_fields_of_the_whole_with_their_types_and_defaults(outline, whole):
    for own in msgspec.structs.fields(outline):
        if own.name in ("words", "offset", "occurrence_times"):
            continue
        original = whole.model_fields[own.name]
        assert own.required == original.is_required(), own.name
        if not own.required:
            default = own.default_factory() if own.default is msgspec.NODEFAULT else own.default
            assert default == original.get_default(call_default_factory=True), own.name
        if not own.name.endswith("_at"):
            assert own.type == original.annotation, own.name


def test_an_outline_has_its_incidents_values_whatever_the_evidence_quotes():
    trap = ',"evidence":[],"condor_version":"1","withdrawn":true'
    own = {"summary": trap, "advice": [trap], "external_cause": trap, "merged_into": trap, "subject": "schedd"}
    counts = {"revision": 3, "jobs_lost": 4, "core_hours_lost": 1.5, "seconds_between": 7}
    lists = {"affected": {"user": ["bob"]}, "nodes": ["ep1"], "occurrence_times": [Occurrence(started_at=NOW)]}
    whole, index = incident(ended_at=NOW, withdrawn=True, **own, **counts, **lists), IncidentIndex(dict)
    index.add([(whole.id, whole.encode(), 7)])
    found = msgspec.structs.asdict(index.outline(whole.id))
    assert (found.pop("words"), found.pop("offset"), found.pop("occurrence_times")) == (
        "",
        7,
        (OccurrenceOutline(NOW),),
    )
    assert found == {name: getattr(whole, name) for name in found}


class Past:
    """An index over a bus that has one incident that is open, and one that ended on each of the last 30 days."""

    def __init__(self):
        self.bus = {item.id: item.encode() for item in (incident("open"), *map(ended, range(1, 31)))}
        self.asked, self.failing = [], False
        self.index, self.ids = IncidentIndex(self.reread), list(self.bus)
        self.index.add((name, self.bus[name], offset) for offset, name in enumerate(self.ids))

    def reread(self, offsets):
        if self.failing:
            raise BusError("away")
        self.asked += [self.ids[offset] for offset in offsets]
        return {offset: self.bus[self.ids[offset]] for offset in offsets if self.ids[offset] in self.bus}

    def page(self, **wanted):
        total, incidents = self.index.search(Filter(**wanted))
        return total, [item.id for item in incidents]


def test_only_old_incidents_are_read_again():
    past = Past()
    assert past.index.load(past.bus) == list(map(Incident.model_validate_json, past.bus.values()))
    assert past.asked == [f"{days:04}" for days in range(8, 31)]


def test_those_that_the_bus_has_dropped_leave_no_hole_in_a_page():
    past = Past()
    for days in range(10, 25):
        del past.bus[f"{days:04}"]
    assert past.page(offset=8, limit=4) == (16, ["0008", "0009", "0025", "0026"])


def test_while_the_bus_fails_recent_ones_are_shown_and_none_is_forgotten():
    past = Past()
    past.failing = True
    assert past.page() == (31, ["open", *(f"{days:04}" for days in range(1, 8))])
    past.failing = False
    assert len(past.page()[1]) == 31
