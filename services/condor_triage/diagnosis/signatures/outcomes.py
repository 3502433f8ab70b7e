"""Where a job started and how it came to grief. A job that ends well costs no event."""

from condor_triage.logs.signature import Signature

_SHADOW, _SCHEDD = ("shadow",), ("schedd",)
NODE_OF_SLOT = r"(?:[^ ]{0,300}@)?+(?P<node>[^ @<]{1,255}+)"
"""Glideins put further names between the slot's and the host's."""
_JOB = r"(?P<job>\d+\.\d+)"
_UP_TO_ERROR = r"(?:[^|:]{0,600}+[|:]){1,60}?(?:(?<=\|)Error: |(?<=:) error )"
BY_USER = r" \(by user [^) ]{1,200}\)\s*$"
"""How the schedd ends the reason that a command gave, whatever its words."""

OFFER_ANSWERED = tuple(
    Signature(
        "job_offered",
        f" was {answer}",
        f"Request to run on slot1_3@ep3.example.org <192.0.2.13:9618> was {answer}",
        rf"Request to run on {NODE_OF_SLOT} ",
        _SHADOW,
        routine=True,
        with_job=True,
        lasting=True,
    )
    for answer in ("ACCEPTED", "REFUSED")  # not DELAYED, which a reused claim is told every second
)
JOB_OFFERED = OFFER_ANSWERED[0]
JOB_REFUSED = Signature(
    "job_refused",
    "> was REFUSED",
    "Request to run on slot1_3@ep3.example.org <192.0.2.13:9618> was REFUSED",
    "",
    _SHADOW,
    routine=True,
    with_job=True,
)
JOB_ENDED = Signature(
    "shadow_saw_end",
    " terminated: ",
    "(1.3) (75): Job 1.3 terminated: exited with status 0",
    "",
    _SHADOW,
    routine=True,
    quoted=False,
    with_job=True,
)
JOB_FAILED = tuple(
    Signature(
        "job_failed",
        f" terminated: {ending}",
        f"Job 11.0 terminated: {ending}1",
        rf"Job {_JOB} terminated: (?P<how>[a-z ]{{1,30}}-?\d{{1,12}})",
        _SHADOW,
        routine=True,
        with_job=True,
    )
    for ending in ("killed by signal ", *(f"exited with status {first}" for first in "123456789-"))
)
JOB_EVICTED = Signature(
    "job_evicted",
    " is being evicted",
    "Job 4.0 is being evicted from slot1_3@ep3.example.org",
    rf"Job {_JOB} is being evicted",
    _SHADOW,
    routine=True,
    with_job=True,
)
JOB_REQUEUED = Signature(
    "job_requeued",
    " is being put back in the job queue: ",
    "Job 4.0 is being put back in the job queue: The job attribute OnExitRemove expression 'ExitCode == 0' evaluated "
    "to FALSE",
    rf"Job {_JOB} is being put back in the job queue: (?P<reason>.{{0,300}})",
    _SHADOW,
    routine=True,
    with_job=True,
)
STOP_REQUESTED = tuple(
    Signature("job_stop_requested", anchor, example, "", _SHADOW, routine=True, quoted=False, with_job=True)
    for anchor, example in {
        "Requesting graceful removal of job": "Requesting graceful removal of job.",
        "Requesting fast removal of job": "Requesting fast removal of job.",
        "Got SIGTERM. Performing ": "Got SIGTERM. Performing graceful shutdown.",
        "Got SIGQUIT.  Performing ": "Got SIGQUIT.  Performing fast shutdown.",
    }.items()
)
"""The schedd passes on condor_rm and condor_hold as the first two, and condor_vacate_job as the others."""
SHADOW_SIGNALLED = Signature(
    "shadow_signalled",
    "Sent signal ",
    "Sent signal 9 to <192.0.2.1:9618> [pid 250] for job 1.91",
    rf"Sent signal \d+ to [^ ]{{1,1000}} \[pid (?P<pid>\d+)\] for job {_JOB}",
    _SCHEDD,
    routine=True,
    quoted=False,
)
JOB_HELD_BY_SHADOW = Signature(
    "job_held_by_shadow",
    " going into Hold state ",
    "Job 4.0 going into Hold state (code 6,2): Error from slot1@ep3.example.org: Failed to execute '/opt/app'",
    rf"Job {_JOB} going into Hold state \(code (?P<code>\d+),(?P<subcode>-?\d+)\): (?P<reason>.{{0,300}})",
    _SHADOW,
    routine=True,
    with_job=True,
)
STARTER_ERROR = Signature(
    "starter_error",
    "Error from ",
    "Error from slot1@ep3.example.org: Failed to create the sandbox",
    r"Error from [^ ]{1,300}(?: on [^ ]{1,300})?: (?P<reason>(?:(?!\" at line ).){0,300})",
    _SHADOW,
    routine=True,
    with_job=True,
)
STARTER_VANISHED = Signature(
    "starter_vanished",
    "Reconnect FAILED: Job not found",
    "Reconnect FAILED: Job not found at execution machine",
    "",
    _SHADOW,
    routine=True,
    with_job=True,
)
SHADOW_EXCEPTED = Signature(
    "shadow_excepted",
    'ERROR "',
    'ERROR "Failed to open the job ad" at line 161 in file ./src/condor_shadow.V6.1/shadow_v61_main.cpp',
    r'ERROR "(?:Error from [^ ]{1,300}(?: on [^ ]{1,300})?: )?(?P<reason>(?:(?!" at line ).){0,300})',
    _SHADOW,
    routine=True,
    with_job=True,
)
EXCEPTION_STATUS, HOLD_STATUS = "4", "112"
SHADOW_FAILED = tuple(
    Signature(
        "shadow_failed",
        f" exited with status {status}",
        f"Shadow pid 281 for job 5.0 exited with status {status}",
        rf"Shadow pid (?P<pid>\d+) for job {_JOB} exited with status (?P<status>{status})\b",
        _SCHEDD,
        routine=True,
    )
    for status in (EXCEPTION_STATUS, "107", "108", HOLD_STATUS)
)
SHADOW_CRASHED = Signature(
    "shadow_crashed",
    " died with ",
    "Shadow pid 281 died with signal 11 (Segmentation fault)",
    r"Shadow pid (?P<pid>\d+) died with (?P<reason>.{1,80})",
    _SCHEDD,
)
JOB_HELD = (
    Signature(
        "job_held",
        "Putting job ",
        "Putting job 4.0 on hold",
        rf"Putting job {_JOB} on hold(?: - (?P<reason>.{{1,300}}))?",
        _SCHEDD,
        routine=True,
    ),
    Signature(
        "job_held",
        " put on hold: ",
        "Job 4.0 put on hold: The system macro SYSTEM_PERIODIC_HOLD expression 'true' evaluated to TRUE",
        rf"Job {_JOB} put on hold: (?!via condor_hold|Python-initiated action|.*{BY_USER})(?P<reason>.{{0,300}})",
        _SCHEDD,
        routine=True,
    ),
)
TRANSFER_FAILED = (
    Signature(
        "job_transfer_failed",
        "(Condor error code ",
        "DoUpload: (Condor error code 13, subcode 2) SHADOW at 192.0.2.1 failed to send file(s) to <192.0.2.7:2108>: "
        "|Error: reading from file /home/alice/in.dat: (errno 2) No such file or directory; STARTER failed to receive",
        r"\(Condor error code (?P<code>\d+), subcode (?P<subcode>-?\d+)\) "
        rf"(?:{_UP_TO_ERROR})?(?P<reason>[^;]{{0,300}})",
        _SHADOW,
        routine=True,
        with_job=True,
    ),
    Signature(
        "job_transfer_failed",
        "DoDownload: ",
        "DoDownload: STARTER at 192.0.2.7 failed to send file(s) to <192.0.2.1:9618>: |Error: reading from file "
        "/scratch/dir_101/result.root: (errno 2) No such file or directory; SHADOW failed to receive file(s)",
        rf"DoDownload: (?P<code>)(?P<subcode>){_UP_TO_ERROR}(?P<reason>[^;]{{0,300}})",
        _SHADOW,
        routine=True,
        with_job=True,
    ),
)
