"""What /proc showed of a host's daemons."""

from typing import Literal

from condor_triage.messages.base import Observed


class ProbeSample(Observed):
    type: Literal["probe"] = "probe"
    host: str

    def notable(self) -> bool:
        """Whether it shows anything amiss, so that rules should look at once."""
        return False
