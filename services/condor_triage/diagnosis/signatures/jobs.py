"""The life of a job, as the schedd and its shadows log it."""

from condor_triage.logs.signature import Signature

SHADOW_STARTED = Signature(
    "shadow_started",
    "Started shadow for job ",
    "Started shadow for job 4.0 on slot1@ep1.example.org <192.0.2.7:9618> for alice, (shadow pid = 161)",
    r"Started shadow for job (?P<job>[0-9]++\.[0-9]++) on (?:[^ ]{0,300}@)?+(?P<node>[^ <]*+) ?(?:<[^>]*+>[^ ]*+)?"
    r"(?: for (?P<owner>[^ ,]++))?[^(]*+\(shadow pid = (?P<pid>\d+)",
    ("schedd",),
    routine=True,
    quoted=False,
    lasting=True,
)
SHADOW_HUNG_REAPED = Signature(
    "shadow_hung_reaped",
    " successfully killed because ",
    "Shadow pid 135 successfully killed because the Shadow was hung.",
    r"Shadow pid (?P<pid>\d+) successfully killed because (?:the Shadow|it) was hung",
    ("schedd",),
)
