"""The outcome of one test made by `condor-triage check`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    subject: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""
