"""The answers do not lean on a recording's names, dates, time zone or header form."""

import json
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from condor_triage.analyze.run import analyze
from condor_triage.config.settings import Settings
from tests.support import recordings

NAMES = {"alice": "zq17", "bob": "m.rossi", "carol": "svc-etl", "dave": "wei_l", "example.org": "hep.example.ac.uk"}
_NAME = re.compile(rf"\b(?:{'|'.join(map(re.escape, NAMES))})\b|(?<=DIAG_CCS)(?:alice|bob|carol|dave)(?=@)")
STAMP = re.compile(r"(\d\d/\d\d/\d\d \d\d:\d\d:\d\d) ")
IN_A_NAME = re.compile(r"\d{8}T\d{6}Z")
EPOCH = re.compile(r"\b179\d{7}\b")
FORMS = {
    "Australia/Adelaide": lambda at: f"{at:%m/%d/%y %H:%M:%S}.250 (fd:7) (D_ALWAYS) ",
    "America/Los_Angeles": lambda at: f"{at:%Y-%m-%d %H:%M:%S} ",
    "Asia/Tokyo": lambda at: f"{at.timestamp():.0f} ",
    "Europe/Rome": lambda at: f"{at.month}/{at.day} {at:%H:%M:%S} ",
}
CLOCKS_GO_BACK_IN_ROME = datetime.fromisoformat("2025-10-26T01:00:00Z")
PLAIN = [name for name in recordings.NAMES if "clock" not in name]


def renamed(text):
    return _NAME.sub(lambda found: NAMES[found[0]], text)


@pytest.mark.parametrize(
    ("name", "zone"), [(name, list(FORMS)[index % len(FORMS)]) for index, name in enumerate(PLAIN)]
)
def test_the_answer_survives_a_disguise(name, zone, tmp_path):
    answer = json.loads(renamed(json.dumps(recordings.truth(name))))
    timed = [fault for fault in answer["expect"] if "start" in fault]
    start = datetime.fromisoformat(timed[0]["start"]) if timed else None
    shift = CLOCKS_GO_BACK_IN_ROME - timedelta(seconds=30) - start if start else timedelta(days=-200)
    recorded_zone, stamps = ZoneInfo(answer["timezone"]), {}

    def restamped(found):
        if found[1] not in stamps:
            at = datetime.strptime(found[1], "%m/%d/%y %H:%M:%S").replace(tzinfo=recorded_zone).timestamp()
            stamps[found[1]] = FORMS[zone](datetime.fromtimestamp(at + shift.total_seconds(), ZoneInfo(zone)))
        return stamps[found[1]]

    for path in (path for path in recordings.inputs(name).rglob("*") if path.is_file()):
        text = renamed(path.read_text(errors="replace"))
        if path.parent.name != "ads" and re.match(r"\d\d/\S+ \S+\.\d{3} |\d{4}-", text):
            pytest.skip("recorded with another header form already")
        text = EPOCH.sub(lambda found: str(int(found[0]) + int(shift.total_seconds())), text)
        target = tmp_path / renamed(str(path.relative_to(recordings.inputs(name))))
        target = target.with_name(
            IN_A_NAME.sub(lambda found: f"{datetime.fromisoformat(found[0]) + shift:%Y%m%dT%H%M%SZ}", target.name)
        )
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(STAMP.sub(restamped, text))
    for fault in timed:
        fault.update({key: (datetime.fromisoformat(fault[key]) + shift).isoformat() for key in ("start", "end")})
    assert recordings.mistakes(answer, analyze([tmp_path], Settings(timezone=zone)).incidents) == []
