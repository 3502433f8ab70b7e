"""Drives the engine as the correlator would, from observations that tests have changed or reordered."""

from functools import cache

from condor_triage.analyze.run import observations
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.log_batch import Events, LogBatch
from tests.support import recordings


@cache
def observed(name):
    settings = Settings(timezone=recordings.truth(name)["timezone"], pool="pool")
    return tuple(observations([recordings.inputs(name)], settings))


def revisions(sequence, engine=None):
    engine = engine or Engine("pool")
    found = [update for observation in sequence for update in engine.feed(observation)] + engine.finish()
    assert engine.coverage().failed_rules == {}
    return found


def final(updates):
    last = {incident.id: incident for incident in updates}
    return [incident for incident in last.values() if not incident.withdrawn and incident.kind != "unexplained_errors"]


def in_small_batches(sequence, seconds):
    """As a shipper would have sent them, in the order of their sending."""
    pieces = [piece for item in sequence for piece in (_split(item, seconds) if isinstance(item, LogBatch) else [item])]
    return sorted(pieces, key=_sending_order(pieces))


def _sending_order(pieces):
    sent, reached = {}, {}
    for piece in pieces:  # a clock that steps back does not reorder a file
        stream = stream_of(piece)
        reached[stream] = sent[id(piece)] = max(reached.get(stream, 0), piece.at)
    return lambda piece: sent[id(piece)]


def stream_of(observation):
    """Order holds only among observations with the same answer."""
    return (
        observation.type,
        getattr(observation, "host", ""),
        getattr(observation, "path", "") if observation.type == "log_batch" else "",
    )


def _split(batch, seconds):
    times = [time for events in batch.events.values() for time in events.times]
    cuts = range(min([batch.first, *times]), max([batch.through, *times]) + 1, seconds)
    for number, start in enumerate(cuts):
        events = {name: part for name, whole in batch.events.items() if (part := _during(whole, start, seconds)).times}
        through = min(start + seconds - 1, batch.through)
        position = {"file_id": f"{batch.file_id}@{batch.start}", "start": number, "end": number + 1}
        yield batch.model_copy(update={"at": through, "first": start, "through": through, "events": events, **position})


def _during(events, start, seconds):
    rows = [index for index, time in enumerate(events.times) if start <= time < start + seconds]
    return Events(
        times=[events.times[index] for index in rows],
        counts=[events.counts[index] for index in rows],
        fields={name: [column[index] for index in rows] for name, column in events.fields.items()},
        samples=[sample for sample in events.samples if start <= sample.time < start + seconds],
    )
