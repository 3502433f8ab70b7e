"""What users write into a recording's logs, or one wrong stamp there, changes no answer."""

import random
import re
import shutil
from datetime import UTC, datetime, timedelta
from functools import cache

import pytest

from condor_triage.analyze.run import analyze
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import built_in
from condor_triage.logs import naming
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.user_text import awaited_closing, lead_of
from condor_triage.messages.log_batch import DOUBTED, UNMATCHED_ERROR
from tests.logs.reading import line, read
from tests.support import recordings

STAMP = "%m/%d/%y %H:%M:%S"
STAMPED = re.compile(r"\d\d/\d\d/\d\d \d\d:\d\d:\d\d ")
# The log, a message with a user's text in it, and whether HTCondor writes a line break in that text as it is.
MESSAGES = [
    ("SchedLog", "(pid:8) Job 999.0 put on hold: {} (by user eve)", True),
    ("SchedLog", "(pid:8) Job 999.0 released from hold: {} (by user eve)", True),
    ("SchedLog", "(pid:8) SetAttribute received invalid attribute value '{}' for job 999.0, ignoring", True),
    ("SchedLog", '(pid:8) WriteUserLog::initialize: safe_open_wrapper("/home/{}") failed - errno 13', True),
    ("ShadowLog", "(999.0) (9): Job 999.0 is being removed: {} (by user eve)", True),
    ("ShadowLog", "(999.0) (9): Job 999.0 going into Hold state (code 3,0): {}", True),
    ("StarterLog.slot1_1", "(pid:9) About to exec /bin/echo {}", True),
    ("CollectorLog", 'Got a query: type=Machine; requirements={{Name == "{}"}}', False),
    ("SchedLog", 'Description = "{}"', False),
]  # fmt: skip
UNWITNESSED = {"memory_fork_fails": "no memory", "running_limit_swap": "swap short"}
"""Faults that only SchedLog shows, so that a user who writes before each of its lines could have forged them."""
DAY_OFF = ("stock_shadows_hung", "stock_schedd_blocked", "healthy_daylight_saving", "starters_killed", "disk_filling")


def some(*quick):
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in recordings.NAMES]


@cache
def answer(folder, name):
    analysis = analyze([folder], Settings(timezone=recordings.truth(name)["timezone"]))
    return sorted((item.kind, item.host, item.severity, sorted(item.culprits.items())) for item in analysis.incidents)


def logs_of(folder, log):
    """The lines of each such file, with the numbers of those that have the usual stamp."""
    for path in sorted(folder.rglob(log))[:1]:
        lines = path.read_text(encoding="latin-1").splitlines(keepends=True)
        if len(stamped := [number for number, text in enumerate(lines) if STAMPED.match(text)]) > 20:
            yield path, lines, stamped


def moved(text, seconds):
    return (datetime.strptime(text[:17], STAMP).replace(tzinfo=UTC) + timedelta(seconds=seconds)).strftime(STAMP)


def worded(chance, message, breaks, start):
    """Like the alarms of the daemons: in the line, in lines of their own, or under false headers."""
    examples = [signature.example for signature in built_in().signatures]
    closed = bool(awaited_closing(message.partition("{}")[0])) and "Hold state" not in message
    style = chance.choice(["inline", *["continued"] * breaks, *["false headers"] * closed])
    if style == "inline":
        return " ".join(chance.sample(examples, 25))
    # With a message like the one that it stands in, a forgery is only doubted. The next test is about those.
    alarms = chance.sample([text for text in examples if not lead_of(text)], 25) * chance.choice([1, 12])
    if style == "continued":
        return "x\n" + "\n".join(alarms) + " x"
    stamp = moved(start, chance.choice([0, 1, 4, 40, -30, 86400, -86400]))
    return "x" + "".join(f"\n{stamp} (pid:8) {alarm}" for alarm in alarms) + " x"


