"""Error lines that are no news, as patterns on their templates."""

import re
from functools import lru_cache

ROUTINE = (
    # A healthy pool writes these.
    "Daemon Log is logging",
    "SharedPortEndpoint: (failed to open|did not successfully find)",
    "job factories, <n> were paused",
    "ToE tag",
    "update ad: No such file",
    "Condor is running on a loopback address",
    "condor_power_state|if you're not using hibernation|SIOCETHTOOL",
    "Can't find address for negotiator|Failed to send RESCHEDULE",
    "forward resolution of .* doesn't match",
    "attempt to open invalid session|session .* NOT FOUND|Server rejected our session id",
    'defaulting submitter "various_dSlot_users"',  # with ALLOW_PSLOT_PREEMPTION
    "RequestsFailed = ",
    "Could not read job ClassAd update from starter, assuming final_update",
    r"^(?:[A-Z][\w/%:-]* ){4,}[A-Z][\w/%-]*$",  # the heading of a table
    r"can't find resource with ClaimId|problem finding resource for <n> \(DEACTIVATE_CLAIM|Failed to rename update ad",
    '"unregister_family"|error unregistering pid',
    # The same at D_FULLDEBUG.
    "use cached MatchList: Failed|Couldn't reuse TCP socket|ignoring cached request list|^Error file: ",
    "FAILED to get number of expressions|Failed to read end of message from|startd_exit: Failed to remove",
    # Commands that were interrupted, and scanners.
    r"Buf::(read|write)\(\)|condor_(read|write)\(\)|IO: (Failed to read packet header|Packet read failed)",
    "Can't receive command request|Socket activated, but could not read|SharedPortServer: failed to receive request",
    "SECMAN: ?(Error sending response classad|failed to end classad|no classad from server)",
    "SECMAN:.*(Failed to read resume session|Failed to end classad|Read failure during|TCP connection to)",
    "DC_AUTHENTICATE: Failed to send nonce|AUTHENTICATE: handshake failed|Failure performing handshake",
)
COMPANIONS = (
    # These only ever follow a line that a rule reads.
    r"Shadow exited with exception code|shadow exceptions, relinquishing|activateClaim\(\): Too many retries",
    r"File transfer failed|Failed to transfer files|Do(Up|Down)load: |put_file_with_permissions|JIC::transferOutput",
    "Staging of job files failed|generalJobFilesWorkerThread|Delegation error|Failed to receive user credentials",
    "Failed to initialize JobInfoCommunicator|Unable to start job|Diagnostic 'send_ep_logs' did not complete",
    r"attempt to connect to .* failed|killStarter\(\)|Failed to send RELEASE_CLAIM|Attempt to reconnect failed",
    r"Failed to send job exit status|JobExit\(\) failed|disconnected from shadow|i/o error result is",
    "Failed to prefetch resource request|Ignoring submitter for this cycle|Failed to get reply from schedd",
    "Failed to send submitterName|Can't (receive negotiation header|send NO_MORE_JOBS|send job eom)",
    "ChildAliveMsg: |Failed to read ChildAlive|Can't connect to queue manager|ForkWorker::Fork",
    "reason for authentication failure|SECMAN:<n>:Received|AUTHENTICATE:<n>:Failed to authenticate",
    "CCBClient: |Failed to reverse connect to|CCBListener: failed to receive",
)
_ROUTINE, _COMPANION = (re.compile("|".join(patterns)) for patterns in (ROUTINE, COMPANIONS))


def is_routine(template: str) -> bool:
    return bool(_ROUTINE.search(template))


@lru_cache(maxsize=4096)
def is_news(template: str) -> bool:
    return not (is_routine(template) or _COMPANION.search(template))
