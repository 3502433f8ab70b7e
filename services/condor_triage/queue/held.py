"""Held jobs, by HoldReasonCode. The reason's text can be worded by a user, so it is only quoted."""

from typing import Literal, NamedTuple

from condor_triage.diagnosis.evidence import duration
from condor_triage.messages.queue import Answer
from condor_triage.queue.ads import Ad, text, whole
from condor_triage.queue.expressions import amount
from condor_triage.queue.groups import Group
from condor_triage.queue.wording import quantity, short, size

OUT_OF_RESOURCES, POLICY_CODES = 34, (3, 21, 26)
DISK_SUBCODE = 104
MISSING, DENIED, NO_SPACE, OVER_QUOTA = 2, 13, 28, 122
HEADROOM = 1.5


class Hold(NamedTuple):
    words: str
    whose: Literal["user", "node", "site", ""]
    mend: str


_PATH = "Correct the path or its permissions"
_CODES: dict[tuple[int, ...], Hold] = {
    (1,): Hold("somebody ran condor_hold", "", "If that is no longer wanted"),
    (15,): Hold("it was submitted on hold", "", "When it should run"),
    (16,): Hold("its input is still being spooled", "", "Wait for condor_submit to finish; if that died, submit again"),
    (3,): Hold("its own hold policy fired", "user", "See periodic_hold and on_exit_hold in the submit file"),
    (5,): Hold("its own policy is undefined", "user", "Correct the periodic or on_exit expression"),
    (26,): Hold("the site's hold policy fired", "user", "Keep within `condor_config_val SYSTEM_PERIODIC_HOLD`"),
    (27,): Hold("the site's hold policy is undefined for it", "site", "Correct SYSTEM_PERIODIC_HOLD"),
    (21,): Hold("the node's policy put it on hold", "user", "Keep within the node's WANT_HOLD"),
    (4,): Hold("its credential is missing, expired or damaged", "user", "Renew the credential"),
    (6,): Hold(
        "its program could not be started", "user", "Check the executable's path, mode, #! line and line endings"
    ),
    (7, 9): Hold("its output or error file cannot be opened", "user", _PATH),
    (8, 10): Hold("its input file cannot be opened", "user", _PATH),
    (12,): Hold("its output could not be brought back", "user", "Check transfer_output_files and where they go"),
    (13,): Hold("its input could not be fetched", "user", "Check transfer_input_files"),
    (14,): Hold("its working directory cannot be entered", "user", _PATH),
    (22,): Hold("its event log cannot be written", "user", _PATH),
    (11, 17, 18, 24, 48): Hold("the access point could not look after it", "site", "See ShadowLog"),
    (19, 43, 44): Hold("a script that the node runs around each job failed", "node", "See StarterLog on the node"),
    (23, 49): Hold("the node cannot use its owner's account", "node", "Check the account and UID_DOMAIN on the node"),
    (20, 25): Hold("its start time was missed or is invalid", "user", "Correct deferral_time, its window or cron_*"),
    (32, 33): Hold("its files are larger than may be transferred", "user", "Transfer less, or raise max_transfer_*_mb"),
    (34,): Hold("it used more than it asked for", "user", "Ask for more"),
    (35,): Hold("its container image cannot be used", "user", "Check the image's name and architecture"),
    (45,): Hold("its container did not start on the node", "node", "Try the image there by hand; see StarterLog"),
    (36,): Hold("its checkpoint could not be saved", "user", "Check transfer_checkpoint_files"),
    (46, 47): Hold("it ran for longer than allowed", "user", "Raise allowed_job_duration or allowed_execute_duration"),
}
HOLDS = {code: hold for codes, hold in _CODES.items() for code in codes}
_OTHER = Hold("HTCondor put it on hold", "user", "Mend what the reason names")
_FILE_CODES = (7, 8, 9, 10, 12, 13, 14, 22)


def hold_of(job: Ad, prefix: str = "") -> Hold:
    code, subcode = whole(job, f"{prefix}holdreasoncode"), whole(job, f"{prefix}holdreasonsubcode")
    hold = HOLDS.get(code, _OTHER)
    if code in _FILE_CODES and subcode in (NO_SPACE, OVER_QUOTA):
        return Hold(
            f"{hold.words}, as a disk is full or over quota", "site" if subcode == NO_SPACE else "user", "Make room"
        )
    if code == 12 and subcode == MISSING:
        return Hold(
            "an output file was not there to bring back", "user", "See in its error file why it was not written"
        )
    if code in _FILE_CODES and subcode in (MISSING, DENIED):
        return Hold(
            f"{hold.words}, as {'a file is missing' if subcode == MISSING else 'permission is denied'}", "user", _PATH
        )
    return hold


def held(group: Group) -> Answer:
    job, hold = group.job, hold_of(group.job)
    words, advice = hold.words, [f"{hold.mend}; then release: {group.command('condor_release')}."]
    if resource := _exceeded(group):
        asked, used = group.asks(resource), max(amount(one, f"{resource}usage") or 0 for one in group.ads[:1000])
        words = (
            f"it needed more than the {quantity(resource, asked)} that it asked for"
            if asked
            else f"it ran out of {resource}"
        )
        words += f" (last measured at {size(resource, used)})" if used else ""
        more = round(max(used, asked) * HEADROOM)
        edit = group.command("condor_qedit", f"Request{resource.title()}", str(more) if more else "AMOUNT")
        advice = [f"Ask for more: {edit}; then release: {group.command('condor_release')}."]
    if hold.whose in ("node", "site"):
        advice[0] = f"This is for the {'node' if hold.whose == 'node' else 'pool'}'s administrator. {advice[0]}"
    if group.count > 1:
        words = f"for each, {words}"
    waited = f" for {duration(group.now - group.since)}" if 0 < group.since < group.now else ""
    reason = f' The reason given: "{short(reason, 400)}"' if (reason := text(job, "holdreason").strip()) else ""
    return group.answer(
        "held",
        f"{group.name} {group.verb('has', 'have')} been held{waited}: {words}.{reason}",
        evidence=group.shown("holdreasoncode", "holdreasonsubcode", "numholds", "lastremotehost"),
        advice=advice,
        cause=f"hold code {whole(job, 'holdreasoncode')}",
        whose=hold.whose,
    )


def _exceeded(group: Group) -> str:
    """`memory` or `disk`, if that is what the hold is about."""
    code, reason = whole(group.job, "holdreasoncode"), text(group.job, "holdreason").lower()
    if code == OUT_OF_RESOURCES:
        return "disk" if whole(group.job, "holdreasonsubcode") == DISK_SUBCODE or "disk" in reason else "memory"
    over = (key for key in ("memory", "disk") if 0 < group.asks(key) < (amount(group.job, f"{key}usage") or 0))
    return next((key for key in over if code in POLICY_CODES and key[:3] in reason), "")