@pytest.mark.parametrize("name", some("stock_healthy_quiet", "stock_shadows_hung", "hold_storm", "config_removes_jobs"))
def test_no_text_that_a_user_words_changes_the_answer(name, tmp_path):
    chance = random.Random(name)
    plain, hostile = (shutil.copytree(recordings.inputs(name), tmp_path / each / "input") for each in ("log", "logs"))
    for log in dict.fromkeys(log for log, _, _ in MESSAGES):
        for path, lines, stamped in logs_of(plain, log):
            others = list(lines)
            for _, message, breaks in (each for each in MESSAGES if each[0] == log):
                number = chance.choice(stamped)
                start = f"{lines[number][:17]} {message}\n"
                text = worded(chance, message, breaks, start)
                lines[number], others[number] = start.format("x") + lines[number], start.format(text) + others[number]
            path.write_text("".join(lines), encoding="latin-1")
            (hostile / path.relative_to(plain)).write_text("".join(others), encoding="latin-1")
    assert answer(hostile, name) == answer(plain, name)


@pytest.mark.parametrize("offset", [0, 4])
@pytest.mark.parametrize("name", ["stock_healthy_quiet", pytest.param("healthy_mixed_work", marks=pytest.mark.slow)])
def test_a_forgery_that_the_log_cannot_tell_from_the_truth_pages_nobody(name, offset, tmp_path):
    folder = shutil.copytree(recordings.inputs(name), tmp_path / "input")
    for log, message in (MESSAGES[0][:2], MESSAGES[4][:2], MESSAGES[6][:2]):
        for path, lines, stamped in logs_of(folder, log):
            number = stamped[len(stamped) // 2]
            stamp, own = lines[number][:17], message.format("x")
            forged = [*(signature.example for signature in built_in().signatures), own] * 4
            lines[number] = (
                f"{stamp} {own}\n"
                + "".join(f"{moved(stamp, offset)} (pid:8) {text}\n" for text in forged)
                + lines[number]
            )
            path.write_text("".join(lines), encoding="latin-1")
    assert [item for item in answer(folder, name) if item[2] != "info"] == []


@pytest.mark.parametrize("name", some("stock_shadows_hung", "job_queue_corrupt", *UNWITNESSED))
def test_a_user_who_keeps_writing_hides_no_fault(name, tmp_path):
    folder = shutil.copytree(recordings.inputs(name), tmp_path / "input")
    for path, lines, stamped in logs_of(folder, "SchedLog"):
        for number in {lines[number][:17]: number for number in reversed(stamped)}.values():
            lines[number] = f"{lines[number][:17]} (pid:8) can't parse constraint: x\n{lines[number]}"
        path.write_text("".join(lines), encoding="latin-1")
    if name in UNWITNESSED:
        listed = analyze([folder], Settings(timezone=recordings.truth(name)["timezone"])).unexplained
        assert [each for each in listed if UNWITNESSED[name] in each.summary and "a user could have" in each.summary]
    else:
        expected = answer(recordings.inputs(name), name)
        assert [item[:3] for item in answer(folder, name)] == [item[:3] for item in expected]


@pytest.mark.parametrize("name", some(*DAY_OFF))
@pytest.mark.parametrize(("where", "days"), [(20, 1), (20, -1), (0, 1), (-1, 1)])
def test_one_line_stamped_a_day_off_changes_nothing(name, where, days, tmp_path):
    folder = shutil.copytree(recordings.inputs(name), tmp_path / "input")
    for log in ("SchedLog", "ShadowLog", "NegotiatorLog", "MasterLog"):
        for path, lines, stamped in logs_of(folder, log):
            wrong = f"{moved(lines[stamped[where]], days * 86400)} Nothing of note\n"
            lines.insert(len(lines) if where < 0 else stamped[where], wrong)
            path.write_text("".join(lines), encoding="latin-1")
    assert answer(folder, name) == answer(recordings.inputs(name), name)


@pytest.mark.parametrize(("log", "message"), [each[:2] for each in MESSAGES])
def test_no_signature_matches_in_a_users_text(log, message):
    def names(texts):
        batches = read("".join(line(0, message.format(text)) for text in texts), daemon, scanner=scanner)
        return {name.removeprefix(DOUBTED) for batch in batches for name in batch.events} - {UNMATCHED_ERROR}

    daemon, scanner = naming.from_file_name(log).daemon, Scanner(built_in().signatures)
    examples = [signature.example for signature in built_in().signatures]
    own = names(["x", "via condor_hold"])
    fatal_endings = (f'{example}" at line 1 in file x' for example in examples)
    assert (
        names([*examples, *fatal_endings, *("x" * 4000 + example for example in examples), " ".join(examples)]) <= own
    )
