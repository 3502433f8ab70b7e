import pytest

from condor_triage.logs import naming
from tests.support import recordings


@pytest.mark.parametrize(
    ("file_name", "name", "daemon", "instance"),
    [
        ("SchedLog", "SchedLog", "schedd", ""),
        ("SchedLog.old", "SchedLog", "schedd", ""),
        ("SchedLog.20260302T090000.gz", "SchedLog", "schedd", ""),
        ("SchedLog-20260302.xz", "SchedLog", "schedd", ""),
        ("schedlog.txt", "SchedLog", "schedd", ""),
        ("SchedLog.jobs2.old", "SchedLog.jobs2", "schedd", "jobs2"),
        ("ShadowLog.1", "ShadowLog", "shadow", ""),
        ("StarterLog.slot1_2.old", "StarterLog.slot1_2", "starter", ""),
        ("StarterLog.17.3", "StarterLog.17.3", "starter", ""),
        ("dprintf_failure.SCHEDD", "dprintf_failure.SCHEDD", "failure_note", "schedd"),
    ],
)
def test_file_names(file_name, name, daemon, instance):
    assert naming.from_file_name(file_name).model_dump() == {"name": name, "daemon": daemon, "instance": instance}


@pytest.mark.parametrize(
    "file_name",
    ["ProcLog.old", "MatchLog", "XferStatsLog", ".master_address", "InstanceLock", "core.81", "SchedLog.lock"],
)
def test_other_files_of_a_log_folder(file_name):
    assert naming.is_ignored(file_name)
    assert naming.from_file_name(file_name) is None


@pytest.mark.parametrize("file_name", ["core.example.org-SchedLog", "history-of-the-hang.txt", "notes"])
def test_a_renamed_log_is_not_ignored(file_name):
    assert not naming.is_ignored(file_name)


@pytest.mark.parametrize("name", ["SchedLog", "ShadowLog", "NegotiatorLog", "CollectorLog", "StartLog"])
def test_any_sixty_lines_tell_their_daemon(name):
    lines = (recordings.inputs("healthy_busy") / "log" / name).read_text().splitlines(keepends=True)
    found = {naming.identify("paste", "".join(lines[at : at + 60])).name for at in range(0, len(lines) - 60, 97)}
    assert found == {name}


def test_a_line_that_only_one_daemon_could_have_written_outweighs_those_of_many():
    text = "ForkWork: not forking\n" * 9 + "SharedPortServer: server was busy\n"
    assert naming.identify("paste", text).daemon == "shared_port"
    assert naming.identify("paste", "Hello").daemon == naming.UNKNOWN
