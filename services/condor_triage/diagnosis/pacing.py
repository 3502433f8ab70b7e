"""Says when the engine should judge saved input."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.observations import Heartbeat, Observation

JUDGE_EVERY = 3 * 3600


def paced(observations: Iterable[Observation]) -> Iterator[tuple[Observation, bool]]:
    """Each with the `more` for `Engine.feed`. Each judgement reads its lookback again, so fewer are faster.

    `Engine.finish` must follow the last.
    """
    judged = 0
    for observation, following in pairwise(chain(observations, [None])):
        assert observation
        batches = isinstance(observation, LogBatch) and isinstance(following, LogBatch)
        ends = following is None or isinstance(following, Heartbeat)  # of all input, or of a host's logs
        more = (batches or ends) and abs(observation.at - judged) < JUDGE_EVERY
        judged = judged if more else observation.at
        yield observation, more
