"""Turns what a rule looked at into evidence and words."""

from collections import Counter
from datetime import UTC, datetime

from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.messages.incident import Evidence

MAX_CULPRITS = 10


def moment(time: int) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def lines(log: Log, events: Series, limit: int = 1) -> list[Evidence]:
    """The first lines of some events."""
    return [
        Evidence(
            type="line",
            time=moment(sample.time),
            text=sample.text,
            host=log.host,
            file=path,
            line=sample.line,
            offset=sample.offset,
            before=sample.before,
            after=sample.after,
        )
        for path, sample in events.lines[:limit]
    ]


def line_at(log: Log, events: Series, time: int) -> list[Evidence]:
    """The first line of some events in one second, if one was kept."""
    return lines(log, events.between(time, time))


def attributes(ads: AdHistory, sample: AdSample | None, *names: str) -> list[Evidence]:
    """One piece of evidence with those of the attributes that the ad has."""
    if not sample or not (values := [(name, sample.attributes[name]) for name in names if name in sample.attributes]):
        return []
    shown = ", ".join(f"{name} = {round(value, 2) if isinstance(value, float) else value}" for name, value in values)
    text = f"{ads.type} ad {ads.name}: {shown}"
    return [Evidence(type="attribute", time=moment(sample.heard), text=text, host=ads.host, file=sample.path)]


def measurement(host: str, time: int, text: str, file: str = "") -> Evidence:
    return Evidence(type="measurement", time=moment(time), text=text, host=host, file=file)


def worst(tally: Counter[str], share: float = 0) -> list[str]:
    """Names with at least this share: by count, then by name so that the order of arrival changes nothing."""
    least = share * tally.total() if share else 0
    ranked = sorted(tally.items(), key=lambda item: (-item[1], item[0]))
    return [name for name, count in ranked if name and count > 0 and count >= least][:MAX_CULPRITS]


def user_name(submitter: str) -> str:
    """`alice` for `group_a.alice@example.org`. A group of another name cannot be told from `first.last`, and stays."""
    name = submitter.partition("@")[0].removeprefix("nice-user.")
    return name.rpartition(".")[2] if name.startswith("group_") else name


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def offset_in_words(seconds: int) -> str:
    return f"{duration(abs(seconds))} {'ahead' if seconds > 0 else 'behind'}"


def plural(count: float, noun: str, nouns: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else nouns or noun + 's'}"
