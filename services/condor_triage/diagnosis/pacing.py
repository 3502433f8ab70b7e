"""Says when the engine should judge saved input."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from condor_triage.messages.log_batch import MAX_BATCH_SPAN, LogBatch
from condor_triage.messages.observations import Observation


def paced(observations: Iterable[Observation]) -> Iterator[tuple[Observation, bool]]:
    """Each with the `more` for `Engine.feed`. Judging each half hour of logs once saves two thirds of the work."""
    judged = 0
    for observation, following in pairwise(chain(observations, [None])):
        assert observation
        batches = isinstance(observation, LogBatch) and isinstance(following, LogBatch)
        more = batches and abs(observation.at - judged) < MAX_BATCH_SPAN
        judged = judged if more else observation.at
        yield observation, more
