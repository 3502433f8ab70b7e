"""Time from an incident on the bus to its message, and the messages that a storm makes.

`condor-triage notify` runs as its own process on the embedded bus, and posts to a local stand-in for Slack.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from condor_triage.bus.interface import Bus
from condor_triage.bus.opening import open_bus
from condor_triage.config.settings import Settings
from tests.notifier.incidents import incident, publish
from tests.support.buses import until
from tests.support.processes import Service
from tests.support.slack import Slack

SAMPLES = 40
STORM = 1000


@contextmanager
def notifier(spacing: float = 0, held: int = 0, **variables: str) -> Iterator[tuple[Bus, Slack]]:
    with tempfile.TemporaryDirectory() as scratch, Slack(spacing=spacing) as slack:
        state = Path(scratch, "state")
        variables["CONDOR_TRIAGE_SLACK_WEBHOOK"] = slack.webhook
        with closing(open_bus(Settings(state=state, min_free=0))) as bus:
            publish(bus, incident("first"), *(incident(f"held{n}", severity="info") for n in range(held)))
            with Service(Path(scratch, "log"), "notify", "--state", state, env=variables):
                until(lambda: slack.posts).clear()
                yield bus, slack


def latency(held: int) -> str:
    seconds = []
    with notifier(held=held, CONDOR_TRIAGE_NOTIFY_BURST="1000") as (bus, slack):
        for number in range(SAMPLES):
            time.sleep(number % 7 / 31)  # out of step with any polling
            began = time.monotonic()
            publish(bus, incident(f"i{number}"))
            seconds.append(until(lambda number=number: slack.posts[number:])[0].at - began)
    return f"median {statistics.median(seconds):.3f} s, worst of {SAMPLES} {max(seconds):.3f} s"


def storm() -> str:
    def covered() -> int:
        words = [post.body["text"].split() for post in slack.posts]
        return sum(int(text[1].replace(",", "")) if text[0] == "Summary:" else 1 for text in words)

    with notifier(spacing=1) as (bus, slack):
        began = time.monotonic()
        for number in range(STORM):
            time.sleep(max(began + number * 60 / STORM - time.monotonic(), 0))
            publish(bus, incident(f"i{number}", host=f"ep{number}.example.org"))
        until(lambda: covered() == STORM)
        return f"{len(slack.posts)} messages tell of all, the last after {slack.posts[-1].at - began:.0f} s"


def main() -> None:
    print(f"{'case':44}{'goal':12}result")
    print(f"{'incident to delivery':44}{'1 s':12}{latency(0)}", flush=True)
    print(f"{'the same, with 10,000 other incidents open':44}{'1 s':12}{latency(10_000)}", flush=True)
    print(f"{'1,000 incidents in a minute':44}{'a handful':12}{storm()}")


if __name__ == "__main__":
    main()
